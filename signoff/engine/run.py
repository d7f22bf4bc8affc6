"""Compare all of a contract's tables. A fault in one does not stop the others."""

import errno
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.contract.model import foreign_references
from signoff.core.contract.names import fold
from signoff.core.errors import SignoffError
from signoff.core.results.comparison import Comparison, TableResult, worst
from signoff.core.results.keyed_digests import with_keyed_digests
from signoff.core.results.probes import with_earlier_gaps
from signoff.core.results.reading import Identity
from signoff.engine.budget import engine_memory, fitted_to, tables_at_once
from signoff.engine.carrying import CarriedTables, CarryCheck
from signoff.engine.frozen_source import with_sources_frozen
from signoff.engine.job import Job, Progress
from signoff.engine.judge.slice_survey import SliceSurvey
from signoff.engine.options import check_engine
from signoff.engine.pipeline import TablePipeline
from signoff.engine.plan.table_choice import TableChoice, plan_referred
from signoff.engine.plan.table_plan import TablePlan, plan_contract
from signoff.engine.probe import probe_values, with_safeguards
from signoff.engine.shape.step import Step
from signoff.engine.shape.typed_table import TypedTable
from signoff.engine.stage.doubtful_names import doubtful_names
from signoff.engine.stage.listing import ScopeSurvey
from signoff.engine.stage.paired_table import PairedTable, with_shared_columns
from signoff.engine.stage.slices import SharedTables
from signoff.engine.stage.sources import Sources, opened_sources
from signoff.sql.duck import Database, blaming
from signoff.sql.session import ENGINE, open_engine

if TYPE_CHECKING:
    from signoff.engine.scan.spark import SparkEngine

_Work = Callable[[TablePipeline], None]


def compare(job: Job, extra_steps: Sequence[Step] = ()) -> Comparison:
    """`extra_steps` follow each table's own."""
    check_engine(job.engine)
    if job.engine == "duckdb":
        return _Runner(job, extra_steps, None).run()
    from signoff.engine.scan.spark import SparkEngine

    with closing(SparkEngine(job.engine, job.work, job.memory)) as spark:
        return _Runner(job, extra_steps, spark).run()


class _Runner:
    def __init__(self, job: Job, extra_steps: Sequence[Step], spark: "SparkEngine | None") -> None:
        self.job = job
        self.spark = spark
        self.plans = plans = plan_contract(job.contract)
        self.choice = TableChoice(job.only, plans)
        self.tables = [
            TablePipeline(job, number, plan, partial(self._report_progress, plan), extra_steps)
            for number, plan in enumerate(plans, 1)
        ]
        self.has_invariants = any(table.invariants for table in job.contract.tables)
        for table in self.tables:
            table.is_read_by_others = self.has_invariants
        self.referred: dict[str, TablePipeline] = {}
        """Tables of other contracts, which are only read for their keys."""
        for number, (name, contract, plan) in enumerate(plan_referred(job.contract, job.referred), len(plans) + 1):
            own_job = replace(job, contract=contract, summarize=False)
            self.referred[name] = TablePipeline(own_job, number, plan, partial(self._report_progress, plan))
        self.slices: dict[TablePipeline, SliceSurvey] = {}
        self.memory = engine_memory(job.memory)
        self.connections = ExitStack()
        self.stopping = False
        self.done = 0

    @property
    def _all(self) -> list[TablePipeline]:
        return [*self.tables, *self.referred.values()]

    def _keep_only(self, ids: Collection[str]) -> None:
        self.tables = [table for table in self.tables if table.plan.table.id in ids]
        self.done = sum(table.result is not None for table in self.tables)

    def run(self) -> Comparison:
        job = self.job
        self._keep_only(self.choice.described)
        with ExitStack() as early_work, self.connections:
            sources = self._connect()
            probes = probe_values(sources, job.work) if job.probe else {}
            paired = self._describe(sources)
            # Before any rows are read, since a pattern that fits nothing ends the run.
            scope = ScopeSurvey(job, sources, paired)
            identities = {name: source.identity for name, source in sources.working.items()}
            carried = self._carry(sources, identities, scope.shared, paired)
            self._keep_only(self.choice.read)
            self._stage(sources, paired, early_work)
            self._for_each(self._sliced, partial(self._count_slices, sources, scope.shared))
            listed, behind = scope.counted()
            headers = [header for source in sources.working.values() for header in source.guessed_headers()]
            probes = with_safeguards(sources, probes)
        self._compare_the_rest()

        found = {table.result.id: table.result for table in self.tables if table.result}
        assert len(found) == len(self.tables)
        found |= carried.results
        order = [table.id for table in job.contract.tables]
        results = tuple(found[name] for name in order if name in found)
        comparison = Comparison(
            verdict=worst(result.verdict for result in results),
            engine=f"{self.spark.name} with {ENGINE}" if self.spark else ENGINE,
            until=job.until or job.contract.snapshot.until,
            connections=identities,
            probes=with_earlier_gaps(probes, carried.probes),
            tables=results,
            listed=listed,
            behind=behind,
            doubtful_names=doubtful_names(job.contract, headers, paired, results),
        )
        comparison = with_keyed_digests(with_sources_frozen(job, comparison), job.keyed)
        if job.findings:
            from signoff.engine.findings.file import write_findings

            judged = (table for table in self.tables if table.result and table.result.verdict != "error")
            parts = {table.plan.table.id: table.findings_files for table in judged} | carried.findings_files
            write_findings(job.findings, comparison, {name: parts[name] for name in order if name in parts})
        return comparison

    def _carry(
        self, sources: Sources, identities: Mapping[str, Identity], shared: SharedTables, paired: Sequence[PairedTable]
    ) -> CarriedTables:
        """The tables that it gives are no longer judged, and are read only where an invariant needs them."""
        if not self.job.carry:
            return CarriedTables()
        check = CarryCheck(self.job, sources, shared, paired, self._report_progress)
        carried = check.carried(self.job.carry(identities))
        judged = [plan.table for plan in self.plans if plan.table.id not in carried.results]
        self.choice = TableChoice([table.id for table in judged], self.plans)
        named = {fold(each.table) for table in judged for _, each in foreign_references(self.job.contract, table)}
        self.referred = {name: parent for name, parent in self.referred.items() if fold(name) in named}
        return carried

    def _connect(self) -> Sources:
        job, plans = self.job, [table.plan for table in self._all]
        names = {
            *job.contract.connections,
            *(name for each in self.referred.values() for name in each.plan.connections),
        }
        return self.connections.enter_context(opened_sources(sorted(names), job.connections, job.root, plans))

    def _queries(self, sources: Sources) -> int:
        """The most that one of the databases may be sent at once."""
        databases = (name for name, source in sources.working.items() if source.runs_sql)
        return max((self.job.connections[name].max_parallel for name in databases), default=0)

    def _describe(self, sources: Sources) -> list[PairedTable]:
        self._for_each(self._all, lambda table: table.describe(sources), self._queries(sources))
        described = [table for table in self.tables if table.paired]
        paired = with_shared_columns([table.paired for table in described if table.paired])
        for table, each in zip(described, paired, strict=True):
            table.paired = each
        return paired

    def _stage(self, sources: Sources, paired: Sequence[PairedTable], early_work: ExitStack) -> None:
        """While databases are read, the small tables that have arrived are compared. `early_work` waits for those."""
        queries, start = self._queries(sources), None
        if queries and len(self.tables) > 1 and not (self.has_invariants or self.spark):
            db = early_work.enter_context(open_engine(self.job.work, self.memory))
            work = partial(self._shape_and_judge, db)
            start = early_work.enter_context(self._workers(work, tables_at_once(self.memory)))

        def stage(table: TablePipeline) -> None:
            table.stage(sources, paired, self.spark)
            if start and table.is_ready_early and table.plan.table.id in self.choice.judged:
                start(table)

        self._for_each(self._all, stage, queries)

    @property
    def _sliced(self) -> list[TablePipeline]:
        return [table for table in self.tables if table.plan.table.slice and table.plan.table.id in self.choice.judged]

    def _count_slices(self, sources: Sources, shared: SharedTables, table: TablePipeline) -> None:
        assert table.paired and table.staged_inputs
        self.slices[table] = survey = SliceSurvey(self.job, table.paired)
        survey.count(sources, shared, table.staged_inputs, table.progress)

    def _compare_the_rest(self) -> None:
        files = [file for table in self._all for file in _files(table)]
        files += [file for survey in self.slices.values() for file in survey.files]
        with open_engine(self.job.work, self.memory, files) as db:
            work = partial(self._shape_and_judge, db)
            if self.has_invariants:
                self._for_each(self._all, partial(self._shape, db))
                by_id = {table.plan.table.id: table for table in self.tables} | self.referred
                typed = {name: table.shaped.typed if table.shaped else None for name, table in by_id.items()}
                work = partial(self._judge, db, typed)
            self._keep_only(self.choice.judged)
            self._for_each(self.tables, work)

    def _shape_and_judge(self, db: Database, table: TablePipeline) -> None:
        """Where no table reads another."""
        self._shape(db, table)
        self._judge(db, {}, table)

    def _shape(self, db: Database, table: TablePipeline) -> None:
        with self._memory_budget(db, table):
            table.shape(db)

    def _judge(self, db: Database, typed: Mapping[str, TypedTable | None], table: TablePipeline) -> None:
        named = {fold(reference.table) for _, reference in foreign_references(self.job.contract, table.plan.table)}
        parents = {name: parent for name, parent in self.referred.items() if fold(name) in named}
        for name, parent in parents.items():
            if parent.result:
                raise SignoffError(f"an invariant refers to `{name}`, which could not be read: {parent.result.error}")
        try:
            with self._memory_budget(db, table) as memory:
                result = table.scan_and_judge(typed, memory)
                if table in self.slices and table.shaped:
                    result = self.slices[table].added_to(result, table.shaped)
        finally:
            # Also after an error, of which this would be the cause.
            for each in (table, *parents.values()):
                assert each.staged_inputs
                each.staged_inputs.refuse_changed_files()
        self._conclude(table, result)

    def _for_each(self, tables: Sequence[TablePipeline], work: _Work, queries: int = 0) -> None:
        """Each that is still under way."""
        waiting = [table for table in tables if table.result is None]
        small, large = ([table for table in waiting if table.is_large == kind] for kind in (False, True))
        for chosen, at_once in ((small, tables_at_once(self.memory, queries)), (large, 1)):
            with self._workers(work, at_once) as start:
                for table in chosen:
                    start(table)

    @contextmanager
    def _workers(self, work: _Work, at_once: int) -> Iterator[_Work]:
        """Yield a way to start the work on a table, and then wait for all. A fault becomes that table's result."""

        def attempt(table: TablePipeline) -> None:
            try:
                with blaming(
                    "the engine could not compare this table", "An `expression` may fail on one of its values."
                ):
                    work(table)
            except SignoffError as error:
                self._conclude(table, _failure(table, error))
            except OSError as error:
                self._conclude(table, _failure(table, _file_trouble(error)))

        pool, started = ThreadPoolExecutor(at_once), list[Future[None]]()
        try:
            yield lambda table: started.append(pool.submit(attempt, table))
            for each in started:
                each.result()
        except BaseException:
            self._stop()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _conclude(self, table: TablePipeline, result: TableResult) -> None:
        table.result = result
        self.done = sum(each.result is not None for each in self.tables)

    def _stop(self) -> None:
        """On Ctrl-C, stop the queries rather than wait for them."""
        self.stopping = True
        self.connections.close()
        for table in self._all:
            if table.session:
                table.session.interrupt()

    def _report_progress(self, plan: TablePlan, step: str) -> None:
        if self.stopping:
            raise SignoffError("the run was stopped")
        self.job.progress(Progress(plan.table.id, step, self.done, len(self.tables)))

    def _memory_budget(self, db: Database, table: TablePipeline) -> AbstractContextManager[int]:
        """The memory for the table's own work."""
        if table.is_large:
            return fitted_to(db, _files(table), self.memory)
        return nullcontext(self.memory // min(tables_at_once(self.memory), len(self.tables)))


def _files(table: TablePipeline) -> list[Path]:
    return table.staged_inputs.files if table.staged_inputs else []


def _file_trouble(error: OSError) -> SignoffError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return SignoffError("the disk that holds the work folder is full", "Free some space.")
    remedy = "Check the free space and the permissions of the work folder."
    return SignoffError(error.strerror or "a file could not be used", remedy)


def _failure(pipeline: TablePipeline, error: SignoffError) -> TableResult:
    table = pipeline.plan.table
    # A folder such as `customer=17` puts a row value into a file's name.
    cause = re.sub(r"(/[^/=]+=)[^/]+(?=/)", r"\1…", error.cause)
    public = SignoffError(cause, error.remedy, place=re.sub(r"=[^/]+", "=…", error.place)).public
    return TableResult(
        id=table.id,
        verdict="error",
        coverage="none",
        error=public,
        error_detail=(error.detail if public == error.public else str(error)) or None,
        inputs=() if pipeline.shaped else tuple(pipeline.inputs),
        tier=table.tier,
        key=table.key,
    )
