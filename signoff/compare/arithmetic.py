"""Exact arithmetic as SQL: in DECIMAL where that cannot overflow or round, else on canonical text."""

from decimal import Context, Decimal
from functools import reduce

from signoff.canonical import number_text
from signoff.compare.session import any_of
from signoff.compare.values import Typed, decimal_store
from signoff.contract.base import MOST_DIGITS
from signoff.contract.columns import Tolerance

# Python rounds Decimal arithmetic to 28 digits unless told otherwise.
EXACT = Context(prec=100_000)

# A sum has room for 10^10 rows of its largest value.
_SUM_HEADROOM = 10
_SUM_SCALE = 400


def constant(number: Decimal) -> Typed:
    text = number_text(number)
    whole, _, fraction = text.lstrip("-").partition(".")
    store = decimal_store(len(whole), len(fraction))
    return Typed(f"'{text}'", "decimal").cast(store or "VARCHAR")


def finite(value: Typed) -> str:
    """SQL that is true for a finite number, and NULL for NULL."""
    if value.spelt:
        return f"is_finite_text({value.sql})"
    return f"isfinite({value.sql})" if value.store == "DOUBLE" else f"({value.sql} IS NOT NULL)"


def multiplied(value: Typed, factor: Decimal) -> Typed:
    """Misfits and NaN stay as they are."""
    by = constant(factor)
    if value.digits and by.digits:
        whole, scale = value.digits[0] + by.digits[0], value.digits[1] + by.digits[1]
        if store := decimal_store(whole, scale):
            wide = value.cast(f"DECIMAL({whole + scale},{value.digits[1]})")
            return Typed(f"({wide.sql} * {by.sql})::{store}", "decimal", store)
    # BIGNUM adds exactly but multiplies as a float, so this is long multiplication.
    whole_part, _, fraction = number_text(factor.copy_abs()).partition(".")
    terms = [
        f"(replace(m, '.', '') || '{'0' * shift}')::BIGNUM"
        for shift, digit in enumerate(reversed(whole_part + fraction))
        for _ in range(int(digit))
    ]
    product = f"unscaled({' + '.join(terms) or '0'}, scale_of(m) + {len(fraction)})"
    result = f"CASE WHEN is_finite_text(m) THEN {product} ELSE m END"
    if factor < 0:
        result = f"CASE WHEN is_misfit(m) OR m = 'NaN' THEN m ELSE negated({result}) END"
    return Typed(f"list_transform([{value.text}], lambda m: {result})[1]", "decimal")


def rounded(value: Typed, places: int) -> Typed:
    """Halves go away from zero. A float is rounded as its shortest decimal."""
    if value.digits:
        whole, scale = value.digits
        if places >= scale:
            return value
        if wide := decimal_store(max(whole, -places) + 1, scale):
            store = f"DECIMAL({max(whole, -places) + 1 + max(places, 0)},{max(places, 0)})"
            return Typed(f"round({value.cast(wide).sql}, {places})::{store}", value.type, store)
    half = number_text(Decimal(5).scaleb(-places - 1))
    away = f"added(r, if(starts_with(r, '-'), '-{half}', '{half}'))"
    if places >= 0:
        long_way = f"read_any_number(regexp_replace({away}, '(\\.\\d{{{places}}})\\d*$', '\\1'))"
    else:
        whole_part = f"split_part({away}, '.', 1)"
        padded = f"regexp_replace({whole_part}, '^(-?)', '\\1{'0' * -places}')"
        long_way = f"read_any_number(left({padded}, {places}) || 'e{-places}')"
    short = Typed(f"round(r::DECIMAL(38,22), {min(max(places, 0), 22)})::DECIMAL(38,22)", "decimal", "DECIMAL(38,22)")
    result = f"""CASE WHEN NOT is_finite_text(r) OR scale_of(r) <= {places} THEN r
        WHEN {str(places >= 0).lower()} AND scale_of(r) <= 22 AND whole_digits(r) <= 15 THEN {short.text}
        ELSE {long_way} END"""
    return Typed(f"list_transform([{value.text}], lambda r: {result})[1]", value.type)


def difference(source: Typed, target: Typed) -> Typed:
    """Target less source, for finite numbers in one store."""
    if source.digits and (store := decimal_store(source.digits[0] + 1, source.digits[1])):
        return Typed(f"({target.cast(store).sql} - {source.cast(store).sql})::{store}", "decimal", store)
    return Typed(f"added({target.text}, negated({source.text}))", "decimal")


def magnitude(value: Typed) -> Typed:
    if value.spelt:
        return value.at(f"ltrim({value.sql}, '-')")
    if value.digits and not value.store.startswith("DECIMAL"):
        value = value.cast(f"DECIMAL({value.digits[0]},0)")
    return value.at(f"abs({value.sql})")


def _at_most(smaller: Typed, larger: Typed) -> str:
    if smaller.digits and larger.digits:
        store = decimal_store(*map(max, smaller.digits, larger.digits))
        if store:
            return f"{smaller.cast(store).sql} <= {larger.cast(store).sql}"
    return f"NOT starts_with(added({larger.text}, negated({smaller.text})), '-')"


def within(source: Typed, target: Typed, tolerance: Tolerance) -> str:
    """SQL that is true where two values in one store are finite and in tolerance, and else false."""
    gap = magnitude(difference(source, target))
    absolute, share = tolerance.absolute or Decimal(0), (tolerance.percent or Decimal(0)).scaleb(-2, EXACT)
    bounds = [constant(absolute), *([multiplied(magnitude(source), share)] if share else [])]
    exact = any_of(_at_most(gap, bound) for bound in bounds)
    if source.store == "DOUBLE":
        # Float arithmetic decides only where its own error cannot matter.
        over = (
            f"abs({target.sql} - {source.sql}) - greatest({absolute:e}::DOUBLE, {share:e}::DOUBLE * abs({source.sql}))"
        )
        error = (
            f"(abs({source.sql}) + abs({target.sql}) + {absolute:e}::DOUBLE) * {1e-14 * (1 + float(share)):e} + 1e-300"
        )
        exact = f"CASE WHEN abs({over}) > {error} AND isfinite({over}) THEN {over} < 0 ELSE {exact} END"
    return f"CASE WHEN {finite(source)} AND {finite(target)} THEN {exact} ELSE false END"


def total(value: Typed, where: str = "true") -> str:
    """An aggregate for the canonical text of the sum of the finite values. It is NULL where there are none."""
    if value.digits and sum(value.digits) + _SUM_HEADROOM <= MOST_DIGITS:
        store = f"DECIMAL(38,{value.digits[1]})"
        return Typed(f"sum(CASE WHEN {where} THEN {value.sql} END)::{store}", "decimal", store).text
    # Most values fit one of two DECIMAL types. Only the rest take the slow way.
    text = value.text
    if value.store == "DOUBLE":
        size, quick = f"abs({value.sql})", f"({value.sql})::VARCHAR"
        small, large = f"({size} < 1e7 AND ({size} >= 1e-4 OR {size} = 0))", f"({size} >= 1e7 AND {size} < 1e18)"
    elif value.digits:
        quick, whole = value.sql, MOST_DIGITS - value.digits[1] - _SUM_HEADROOM
        small, large = f"(abs({value.sql}) < 1{'0' * whole})" if whole > 0 else "false", "false"
    else:
        quick = text
        small = f"regexp_full_match({text}, '-?\\d{{1,7}}(\\.\\d{{1,21}})?')"
        large = f"(NOT {small} AND regexp_full_match({text}, '-?\\d{{1,18}}(\\.\\d{{1,10}})?'))"
    tiers = (
        {f"DECIMAL(38,{value.digits[1]})": small}
        if value.digits
        else {"DECIMAL(38,21)": small, "DECIMAL(38,10)": large}
    )
    parts = [
        Typed(f"sum(CASE WHEN {where} AND {fits} THEN ({quick})::{store} END)", "decimal", store).text
        for store, fits in tiers.items()
    ]
    places = value.digits[1] if value.digits else _SUM_SCALE
    too_fine = f"error('a number has more than {_SUM_SCALE} decimal places')"
    slow = f"scaled(CASE WHEN scale_of({text}) > {_SUM_SCALE} THEN {too_fine} ELSE {text} END, {places})"
    rest = f"{where} AND {finite(value)} AND NOT {small} AND NOT {large}"
    parts.append(f"unscaled(sum(CASE WHEN {rest} THEN {slow} END), {places})")
    added = reduce(lambda first, second: f"added({first}, {second})", (f"coalesce({part}, '0')" for part in parts))
    return f"CASE WHEN bool_or({where} AND {finite(value)}) THEN {added} END"
