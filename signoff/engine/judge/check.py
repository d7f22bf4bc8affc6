"""The protocol of a check, which gives findings, and what the checks of one table share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from signoff.core.contract.base import SIDES, FindingKind, Side
from signoff.core.contract.exceptions import OwnedException
from signoff.core.contract.tables import Role
from signoff.core.results.comparison import TableResult
from signoff.core.results.figures import Profile
from signoff.engine.caching import table_property
from signoff.engine.findings.finding_set import FindingSet
from signoff.engine.job import Job
from signoff.engine.judge.absorbed import AbsorbedRows, absorbed_rows
from signoff.engine.judge.catalogs import StructureResult
from signoff.engine.judge.ends import end_of, totals_in_scope
from signoff.engine.judge.measures import MeasuredSides, measure_table
from signoff.engine.judge.rows import differences, mark_lagging, note_content_of_repeats
from signoff.engine.judge.shares import note_shares_of_rows, note_shares_of_unmapped
from signoff.engine.judge.table_facts import side_fingerprints
from signoff.engine.judge.unmapped import unmapped_keys_of, unmapped_values_of
from signoff.engine.judge.whole_rows import trace_to_rows
from signoff.engine.plan.check_sql import Formula
from signoff.engine.scan.local import profiles_of
from signoff.engine.scan.result import ScanResult
from signoff.engine.scan.sieve import Residue
from signoff.engine.shape.shaping import ShapedTable
from signoff.engine.shape.step import StepContext
from signoff.engine.shape.totals import Totals
from signoff.engine.shape.typed_table import TypedTable
from signoff.sql.session import Session


@dataclass(frozen=True)
class RowFindings:
    differences: FindingSet
    """It also holds the rows whose differences a rule absorbed."""
    unmapped_keys: FindingSet | None
    unmapped_values: FindingSet | None
    absorbed: AbsorbedRows | None

    @property
    def unmapped(self) -> list[FindingSet]:
        return [findings for findings in (self.unmapped_keys, self.unmapped_values) if findings]


def find_row_differences(context: StepContext, typed: TypedTable, residue: Residue) -> RowFindings:
    session, job = context.session, context.job
    exceptions = job.contract.exceptions_of(typed.table)
    # Lag and unmapped values change the kinds in the table of differences, so they come before it is traced.
    relation = differences(session, typed, residue)
    if typed.lag:
        mark_lagging(session, typed, relation, typed.lag.keys)
    unmapped_keys = unmapped_keys_of(session, typed, typed.lag.is_recent if typed.lag else "false")
    unmapped_values = unmapped_values_of(session, typed, relation)
    rows = trace_to_rows(session, typed, relation, exceptions, job.today)
    absorbed = absorbed_rows(session, typed, residue, rows, traced=rows.relation != relation)
    found = RowFindings(rows, unmapped_keys, unmapped_values, absorbed)

    if job.findings or any(exception.pins for exception in exceptions):
        note_content_of_repeats(session, typed, found.differences)
    note_shares_of_rows(session, typed, found.differences, context.plan.sums)
    for unmapped in found.unmapped:
        note_shares_of_unmapped(session, typed, unmapped, context.plan.sums)
    return found


@dataclass(frozen=True)
class CheckContext:
    """What each check of one table can read. What several need is worked out once, when the first asks."""

    shaped: ShapedTable
    typed: TypedTable
    scan: ScanResult
    structure: StructureResult
    tables: Mapping[str, TypedTable | None]
    """All that an invariant may read, by their ids."""
    memory: int
    progress: Callable[[str], None]

    @property
    def job(self) -> Job:
        return self.shaped.context.job

    @property
    def session(self) -> Session:
        return self.shaped.context.session

    @property
    def exceptions(self) -> Sequence[OwnedException]:
        return self.job.contract.exceptions_of(self.typed.table)

    @table_property
    def rows(self) -> RowFindings:
        self.progress("sorting out the differences")
        return find_row_differences(self.shaped.context, self.typed, self.scan.residue)

    @table_property
    def sizes(self) -> dict[Side, int]:
        """The rows in scope."""
        unstaged = self.scan.matched.rows if self.scan.matched else 0
        return {side: self.session.count(self.typed.sides[side].relation) + unstaged for side in SIDES}

    @table_property
    def measured(self) -> dict[str, MeasuredSides | str]:
        """Each measure's figures, or why it has none."""
        found = {}
        for measure in self.typed.table.measures:
            self.progress(f"measure {measure.id}")
            found[measure.id] = measure_table(
                self.session, self.typed, Formula(measure), self.unstaged_groups(measure.id)
            )
        return found

    def unstaged_groups(self, measure: str) -> Sequence[Path]:
        return self.scan.matched.groups.get(measure, ()) if self.scan.matched else ()

    @table_property
    def in_scope(self) -> dict[Side, Totals]:
        return {
            side: totals_in_scope(self.shaped, side, self.sizes[side], self.measured, self.scan.matched)
            for side in SIDES
        }

    @property
    def ends(self) -> dict[Side, Totals]:
        """Of the bridge."""
        return {side: end_of(self.shaped, side, self.in_scope[side]) for side in SIDES}

    @table_property
    def profiles(self) -> dict[Role, list[Profile]]:
        return profiles_of(self.session, self.typed, self.scan)

    @table_property
    def fingerprints(self) -> dict[Role, str]:
        return side_fingerprints(self.session, self.typed, self.scan)


class Check(ABC):
    """Each method is called for all checks before the next is."""

    kinds: ClassVar[tuple[FindingKind, ...]]
    """Of the findings that it gives."""

    def __init__(self, context: CheckContext) -> None:
        self.context = context

    @abstractmethod
    def find(self) -> Sequence[FindingSet]: ...

    def reconsider(self) -> None:  # noqa: B027
        """Exceptions have now covered every finding that they can, but for the variances of measures."""

    def report(self, result: TableResult) -> TableResult:
        """Add its figures, now that all exceptions have been applied."""
        return result
