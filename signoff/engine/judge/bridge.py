"""Lead a table from its source as extracted to its target as loaded, in rows and in each measure that adds up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from signoff.core.canonical import number_text
from signoff.core.contract.base import SIDES, Side
from signoff.core.contract.names import fold
from signoff.core.results.figures import BridgeStep, StepKind
from signoff.engine.caching import table_property
from signoff.engine.judge.absorbed import is_absorbed, ruled_columns
from signoff.engine.judge.check import CheckContext
from signoff.engine.judge.shares import absorbed_change, changes, holds_other_columns
from signoff.engine.plan.check_sql import Formula
from signoff.engine.shape.step import BridgeLine
from signoff.engine.shape.totals import Amount, Totals

# No exception's id can be spelt so.
_OPEN, _UNCOMPARED = " open", " uncompared"


def change_in(line: BridgeLine) -> Totals:
    return line.removed.get("target", Totals()) - line.removed.get("source", Totals())


@dataclass(frozen=True)
class Bridge:
    context: CheckContext

    @property
    def _sums(self) -> Sequence[Formula]:
        return self.context.shaped.context.plan.sums

    def steps(self) -> tuple[BridgeStep, ...]:
        self.context.shaped.check_accounts(self.context.in_scope)
        return (self._end("source"), *self._between(), self._end("target"))

    def _end(self, side: Side) -> BridgeStep:
        parts = self.context.shaped.context.paired.tables_of(side)
        through: Literal["query", "view"] | None = None
        if any(part.relation.query for part in parts):
            through = "query"
        elif any(part.description.view for part in parts):
            through = "view"
        return self._step(side, self.context.ends[side]).model_copy(update={"through": through})

    def _between(self) -> Iterator[BridgeStep]:
        for line in self.context.shaped.lines:
            yield self._step(line.kind, change_in(line), line.id)

        found = dict(self.found)
        uncompared, still_open = found.pop(_UNCOMPARED, Totals()), found.pop(_OPEN, Totals())
        yield from (self._step("excepted", found[name], name) for name in sorted(found))
        if (tolerated := self._tolerated()).amounts:
            yield self._step("tolerated", tolerated)
        yield self._step("open", still_open)

        # Rows that no finding speaks of are equal, unless a tier, an unmapped value or an ignored column hides them.
        source, target = (self.context.in_scope[side] for side in SIDES)
        yield from self._not_compared(target - source - sum(found.values(), tolerated + still_open), uncompared)

    def _not_compared(self, rest: Totals, seen: Totals) -> Iterator[BridgeStep]:
        """`seen` is the part of the rest that is known row by row."""
        amounts: dict[str, Amount | str] = {}
        no_gross = {}
        for formula in self._sums:
            name = formula.measure.id
            whole, part = rest.amount(name), seen.amount(name)
            if reason := self._why_not_compared(formula):
                no_gross[name] = reason
            if isinstance(whole, str):
                amounts[name] = whole
            elif isinstance(part, Amount) and part.net == whole.net:
                amounts[name] = part
            else:
                amounts[name] = Amount(whole.net)
                no_gross.setdefault(name, "It is known only as what the other steps leave.")
        moves = any(isinstance(each, Amount) and each.gross for each in amounts.values())
        if rest.rows or moves or no_gross:
            yield self._step("not_compared", Totals(rest.rows, amounts), no_gross=no_gross)

    def _why_not_compared(self, formula: Formula) -> str | None:
        if self._tier_skips_rows:
            return f"With `tier: {self.context.typed.table.tier}` not every row is compared, so errors may cancel out."
        compared = {fold(column.name) for column in self.context.typed.columns}
        if others := sorted(formula.value_reads - compared):
            return f"It reads `{others[0]}`, which is not compared, so errors may cancel out."
        return None

    @table_property
    def _tier_skips_rows(self) -> bool:
        context, scan = self.context, self.context.scan
        return context.typed.table.tier != "critical" and any(
            scan.same + context.session.count(residue) < context.sizes[side]
            for side, residue in zip(SIDES, (scan.residue.source, scan.residue.target), strict=True)
        )

    def _step(
        self, kind: StepKind, totals: Totals, name: str | None = None, no_gross: Mapping[str, str] | None = None
    ) -> BridgeStep:
        amounts = {each.measure.id: totals.amount(each.measure.id) for each in self._sums}
        known = {measure: each for measure, each in amounts.items() if isinstance(each, Amount)}
        reasons = {**(no_gross or {}), **{measure: each for measure, each in amounts.items() if isinstance(each, str)}}
        gross = {measure: None if measure in reasons else number_text(known[measure].gross) for measure in amounts}
        return BridgeStep(
            step=kind,
            id=name,
            rows=totals.rows,
            measures={measure: number_text(known[measure].net) if measure in known else None for measure in amounts},
            gross={} if kind in SIDES else gross,
            unknown={measure: each.unknown for measure, each in known.items() if each.unknown},
            reasons=reasons,
        )

    @table_property
    def found(self) -> Mapping[str, Totals]:
        """What the rows that differ change, by exception or else by step. What rules hid in them is no part of it."""
        session, typed, rows = self.context.session, self.context.typed, self.context.rows
        lines: dict[str, Totals] = defaultdict(Totals)
        for findings in (rows.differences, *rows.unmapped):
            label = f"CASE WHEN kind IS NULL THEN '{_UNCOMPARED}' ELSE coalesce({findings.exception}, '{_OPEN}') END"
            query = f"SELECT {label}, sum(in_t - in_s) FROM {findings.relation} GROUP BY 1"
            counts = dict(session.groups(findings.relation, query))
            for name, count in counts.items():
                lines[name] += Totals(int(count))
            for formula in self._sums if counts else ():
                amounts = changes(
                    session, typed, findings, formula, label, holds_other_columns(typed, findings, formula)
                )
                for name in counts:
                    lines[name] += Totals(
                        0, {formula.measure.id: amounts if isinstance(amounts, str) else amounts[name]}
                    )
        return lines

    def _tolerated(self) -> Totals:
        session, typed, absorbed = self.context.session, self.context.typed, self.context.rows.absorbed
        if not absorbed:
            return Totals()
        where = {column.name: is_absorbed(column) for column in ruled_columns(typed)}
        return Totals(
            0, {each.measure.id: absorbed_change(session, typed, absorbed, each, where) for each in self._sums}
        )
