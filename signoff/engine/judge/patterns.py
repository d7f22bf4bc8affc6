"""Group a column's differences by their likely cause, so that a systematic one does not bury a rare one.

Patterns are advice. No verdict depends on them, and the rules that they name are never applied.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from signoff.core.canonical import number_text
from signoff.core.contract.columns import NormalisationStep, Tolerance, Truncate
from signoff.core.results.findings import Difference, Pattern, PatternKind, pattern_label
from signoff.engine.findings.finding_set import FindingSet
from signoff.engine.judge.row_counts import AbsorbedCounts
from signoff.engine.judge.rows import DIFFERENT, changed_columns
from signoff.engine.scan.long_rows import first_rows
from signoff.engine.shape.row_sizes import length_of
from signoff.engine.shape.typed_table import ComparedColumn, TypedTable
from signoff.sql.arithmetic import difference, finite, multiplied, rounded, within
from signoff.sql.duck import literal
from signoff.sql.formats.numbers import narrowed_float
from signoff.sql.normalisation import normalised
from signoff.sql.session import Session, all_of, listed
from signoff.sql.values import Typed

# A constant or a pair of values is a pattern once this many rows share it.
_LEAST_ROWS = 2
_MOST_ALIKE = 3
# Causes are sought among this many differences, or bytes of them, and then counted among all.
_SAMPLE, _SAMPLE_BYTES = 20_000, 2**24
_MOST_SHIFT = 26 * 3600
_CUTS = [Truncate(truncate=unit) for unit in ("microsecond", "millisecond", "second", "day")]
# Without tabs and line breaks, which count as blanks.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"


@dataclass(frozen=True)
class _Cause:
    kind: PatternKind
    test: str
    description: str
    rule: str | None = None
    amount: str | None = None
    hint: str = "true"
    """SQL that is true wherever `test` is, and never fails. Planning some tests takes longer than a small table."""


def diagnose_rows(
    session: Session,
    typed: TypedTable,
    findings: FindingSet,
    absorbed: Sequence[AbsorbedCounts],
    *,
    none_match: bool,
    all_rows_read: bool,
) -> tuple[Pattern, ...]:
    """Also lets each finding name its columns' patterns. Without `all_rows_read`, equal rows stayed out of `typed`."""
    patterns = [_no_keys_match(session, typed, findings)] if typed.key and none_match else []
    kinds = {}
    # The engine is slow to plan the spelling of a column, so those that no row lists are left out.
    changed = [c for c in typed.columns if absorbed[c.number].differences or absorbed[c.number].tolerated]
    for column in (each for each in changed if absorbed[each.number].differences):
        of_column, kinds[column.name] = _diagnose(session, typed, column, findings, all_rows_read)
        patterns += of_column
    findings.columns = changed_columns(changed, kinds)
    return tuple(patterns)


def _diagnose(
    session: Session, typed: TypedTable, column: ComparedColumn, findings: FindingSet, all_rows_read: bool
) -> tuple[list[Pattern], str]:
    """The patterns among the uncovered differences, and SQL for the kind of a row's pattern."""
    source, target = column.raw("s"), column.raw("t")
    test = f"kind = 'value_mismatch' AND m{column.number} = {DIFFERENT} AND ({findings.exception}) IS NULL"
    rows = f"(SELECT {source.sql}, {target.sql} FROM {findings.relation} WHERE {test})"
    causes = _likely_causes(session, source, target, rows)
    causes = [
        replace(cause, rule="scale: ...")
        if all_rows_read and _calls_for_scale(session, typed, column, findings, cause)
        else cause
        for cause in causes
    ]
    causes.append(_Cause("other", "true", "differ in other ways"))
    example = f"min([{source.shown}, {target.shown}])"
    counted = session.run(f"SELECT {_choice(causes)}, count(*), {example} FROM {rows} GROUP BY 1 ORDER BY 1")
    patterns = [
        Pattern(
            column=column.name,
            kind=causes[position].kind,
            rows=count,
            description=causes[position].description,
            amount=causes[position].amount,
            example=Difference(source=shown[0], target=shown[1]),
            rule=causes[position].rule,
        )
        for position, count, shown in counted
    ]
    met = [(causes[position], pattern) for (position, _, _), pattern in zip(counted, patterns, strict=True)]
    patterns.sort(key=lambda pattern: (pattern.kind == "other", -pattern.rows))
    kinds = " ".join(f"WHEN {cause.test} THEN '{pattern_label(pattern, patterns)}'" for cause, pattern in met)
    return patterns, f"CASE WHEN {test} THEN CASE {kinds} END END" if met else "NULL"


def _calls_for_scale(
    session: Session, typed: TypedTable, column: ComparedColumn, findings: FindingSet, cause: _Cause
) -> bool:
    """Only for a change of unit or sign in the whole column. Any other factor is more likely a wrong rate."""
    if cause.kind != "factor" or cause.amount is None or column.pair.rule.conversion:
        return False
    factor, source, target = Decimal(cause.amount), column.raw("s"), column.raw("t")
    if factor.normalize().as_tuple().digits != (1,):
        return False
    inexact = f"{multiplied(source, factor).text} <> {target.text}"
    if session.count(f"(FROM {findings.relation} WHERE {cause.test} AND {inexact})"):
        return False

    def scalable(relation: str, value: Typed) -> int:
        return session.count(f"(FROM {relation} WHERE {finite(value)} AND {value.text} <> '0')")

    # A value that is equal now would then differ.
    differing = f"(FROM {findings.relation} WHERE kind <> 'value_mismatch' OR m{column.number} = {DIFFERENT})"
    return scalable(typed.sides["source"].relation, column.raw()) <= scalable(differing, source)


def _likely_causes(session: Session, source: Typed, target: Typed, rows: str) -> list[_Cause]:
    """Those that a sample of the rows shows. Each search sees only what the earlier ones left."""
    order = [f"hash({source.sql}, {target.sql})"]
    length = length_of((value.sql, value.store) for value in (source, target))
    rest = session.table("sample", first_rows(session, rows, order, _SAMPLE, length=length, most_bytes=_SAMPLE_BYTES))
    plain = list(_plain_causes(source, target))
    hints = list(dict.fromkeys(cause.hint for cause in plain))
    size, *answers = session.row(f"SELECT count(*), {listed(f'bool_or({hint})' for hint in hints)} FROM {rest}")

    def hinted(*_: object) -> Iterator[_Cause]:
        return (cause for cause in plain if answers[hints.index(cause.hint)])

    causes = []
    for seek in (hinted, _constants, _roundings, _overwritten, _pairs) if size >= _LEAST_ROWS else (hinted, _roundings):
        if sought := list(seek(session, source, target, rest)):
            met = session.run(f"SELECT DISTINCT {_choice(sought)} AS cause FROM {rest} ORDER BY cause")
            causes += (found := [sought[position] for (position,) in met if position is not None])
            if (None,) not in met:
                break
            if found:
                rest = session.table("sample", f"FROM {rest} WHERE {_choice(found)} IS NULL")
    return causes


def _choice(causes: list[_Cause]) -> str:
    return f"CASE {' '.join(f'WHEN {cause.test} THEN {position}' for position, cause in enumerate(causes))} END"


def _equal_under(source: Typed, target: Typed, *steps: NormalisationStep) -> str:
    return f"{normalised(source, steps).sql} IS NOT DISTINCT FROM {normalised(target, steps).sql}"


def _quick(kind: PatternKind, test: str, description: str, rule: str | None = None) -> _Cause:
    return _Cause(kind, test, description, rule, hint=test)


def _plain_causes(source: Typed, target: Typed) -> Iterator[_Cause]:
    s, t = source.sql, target.sql
    if source.type in ("text", "binary"):
        empty = _equal_under(source, target, "empty_as_null")
        yield _quick(
            "null_against_empty", empty, "are NULL on one side and empty on the other", "normalize: [empty_as_null]"
        )
    yield _quick("null_against_value", f"{t} IS NULL", "have a value in the source and NULL in the target")
    yield _quick("null_against_value", f"{s} IS NULL", "have NULL in the source and a value in the target")
    if source.type == "text" or (source.is_number and source.spelt):
        yield _leading_zeros(source, target)
    if source.is_number:
        yield _widened_float(source, target)
        yield _spreadsheet_digits(source, target)
    if source.type == "text":
        as_numbers = _spreadsheet_digits(*(Typed(side, "integer") for side in (s, t)))
        digits = all_of(rf"regexp_full_match({side}, '[1-9]\d*')" for side in (s, t))
        yield replace(as_numbers, test=f"CASE WHEN {digits} THEN {as_numbers.test} END", hint=digits)
    if source.spelt:
        yield _quick("misfit", f"is_misfit({s}) OR is_misfit({t})", f"hold a value that does not read as {source.type}")
    if source.type == "text":
        # Between texts in ASCII, none of these touches a letter or a digit, but for its case.
        bare = (f"lower(regexp_replace({side}, '[^0-9A-Za-z]+', '', 'g'))" for side in (s, t))
        hint = rf"{' = '.join(bare)} OR regexp_matches({s} || {t}, '[^\x00-\x7f]')"
        yield from (replace(cause, hint=hint) for cause in _text_causes(source, target))
    if source.type in ("text", "binary"):
        nothing = "''" if source.type == "text" else r"'\x'"
        cut = f"{target.text} <> {nothing} AND starts_with({source.text}, {target.text})"
        yield _quick("truncated", cut, "are cut short in the target")
    if source.type in ("timestamp", "timestamptz", "time"):
        for step in _CUTS:
            if step.truncate != "day" or source.type != "time":
                cuts = (
                    f"{normalised(one, [step]).text} = {other.text}"
                    for one, other in ((source, target), (target, source))
                )
                rule = f"normalize: [{{truncate: {step.truncate}}}]"
                yield _Cause("time_precision", " OR ".join(cuts), f"are cut to the {step.truncate} on one side", rule)


def _leading_zeros(source: Typed, target: Typed) -> _Cause:
    shown = source.shown, target.shown
    padded = " OR ".join(rf"regexp_matches({side}, '^-?0\d')" for side in shown)
    digits = all_of(rf"regexp_full_match({side}, '-?\d+(\.\d+)?')" for side in shown)
    test = f"({padded}) AND {digits} AND read_number({shown[0]}) = read_number({shown[1]})"
    rule = f"type: {'integer' if source.type in ('integer', 'text') else source.type}"
    return _Cause("leading_zeros", test, "differ only in leading zeros", rule, hint=padded)


def _as_double(value: Typed) -> str:
    return f"TRY_CAST({value.sql} AS DOUBLE)"


def _widened_float(source: Typed, target: Typed) -> _Cause:
    ways = [(f"{narrowed_float(_as_double(a))}::VARCHAR::DOUBLE", b) for a, b in ((source, target), (target, source))]
    test = " OR ".join(f"float_text({shortest}) = {other.text}" for shortest, other in ways)
    # By way of its text, since a long decimal need not be cast to the nearest float.
    hint = " OR ".join(f"{shortest} = TRY_CAST({other.sql}::VARCHAR AS DOUBLE)" for shortest, other in ways)
    description = "are a 32-bit float on one side, and that float widened to 64 bits on the other"
    # Widening shows digits that are at most one part in 2**24 of the value.
    return _Cause("widened_float", test, description, "tolerance: {percent: 0.00001}", hint=hint)


def _spreadsheet_digits(source: Typed, target: Typed) -> _Cause:
    """Excel keeps 15 digits. It shows 6 of a number with 12 or more, as in `4.00012E+15`, and saves those as text."""
    gap = f"abs(TRY_CAST({difference(source, target).text} AS DOUBLE))"
    tests = (
        f"(regexp_full_match({side.text}, '-?[0-9]{{{kept}}}0{{{zeros},}}') "
        f"AND {gap} < pow(10, length(ltrim({side.text}, '-')) - {kept}))"
        for side in (source, target)
        for kept, zeros in ((6, 6), (15, 1))
    )
    test = f"CASE WHEN {all_of(map(finite, (source, target)))} THEN {' OR '.join(tests)} END"
    hint = " OR ".join(
        f"strlen({s}) > 11" if source.spelt else f"abs({s}::DOUBLE) > 1e10" for s in (source.sql, target.sql)
    )
    description = "have zeros for their last digits on one side, as after a spreadsheet"
    return _Cause("significant_digits", test, description, hint=hint)


def _text_causes(source: Typed, target: Typed) -> Iterator[_Cause]:
    s, t = source.sql, target.sql
    options: list[tuple[PatternKind, str, tuple[NormalisationStep, ...]]] = [
        ("blanks", "differ only in trailing blanks", ("trim_end",)),
        ("blanks", "differ only in leading or trailing blanks", ("trim",)),
        ("blanks", "differ only in blanks", ("trim", "collapse_spaces")),
        ("case", "differ only in letter case", ("casefold",)),
        ("unicode_form", "differ only in how accents are composed", ("nfc",)),
        ("case", "differ only in letter case and blanks", ("trim", "collapse_spaces", "casefold")),
    ]
    for kind, description, steps in options:
        yield _Cause(kind, _equal_under(source, target, *steps), description, f"normalize: [{listed(map(str, steps))}]")
    without = (
        " = ".join(f"regexp_replace({side}, '{_CONTROLS}', '{new}', 'g')" for side in (s, t)) for new in (" ", "")
    )
    description = "differ only in control characters, such as a NUL that became a blank or was dropped"
    yield _Cause("control_characters", " OR ".join(without), description)
    # Mangling leaves ASCII alone, and turns each other letter into marks of its own.
    skeletons = (rf"regexp_replace({side}, '(?:[^\x00-\x7f]|\?)+', '?', 'g')" for side in (s, t))
    marks = r"'[\x{fffd}?]|[\x{c2}-\x{f4}][\x{80}-\x{bf}\x{152}-\x{2122}]'"
    mangled = f"{' = '.join(skeletons)} AND (regexp_matches({s}, {marks}) OR regexp_matches({t}, {marks}))"
    yield _Cause("encoding", mangled, "look like text that was read in the wrong encoding")


def _commonest(session: Session, sql: str, rows: str) -> list[str]:
    query = f"""SELECT alike FROM (SELECT {sql} AS alike, count(*) OVER () AS total FROM {rows}) WHERE alike IS NOT NULL
        GROUP BY alike HAVING count(*) >= greatest({_LEAST_ROWS}, any_value(total) // 10) ORDER BY count(*) DESC, alike
        LIMIT {_MOST_ALIKE}"""
    return [alike for (alike,) in session.run(query)]


def _constants(session: Session, source: Typed, target: Typed, rows: str) -> Iterator[_Cause]:
    # One pair of values, however often it stands, shows no constant.
    rows = f"(SELECT DISTINCT * FROM {rows})"
    if source.is_number:
        yield from _number_constants(session, source, target, rows)
    elif source.type in ("date", "timestamp", "timestamptz"):
        start, end = (f"TRY_CAST({value.sql} AS TIMESTAMP)" for value in (source, target))
        shift = f"TRY(epoch_us({end}) - epoch_us({start}))::VARCHAR"
        for constant in _commonest(session, shift, rows):
            yield _shift(f"{shift} = '{constant}'", Decimal(constant).scaleb(-6), source.type)


def _shift(test: str, seconds: Decimal, column_type: str) -> _Cause:
    rest, parts = abs(seconds), []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, rest = divmod(rest, size) if size > 1 else (rest, rest)
        if count:
            parts.append(f"{number_text(count)} {unit}{'' if count == 1 else 's'}")
    amount = ("+" if seconds > 0 else "-") + " ".join(parts or ["less than a microsecond"])
    if column_type != "date" and seconds and not seconds % 900 and abs(seconds) <= _MOST_SHIFT:
        return _Cause("time_shift", test, "are shifted as by a time zone", "timezone: ..., or an expression", amount)
    return _Cause("offset", test, "are shifted by a constant time", "an expression", amount)


def _number_constants(session: Session, source: Typed, target: Typed, rows: str) -> Iterator[_Cause]:
    both = all_of(map(finite, (source, target)))
    start, end = map(_as_double, (source, target))
    gap = f"printf('%.9g', {end} - {start})" if source.store == "DOUBLE" else difference(source, target).text
    offset = f"CASE WHEN {both} THEN {gap} END"
    factor = f"CASE WHEN {both} AND {start} <> 0 THEN nullif(printf('%.7g', {end} / {start}), '1') END"
    taken = "false"
    for constant in _commonest(session, factor, rows):
        test = f"{factor} = '{constant}'"
        # Large numbers that lie close together have one ratio too, if they are shifted alike or become one value.
        (varied,) = session.row(
            f"SELECT least(count(DISTINCT {offset}), count(DISTINCT {target.sql})) > 1 FROM {rows} WHERE {test}"
        )
        if not Decimal(constant):
            yield _Cause("factor", test, "are zero in the target")
        elif not varied:
            continue
        elif Decimal(constant).is_finite():
            yield _Cause("factor", test, "differ by a constant factor", amount=number_text(Decimal(constant)))
        taken += f" OR {test}"
    unrounded = f"NOT coalesce({taken}, false) AND NOT coalesce({_shortened(source, target)}, false)"
    for constant in _commonest(session, offset, f"(FROM {rows} WHERE {unrounded})"):
        if Decimal(constant).is_finite():
            amount = number_text(Decimal(constant))
            yield _Cause(
                "offset",
                f"{offset} = '{constant}'",
                "differ by a constant amount",
                "an expression, or a tolerance",
                amount,
            )


def _places(source: Typed, target: Typed) -> str:
    return f"least(scale_of({source.text}), scale_of({target.text}))"


def _shortened(source: Typed, target: Typed) -> str:
    """SQL that is true where the value with fewer decimals could be the other one rounded."""
    gap = f"abs({_as_double(target)} - {_as_double(source)})"
    half = f"0.5000001 * pow(10, -{_places(source, target)})"
    return f"(scale_of({source.text}) <> scale_of({target.text}) AND {gap} <= {half})"


def _roundings(session: Session, source: Typed, target: Typed, rows: str) -> Iterator[_Cause]:
    if not source.is_number or (source.digits and not source.digits[1]):
        return
    spelt = f"(SELECT *, {source.text} AS source_text, {target.text} AS target_text FROM {rows})"
    sides = replace(source, known_text="source_text"), replace(target, known_text="target_text")
    (places,) = session.row(f"SELECT max({_places(*sides)}) FROM {spelt} WHERE {_shortened(*sides)}")
    if places is not None and places <= 37:
        test = f"{rounded(source, places).text} = {rounded(target, places).text}"
        if bound := _finer_bound(session, source, target, f"(FROM {rows} WHERE {test})", places):
            test += f" AND {within(source, target, Tolerance(absolute=bound))}"
            gap = number_text(bound)
            yield _Cause("rounding", test, f"differ by at most {gap}", f"tolerance: {{absolute: {gap}}}")
            return
        description = f"are equal once rounded to {places} decimal place{'' if places == 1 else 's'}"
        yield _Cause("rounding", test, description, f"normalize: [{{round: {places}}}]")


def _finer_bound(session: Session, source: Typed, target: Typed, rows: str, places: int) -> Decimal | None:
    """The least power of ten that covers the rows, if rounding would hide far more: 3.00 need not be a rounded 2.99."""
    gap = f"abs({_as_double(target)} - {_as_double(source)})"
    (power,) = session.row(
        f"SELECT ceil(log10(max({gap})) - 1e-6)::INTEGER FROM {rows} WHERE {gap} > 0 AND isfinite({gap})"
    )
    return Decimal(1).scaleb(power) if power is not None and -37 <= power < -places else None


def _overwritten(session: Session, source: Typed, target: Typed, rows: str) -> Iterator[_Cause]:
    """Many values that became one, as when a default or the time of loading took their place."""
    query = f"""SELECT {target.text} AS t FROM {rows} GROUP BY t
        HAVING count(DISTINCT {source.sql}) > {_MOST_ALIKE} AND count(*) * 2 > (SELECT count(*) FROM {rows})"""
    for (value,) in session.run(query):
        yield _Cause("constant", f"{target.text} = {literal(value)}", "have one and the same value in the target")


def _pairs(session: Session, source: Typed, target: Typed, rows: str) -> Iterator[_Cause]:
    query = f"""SELECT {source.text} AS s, {target.text} AS t FROM {rows} GROUP BY ALL
        HAVING count(*) >= greatest({_LEAST_ROWS}, (SELECT count(*) // 20 FROM {rows}))
        ORDER BY count(*) DESC, s, t LIMIT {_MOST_ALIKE}"""
    for old, new in session.run(query):
        test = f"{source.text} = {literal(old)} AND {target.text} = {literal(new)}"
        yield _Cause("pair", test, "have the same pair of values", "map: {...}")


def _no_keys_match(session: Session, typed: TypedTable, found: FindingSet) -> Pattern:
    """For a table in which no row found a partner."""
    shown = f"concat_ws(', ', {listed(part.shown or '' for part in found.key)})"
    lone = (f"(FROM {found.relation} WHERE kind = '{kind}')" for kind in ("missing_target", "unexpected_target"))
    examples = [session.row(f"SELECT {shown} FROM ({first_rows(session, rows, found.ranks, 1)})")[0] for rows in lone]
    cause, rule = "the key is spelt differently or is the wrong one", None
    if padded := _padded_key_columns(session, typed, found):
        cause, rule = f"the keys differ in the leading zeros of {' and '.join(padded)}", "type: integer"
    return Pattern(
        column=", ".join(column.name for column in typed.key),
        kind="no_keys_match",
        rows=session.count(f"(FROM {found.relation} WHERE kind = 'missing_target')"),
        description=f"found no partner: no key matches at all, {'since' if padded else 'so'} {cause}",
        example=Difference(source=examples[0], target=examples[1]),
        rule=rule,
    )


def _padded_key_columns(session: Session, typed: TypedTable, found: FindingSet) -> list[str]:
    """Those of digits whose leading zeros keep the rows apart, if most rows would find a partner without them."""
    shown = [part.shown or "" for part in found.key]
    lone = f"FROM {found.relation} WHERE kind IN ('missing_target', 'unexpected_target')"
    tests = (
        rf"bool_and(regexp_full_match({each}, '\d+')) AND bool_or(regexp_matches({each}, '^0\d'))" for each in shown
    )
    padded = session.row(f"SELECT {listed(tests)} {lone}")
    if not any(padded):
        return []
    keys = listed(f"ltrim({each}, '0')" if is_padded else each for each, is_padded in zip(shown, padded, strict=True))
    sides = f"SELECT max(in_s) > 0 AS s, max(in_t) > 0 AS t {lone} GROUP BY {keys}"
    (most,) = session.row(f"SELECT 2 * count_if(s AND t) > least(count_if(s), count_if(t)) FROM ({sides})")
    return [column.name for column, is_padded in zip(typed.key, padded, strict=True) if is_padded and most]
