"""The money of some tables at a glance: both ends of each bridge, their controls, and what lies between."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce

from signoff.core.canonical import number_text
from signoff.core.results.comparison import TableResult
from signoff.core.results.figures import BridgeStep, MeasureResult, StepKind
from signoff.core.results.findings import Figure, WithheldValue
from signoff.present.blocks import Cell, Grid, Row, figures
from signoff.present.words import measures
from signoff.present.words.bridge import RESHAPING, STEPS, bridge_places, control_state, is_empty, step_name
from signoff.present.words.names import verdict_badge
from signoff.present.words.numbers import EXACT, amount_of, counted, figure_text, listed, number
from signoff.present.words.values import legible


def money_grid(tables: Iterable[TableResult], most: int | None = None, most_controls: int | None = None) -> Grid:
    """Up to `most` measures. Those with the most between their ends come first, and then the largest."""
    found = [_Total(table, measure) for table in tables for measure in table.measures]
    found.sort(key=lambda total: total.rank, reverse=True)
    rows = [row for total in found[:most] for row in total.rows(most_controls)]
    head = figures("Source", "Target", "Net", "Gross")
    return Grid(["Total", *head, "Result"], rows, note=_left_off(found[len(found[:most]) :]), style="money")


@dataclass(frozen=True)
class _Total:
    table: TableResult
    measure: MeasureResult

    @property
    def name(self) -> str:
        unit = f" ({self.measure.unit})" if self.measure.unit else ""
        return legible(f"{self.measure.id} in {self.table.id}{unit}")

    @cached_property
    def bridge(self) -> tuple[BridgeStep, ...]:
        """Empty for a measure that does not add up over rows."""
        return self.table.bridge if self.table.bridge and self.measure.id in self.table.bridge[0].measures else ()

    @property
    def ends(self) -> list[Figure]:
        return [step.measures[self.measure.id] for step in (*self.bridge[:1], *self.bridge[-1:])]

    @property
    def size(self) -> Decimal:
        return max(map(_size, self.ends), default=Decimal(0))

    @cached_property
    def between(self) -> Decimal:
        """All that lies between its ends, and between those and their controls, without signs."""
        name = self.measure.id
        steps = (max(_size(step.measures[name]), _size(step.gross.get(name))) for step in self.bridge[1:-1])
        return _sum([*steps, *(_size(control.variance) for control in self.measure.controls)])

    @property
    def is_withheld(self) -> bool:
        return any(isinstance(end, WithheldValue) for end in self.ends)

    @property
    def is_amount(self) -> bool:
        """Whether it is shown, adds up over rows, and is no count of them."""
        return bool(self.bridge) and not self.is_withheld and self.measure.value_reads != ()

    @property
    def rank(self) -> tuple[bool, Decimal, bool, Decimal]:
        in_doubt = self.measure.verdict != "pass" or any(self.measure.id in step.reasons for step in self.bridge)
        return self.is_amount, self.between, in_doubt, self.size

    def text(self, figure: Figure, *, signed: bool = False) -> str:
        return figure_text(figure, bridge_places(self.table, self.measure.id), signed=signed, absent="n/a")

    def rows(self, most_controls: int | None) -> Iterator[Row]:
        verdict = verdict_badge(self.measure.verdict)
        if not self.bridge:
            source, target, variance, _ = measures.amounts(self.measure.total) if self.measure.total else ["n/a"] * 4
            yield Row([self.name, source, target, variance, "", verdict])
            return
        yield Row([self.name, *map(self.text, self.ends), "", "", verdict])
        for end in (self.bridge[0], self.bridge[-1]):
            if end.through:
                yield _part(step_name(self.table, end))
        yield from self._controls(most_controls)
        yield from self._steps()

    def _controls(self, most: int | None) -> Iterator[Row]:
        controls = sorted(self.measure.controls, key=lambda each: (not each.within, _size(each.variance)), reverse=True)
        for control in controls[:most]:
            total = self.text(control.total)
            ends = (total, "") if control.side == "source" else ("", total)
            variance = self.text(control.variance, signed=True) if amount_of(control.variance) else ""
            state = control_state(self.table, self.measure, control)
            yield _part(legible(f"Control: {control.title}"), *ends, variance, "", state)
        if rest := controls[len(controls[:most]) :]:
            tied = sum(control.within for control in rest)
            yield _part(f"{counted(len(rest), 'more control')}, of which {tied:,} {'ties' if tied == 1 else 'tie'}")

    def _steps(self) -> Iterator[Row]:
        """One line for each kind that moves money, or may. A change of the rows' shape moves none, as a rule."""
        name = self.measure.id
        kinds: dict[StepKind, list[BridgeStep]] = {}
        for step in self.bridge[1:-1]:
            only_reshapes = step.step in RESHAPING and not amount_of(step.measures[name])
            if not (is_empty(self.table, step) or only_reshapes):
                kinds.setdefault(step.step, []).append(step)
        for kind, steps in kinds.items():
            net = self.text(_added([step.measures[name] for step in steps]), signed=True)
            # A result before format 3 has no gross.
            gross = self.text(_added([step.gross.get(name) for step in steps])) if name in steps[0].gross else ""
            remarks = list(self._remarks(kind, steps))
            if remarks or any(step.gross.get(name) != "0" or step.measures[name] != "0" for step in steps):
                yield _part(STEPS[kind] + f" ({'; '.join(remarks)})" * bool(remarks), "", "", net, gross)

    def _remarks(self, kind: StepKind, steps: list[BridgeStep]) -> Iterator[str]:
        """Where a step's figures alone would look harmless."""
        name = self.measure.id
        if unknown := sum(step.unknown.get(name, 0) for step in steps):
            yield f"without {counted(unknown, 'row')} of unknown amount"
        excepted = [each for each in self.table.hidden if kind == "excepted" and each.rule == "exception"]
        holding = [(each, _size(effect.held)) for each in excepted if (effect := each.measures.get(name))]
        if held := _sum(amount for _, amount in holding):
            columns = dict.fromkeys(column for each, amount in holding if amount for column in each.columns)
            worth = self.text(number_text(held)) + f" {self.measure.unit}" * bool(self.measure.unit)
            yield legible(f"rows worth {worth} differ in {listed(columns, 2) or 'other columns'}")


def _part(*cells: Cell) -> Row:
    return Row([*cells, *[""] * (6 - len(cells))], style="part")


def _size(figure: Figure) -> Decimal:
    return (amount_of(figure) or Decimal(0)).copy_abs()


def _sum(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, amounts, Decimal(0))


def _added(parts: list[Figure]) -> Figure:
    """A sum is withheld or unknown if any of its parts is."""
    missing = [part for part in parts if amount_of(part) is None]
    return missing[0] if missing else number_text(_sum(filter(None, map(amount_of, parts))))


def _left_off(totals: list[_Total]) -> str:
    if not totals:
        return ""
    sentences = [f"{counted(len(totals), 'more total is', 'more totals are')} left off this page."]
    if failing := sum(total.measure.verdict == "fail" for total in totals):
        sentences.append(f"{failing:,} of them {'fails' if failing == 1 else 'fail'}.")
    if withheld := sum(total.is_withheld for total in totals):
        sentences.append(f"{withheld:,} of them {'is' if withheld == 1 else 'are'} withheld.")
    if amounts := [total for total in totals if total.is_amount]:
        largest = max(amounts, key=lambda total: total.size)
        source, target = map(largest.text, largest.ends)
        sentences.append(
            f"The largest{' of the others' * bool(withheld)} is {largest.name}, from {source} to {target}."
        )
        if (first := amounts[0]).between:
            places = bridge_places(first.table, first.measure.id)
            most = number(first.between, places)
            sentences.append(f"The most that differs or is left out is {most}, for {first.name}.")
    return " ".join(sentences)
