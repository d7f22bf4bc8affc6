"""One table's way through the engine: plan, stage, shape, scan, judge.

Where invariants let tables read one another, `run.py` shapes all of them before it judges any.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.contract.base import SIDES
from signoff.core.results.comparison import TableResult
from signoff.core.results.reading import Input
from signoff.engine.budget import has_large_row_groups
from signoff.engine.findings.totals import write_finding_sets, write_in_order
from signoff.engine.job import Job
from signoff.engine.judge.catalogs import StructureResult, check_structure
from signoff.engine.judge.check import CheckContext
from signoff.engine.judge.inputs import all_rows_inputs, auxiliary_inputs, referred_inputs
from signoff.engine.judge.judging import Judgement, judge, judge_without_rows
from signoff.engine.judge.source_rows import source_rows_of
from signoff.engine.plan.demands import ExtraStep
from signoff.engine.plan.table_plan import TablePlan
from signoff.engine.scan.route import Route
from signoff.engine.scan.scanners import ScanRequest
from signoff.engine.scan.sieve import SMALL_TABLE
from signoff.engine.shape.shaping import ShapedTable, shape, step_context
from signoff.engine.shape.step import Step
from signoff.engine.shape.typed_table import TypedTable
from signoff.engine.stage.auxiliary import with_auxiliary
from signoff.engine.stage.excluded_rows import with_excluded_rows
from signoff.engine.stage.paired_table import PairedTable, describe
from signoff.engine.stage.sources import Sources
from signoff.engine.stage.staging import StagedInputs, stage_requests
from signoff.sql.duck import Database
from signoff.sql.session import Session

if TYPE_CHECKING:
    from signoff.engine.scan.spark import SparkEngine

# A table of more values than this has the engine to itself. Smaller ones run side by side.
_LARGE = 2_000_000


class TablePipeline:
    def __init__(
        self,
        job: Job,
        number: int,
        plan: TablePlan,
        progress: Callable[[str], None],
        extra_steps: Sequence[Step] = (),
    ) -> None:
        self.job, self.number, self.progress, self.extra_steps = job, number, progress, extra_steps
        self.plan = replace(plan, of_table=(*plan.of_table, ExtraStep())) if extra_steps else plan
        self.is_read_by_others = True
        """Whether another table's invariant may read it."""
        self.paired: PairedTable | None = None
        self.structure = StructureResult()
        self.route: Route | None = None
        self.staged_inputs: StagedInputs | None = None
        self.is_large = False
        self.session: Session | None = None
        self.inputs: list[Input] = []
        self.shaped: ShapedTable | None = None
        self.findings_files: list[Path] = []
        self.result: TableResult | None = None

    def describe(self, sources: Sources) -> None:
        """Find the sides, and pair their columns."""
        self.progress("reading")
        self.paired = describe(sources, self.plan, self.job.work / f"table-{self.number}")

    def stage(self, sources: Sources, all_tables: Sequence[PairedTable], spark: "SparkEngine | None") -> None:
        """All that needs a connection."""
        assert self.paired
        self.structure = check_structure(sources, self.paired, all_tables)
        self.route = Route(self.job, self.paired, spark, self.progress)
        side_requests = stage_requests(self.job, self.paired, self.progress)
        staged_inputs = self.route.stage_sides(sources, side_requests)
        staged_inputs = with_auxiliary(self.job, sources, self.paired, staged_inputs, self.progress)
        self.staged_inputs = with_excluded_rows(sources, self.paired, side_requests, staged_inputs)
        self.is_large = any(
            side.rows * len(side.columns) > _LARGE or has_large_row_groups(side.footers.readable(side.files))
            for side in self.staged_inputs.staged.values()
        )

    @property
    def is_ready_early(self) -> bool:
        """Whether it can be compared while others are staged: it needs little memory, and only the work folder."""
        assert self.staged_inputs
        few_rows = all(side.rows <= SMALL_TABLE for side in self.staged_inputs.staged.values())
        in_work = all(file.is_relative_to(self.job.work) for file in self.staged_inputs.files)
        return few_rows and in_work and not (self.is_large or self.plan.table.slice)

    def shape(self, db: Database) -> None:
        """From then on, other tables' invariants can read this one."""
        assert self.paired and self.staged_inputs
        self.progress("reading the values' types")
        self.session = Session(db, f"t{self.number}", self.paired.folder)
        context = step_context(self.job, self.session, self.paired, self.staged_inputs)
        # Before the steps, so that the evidence shows if a lookup that fails this run is then edited.
        self.inputs = list(auxiliary_inputs(context))
        self.shaped = shape(context, self.extra_steps)
        if self.shaped.typed:
            self.inputs += all_rows_inputs(context, self.shaped.typed)
        self.session.keep()
        if self.is_read_by_others:
            self.session.create_deferred()

    def scan_and_judge(self, tables: Mapping[str, TypedTable | None], memory: int) -> TableResult:
        assert self.shaped and self.session and self.paired
        try:
            if typed := self.shaped.typed:
                judgement = self._compare_rows(self.shaped, typed, tables, memory)
            else:
                judgement = judge_without_rows(self.shaped, self.structure)
            if self.job.findings:
                self.progress("writing the findings")
                self.findings_files = [*write_finding_sets(self.session, judgement.findings), *self.findings_files]
        finally:
            self.session.release()
        ignored = {side: tuple(sorted(names)) for side in SIDES if (names := self.paired.pairing.ignored[side])}
        sql = self.session.record.statements(self.job.constants)
        return judgement.result.model_copy(update={"ignored": ignored, "sql": sql})

    def _compare_rows(
        self, shaped: ShapedTable, typed: TypedTable, tables: Mapping[str, TypedTable | None], memory: int
    ) -> Judgement:
        assert self.route
        session = shaped.context.session
        fingerprints = {f"{each.kind} {each.name}": each.fingerprint for each in self.inputs if each.fingerprint}
        scan = self.route.scan(ScanRequest(session, typed, fingerprints, memory))
        if self.job.sample:
            from signoff.engine.judge.sample import write_sample

            self.progress("drawing the sample")
            write_sample(session, typed, self.job.sample, self.job.contract.id)
        context = CheckContext(shaped, typed, scan, self.structure, tables, memory, self.progress)
        judgement = judge(context)
        if self.job.findings and (behind := source_rows_of(session, typed, context.rows.differences)):
            self.findings_files = [session.folder / "source-rows.parquet"]
            write_in_order(session, behind, behind.relation, *self.findings_files)
        inputs = (*self.inputs, *referred_inputs(shaped.context, tables))
        return replace(judgement, result=judgement.result.model_copy(update={"inputs": inputs}))
