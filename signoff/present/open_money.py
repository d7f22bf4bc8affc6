"""How much money lies in unresolved differences, and which tables matter most.

Figures come only from the results that are given, so an amount that is withheld there cannot show through a rank.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce
from operator import add

from signoff.core.canonical import number_text
from signoff.core.decision import reasons as why
from signoff.core.decision.standing import Standing
from signoff.core.records.dossier import Run
from signoff.core.results.amounts import total_is_withheld
from signoff.core.results.comparison import TableResult, passes
from signoff.core.results.figures import Figures, MeasureResult
from signoff.core.results.findings import Figure
from signoff.present.words.numbers import EXACT, amount_of, counted, listed, number, places_of
from signoff.present.words.values import legible

# With any of these, comparing again today may find what the latest comparison did not count.
_OUTDATING = (
    why.RunOutdated,
    why.CycleChanged,
    why.ReferenceMoved,
    why.ExceptionExpired,
    why.LaterRunDidNotPass,
    why.CarriedPastSetback,
)


@dataclass(frozen=True)
class OpenAmount:
    value: Decimal
    unit: str | None
    measure: str = ""
    """Names one that has no unit, and so can be added to no other."""

    @property
    def figure(self) -> str:
        return number(self.value, max(places_of([number_text(self.value)]), 2 if self._is_currency else 0))

    @property
    def label(self) -> str:
        return legible(self.unit or f"of {self.measure}")

    @property
    def _is_currency(self) -> bool:
        return self.unit is not None and len(self.unit) == 3 and self.unit.isupper()

    def __str__(self) -> str:
        return f"{self.figure} {self.label}"


@dataclass(frozen=True)
class OpenMoney:
    """Gross amounts, and how many tables they say too little about."""

    amounts: tuple[OpenAmount, ...] = ()
    """One for each unit, the largest first. None is zero."""
    not_compared: int = 0
    withheld: int = 0
    unknown: int = 0
    unmeasured: int = 0
    """Tables that have differences, and no total that would put an amount on them."""
    overlapping: int = 0
    """Tables with several amounts in one unit, which may or may not be the same money."""
    without_effect: int = 0
    """Tables whose differences change none of their totals."""
    outdated: int = 0
    rehearsed: int = 0
    """Tables whose figures come from a run that decides nothing."""

    def __add__(self, other: "OpenMoney") -> "OpenMoney":
        by_unit: dict[object, OpenAmount] = {}
        for place, amount in enumerate((*self.amounts, *other.amounts)):
            known = by_unit.get(key := amount.unit or place)
            by_unit[key] = replace(known, value=EXACT.add(known.value, amount.value)) if known else amount
        return OpenMoney(
            _largest_first(by_unit.values()),
            self.not_compared + other.not_compared,
            self.withheld + other.withheld,
            self.unknown + other.unknown,
            self.unmeasured + other.unmeasured,
            self.overlapping + other.overlapping,
            self.without_effect + other.without_effect,
            self.outdated + other.outdated,
            self.rehearsed + other.rehearsed,
        )

    @property
    def is_floor(self) -> bool:
        """Whether money may be missing from the amounts."""
        return self._is_unknown or bool(self.withheld or self.unmeasured or self.overlapping)

    @property
    def _is_unknown(self) -> bool:
        return bool(self.not_compared or self.unknown or self.outdated or self.rehearsed)

    @property
    def caveats(self) -> list[str]:
        """Sentences on what the amounts leave out."""
        gaps = (
            (self.not_compared, "{} could not be compared."),
            (self.outdated, "The figures are out of date for {}."),
            (self.rehearsed, "The figures for {} come from a rehearsal."),
            (self.withheld, "The amount is withheld for {}."),
            (self.unknown, "The amount is not fully known for {}."),
            (self.unmeasured, "No amount is measured for {} with differences."),
            (self.overlapping, "Only the largest of several amounts counts for {}."),
            (0 if self.amounts else self.without_effect, "The differences in {} change no total."),
        )
        return [text.format(counted(count, "table")) for count, text in gaps if count]

    def in_words(self, most: int | None = None) -> str:
        """Such as "1,200.00 EUR and 35.00 GBP", "at least 35.00 GBP", "withheld" or "none"."""
        if self.amounts:
            return "at least " * self.is_floor + listed(map(str, self.amounts), most)
        if self._is_unknown:
            return "not known"
        return "withheld" if self.withheld else "not measured" if self.unmeasured else "none"


def open_money(tables: Iterable[TableResult]) -> OpenMoney:
    return reduce(add, map(_of_table, tables), OpenMoney())


def contract_gap(standing: Standing, run: Run | None) -> OpenMoney:
    """What the figures of `run` leave unknown of a contract today. Every sum over contracts adds it to their tables'.

    `run` is None if there are no figures.
    """
    tables, latest = len(standing.terms.contract.tables), standing.run
    if not run:
        return OpenMoney(not_compared=tables)
    if not run.decides:
        return OpenMoney(rehearsed=tables)
    is_superseded = latest is not None and latest.started > run.started
    if is_superseded or any(isinstance(reason, _OUTDATING) for reason in standing.why_not_ready):
        return OpenMoney(outdated=tables)
    return OpenMoney()


def differences(table: TableResult) -> int:
    """The unresolved ones."""
    return sum(table.counts.values())


def was_compared(table: TableResult) -> bool:
    return table.verdict != "error" and table.coverage != "none"


def rank(table: TableResult) -> tuple[bool, bool, Decimal, bool, int, bool]:
    """A key that sorts first the tables that were not compared, then those that fail by money and rows, then passes.

    No rate of exchange is known, so amounts rank by their figure. One that is withheld or unknown ranks above none.
    """
    money = _of_table(table)
    largest = money.amounts[0].value if money.amounts else Decimal(0)
    is_known = not (money.withheld or money.unknown)
    clean = table.verdict == "pass"
    return was_compared(table), passes(table.verdict), largest.copy_negate(), is_known, -differences(table), clean


def ranked(tables: Iterable[TableResult]) -> list[TableResult]:
    return sorted(tables, key=rank)


def amount_measures(table: TableResult) -> list[MeasureResult]:
    """Those that add up over rows, and are no count of them."""
    summed = table.bridge[0].measures if table.bridge else {}
    return [each for each in table.measures if each.id in summed and each.value_reads != ()]


def _of_table(table: TableResult) -> OpenMoney:
    if not was_compared(table):
        return OpenMoney(not_compared=1)
    if passes(table.verdict):
        return OpenMoney()
    if not (measures := amount_measures(table)):
        # The earliest results have totals, but no bridge.
        return OpenMoney(unknown=1) if table.measures and not table.bridge else OpenMoney(unmeasured=1)
    shown = [each for each in measures if not total_is_withheld(each)]
    amounts, unknown, overlapping = [], False, False
    for measure in shown:
        sizes = [amount_of(figure) for figure in _open_figures(table, measure)]
        unknown |= None in sizes
        if largest := max((size.copy_abs() for size in sizes if size), default=None):
            amounts.append(OpenAmount(largest, measure.unit, "" if measure.unit else f"{measure.id} in {table.id}"))
            overlapping |= _has_several_causes(table, measure, largest)
    # Two totals of one table in one unit may hold the same money, so only the larger counts.
    by_unit = {each.unit or each.measure: each for each in reversed(_largest_first(amounts))}
    withheld = len(shown) < len(measures)
    return OpenMoney(
        _largest_first(by_unit.values()),
        withheld=int(withheld),
        unknown=int(unknown),
        overlapping=int(overlapping or len(by_unit) < len(amounts)),
        without_effect=int(not (amounts or withheld or unknown)),
    )


def _has_several_causes(table: TableResult, measure: MeasureResult, largest: Decimal) -> bool:
    """Whether rows differ in their amount, and something else is wrong that those cannot explain."""
    in_rows = next((amount_of(step.gross.get(measure.id)) for step in table.bridge if step.step == "open"), None)
    source_untied = any(each.side == "source" and each.decides and not each.within for each in measure.controls)
    return bool(in_rows and (source_untied or in_rows < largest))


def _open_figures(table: TableResult, measure: MeasureResult) -> Iterator[Figure]:
    """Views of the same money, of which the largest counts. None stands for a part that is not known."""
    name, steps = measure.id, {step.step: step for step in table.bridge}
    rows, rest = steps.get("open"), steps.get("not_compared")
    if rows:
        yield from (rows.measures[name], rows.gross.get(name))
    if (rows and rows.unknown.get(name)) or (rest and rest.gross.get(name) != "0") or table.coverage != "full":
        yield None
    if measure.verdict != "fail":
        return
    if "control_variance" in table.counts:
        yield from (control.variance for control in measure.controls if control.decides and not control.within)
    # A total can fail although no row's amount differs: rows were not compared, or moved to another group.
    if "measure_variance" in table.counts:
        groups = [each for each in (measure.total, *(grain.worst for grain in measure.grains)) if each]
        failing = [group for group in groups if not group.within]
        if rest or not rows or rows.gross.get(name) == "0":
            yield from map(_unexplained, failing)
        else:
            # A variance also holds what rows may differ by, which is not unresolved.
            tolerated = amount_of(steps["tolerated"].gross.get(name)) if "tolerated" in steps else None
            sizes = (size.copy_abs() for group in failing if (size := amount_of(group.unexplained)))
            yield from (number_text(max(EXACT.subtract(size, tolerated or 0), Decimal(0))) for size in sizes)


def _unexplained(group: Figures) -> Figure:
    return group.unexplained if amount_of(group.unexplained) else group.variance


def _largest_first(amounts: Iterable[OpenAmount]) -> tuple[OpenAmount, ...]:
    return tuple(sorted(amounts, key=lambda each: each.value, reverse=True))
