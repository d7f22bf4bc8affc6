"""One table's way through the engine: staged, prepared, then judged."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from signoff.compare import guards
from signoff.compare.boundary import Bounded, bound, mark_lagging
from signoff.compare.business import BusinessChecks, corrections
from signoff.compare.digests import fingerprint
from signoff.compare.excepting import apply_exception
from signoff.compare.found import Found, stated
from signoff.compare.gathering import Gathered, gather, write_parts
from signoff.compare.job import Job
from signoff.compare.patterns import diagnose, no_keys_match
from signoff.compare.plan import Compared, Plan
from signoff.compare.preparing import prepare
from signoff.compare.rows import (
    BAD_KEYS,
    Absorbed,
    KeyCounts,
    absorption,
    changed_columns,
    count_keys,
    differences,
    row_findings,
)
from signoff.compare.schema_notes import schema_notes
from signoff.compare.session import Session
from signoff.compare.sifting import Sifted, sift_rows
from signoff.compare.staged_side import StagedSide
from signoff.compare.staging import Described
from signoff.compare.summaries import distinct_counts
from signoff.compare.tiers import profile_mismatches, tier_note
from signoff.contract.base import SIDES
from signoff.contract.tables import AFTER_BOUNDARY, Role
from signoff.evidence.figures import Profile
from signoff.evidence.findings import Pattern
from signoff.evidence.reading import Reading
from signoff.evidence.results import ColumnResult, TableResult
from signoff.sources.source import Staged


class TableRun:
    def __init__(
        self,
        job: Job,
        session: Session,
        described: Described,
        staged: Mapping[str, Staged],
        mentioned: Collection[str],
        systems: set[str],
        tell: Callable[[str], None],
    ) -> None:
        """Type the columns and apply the boundary. Other tables' invariants can read this one from then on."""
        self.job, self.session, self.described, self.staged, self.tell = job, session, described, staged, tell
        self.table = table = described.table
        self.parts: list[Path] = []
        readers = {name: StagedSide(session, name, side, self._place(name)) for name, side in staged.items()}
        self.sides: dict[Role, StagedSide] = {role: readers[role] for role in described.relations}
        prepared = prepare(
            session, job.contract, table, described.pairing, self.sides, mentioned, fingerprints=job.summarize
        )
        self.plan = prepared.plan
        self.stated = [*guards.same_source(described, systems), *prepared.unlike, *described.pairing.unmapped]
        self.bounded: Bounded | None = None
        if self.plan and table.watermark and (until := job.contract.snapshot.until):
            self.bounded = bound(session, self.plan, table.watermark, (until, job.until or until), readers)
            self.plan = self.bounded.plan
        session.keep()

    def _place(self, name: str) -> str:
        described = next((side.name for role, side in self.described.descriptions.items() if role == name), "")
        return f"{name} {described}".strip()

    def judge(self, plans: Mapping[str, Plan | None], memory: int) -> TableResult:
        plan, session = self.plan, self.session
        if plan is None:
            gathered = gather(session, [stated(session, self.stated)])
            return self._result(gathered, ["No row could be compared."]).model_copy(update={"coverage": "none"})
        summaries = self.job.summarize or self.table.tier != "critical"
        sifted = sift_rows(session, plan, memory, self.tell, summaries=summaries)
        self.tell("sorting out the differences")
        rows = row_findings(plan, differences(session, plan, sifted.residue))
        if self.bounded:
            mark_lagging(session, plan, rows.relation, self.bounded.lagging)
        checks = BusinessChecks(session, plan, plans, self.tell)
        sets = [rows, *checks.sets]
        if "corrected" in plan.sides:
            sets.append(corrections(session, plan, memory, self.tell))
        profiles = self._profiles(plan, sifted)
        fingerprints = {
            role: fingerprint(plan.sides[role].content, summary.rows, summary.lanes)
            for role, summary in sifted.summaries.items()
            if summary.lanes
        }
        sizes = {role: session.count(plan.sides[role].relation) for role in SIDES}
        self.stated += guards.empty_table(self.table, *sizes.values())
        if self.job.contract.snapshot.kind == "frozen":
            self.stated += guards.snapshot_moved(self.job.frozen.get(self.table.id), fingerprints.get("source"))
        sets = [*self._stated_sets(plan, profiles), *sets]

        names = [pair.name for pair in self.described.pairing.pairs]
        exceptions = self.job.contract.exceptions_of(self.table)
        uses = tuple(apply_exception(session, exception, sets, names, self.job.today) for exception in exceptions)
        absorbed = absorption(session, plan, sifted.residue, rows.relation)
        keys = count_keys(session, rows.relation, sizes, sifted.residue, sifted.same)
        patterns = tuple(self._patterns(plan, rows, absorbed, keys))
        if self.job.findings:
            checks.label_rows(rows)
        gathered = gather(session, sets)
        columns = tuple(self._column(column, absorbed[column.number], profiles) for column in plan.columns)
        details = {
            "absorbed": {c.name: c.normalized + c.tolerated for c in columns if c.normalized + c.tolerated},
            "rows_compared": keys.compared,
            "columns": columns,
            "patterns": patterns,
            "measures": checks.measures(rows),
            "invariants": checks.invariants(),
            "exceptions": uses,
            "partitions": sifted.partitions,
            "sides": {
                role: self._reading(role, fingerprints.get(role), keys.distinct.get(role) if plan.key else None)
                for role in self.sides
            },
        }
        return self._result(gathered, list(self._gaps(gathered))).model_copy(update=details)

    def _stated_sets(self, plan: Plan, profiles: Mapping[Role, list[Profile]]) -> Iterator[Found]:
        if self.stated:
            yield stated(self.session, self.stated)
        if self.table.tier != "critical" and (
            found := list(profile_mismatches([c.name for c in plan.columns], profiles))
        ):
            yield stated(self.session, found, exceptable=True)

    def _profiles(self, plan: Plan, sifted: Sifted) -> dict[Role, list[Profile]]:
        profiles = {}
        for role, summary in sifted.summaries.items():
            counted = self.table.tier != "critical"
            distinct = distinct_counts(self.session, plan.columns, plan.sides[role].relation) if counted else None
            profiles[role] = [
                tally.profile(summary.rows, distinct[number] if distinct else None)
                for number, tally in enumerate(summary.columns)
            ]
        return profiles

    def _patterns(self, plan: Plan, rows: Found, absorbed: list[Absorbed], keys: KeyCounts) -> Iterator[Pattern]:
        if not plan.key:
            return
        if keys.none_match:
            yield no_keys_match(self.session, plan, rows)
        kinds = {}
        for column in plan.columns:
            if absorbed[column.number].differences:
                patterns, kinds[column.name] = diagnose(self.session, column, rows)
                yield from patterns
        rows.columns = changed_columns(plan, kinds)

    def _column(self, column: Compared, absorbed: Absorbed, profiles: Mapping[Role, list[Profile]]) -> ColumnResult:
        pair = column.pair
        sources = [self.sides["source"].columns[name] for name in pair.reads]
        target = self.sides["target"].columns[pair.name]
        notes = [side.notes[pair.name] for side in self.sides.values() if pair.name in side.notes]
        return ColumnResult(
            name=pair.name,
            reads=pair.reads,
            type=column.type,
            source_type=", ".join(source.declared for source in sources),
            target_type=target.declared,
            notes=(*notes, *(() if pair.rule.transforms else schema_notes(sources[0], target))),
            differences=absorbed.differences,
            normalized=absorbed.normalised,
            tolerated=absorbed.tolerated,
            tolerated_net=absorbed.net,
            tolerated_gross=absorbed.gross,
            source_profile=profiles["source"][column.number] if profiles else None,
            target_profile=profiles["target"][column.number] if profiles else None,
        )

    def _reading(self, role: Role, content: str | None = None, distinct_keys: int | None = None) -> Reading:
        staged = self.staged[role]
        return Reading(
            connection=str(self.described.relations[role].connection),
            relation=self.described.descriptions[role].name,
            method="in_place" if staged.in_place else "transfer",
            position=staged.position,
            fingerprint=content,
            distinct_keys=distinct_keys,
            skipped_lines=staged.skipped_lines,
            partitions=staged.partitions,
            sql=staged.sql,
        )

    def _gaps(self, gathered: Gathered) -> Iterator[str]:
        """Why coverage is partial."""
        yield from tier_note(self.table)
        if self.bounded and self.bounded.left_out:
            yield f"Keys that changed after the boundary are left out: {self.bounded.left_out:,}."
        if any(gathered.covered[kind] for kind in BAD_KEYS):
            yield "Rows with a NULL or repeated key are under an exception, and their values are not compared."
        if any(finding.kind in ("schema_mismatch", "unmapped_column") for finding in self.stated):
            yield "Not every column is compared."

    def _result(self, gathered: Gathered, gaps: list[str]) -> TableResult:
        if self.job.findings:
            self.tell("writing the findings")
            self.parts = write_parts(self.session, gathered.filled)
        excluded = {name: rows for side in SIDES for name, rows in self.staged[side].excluded.items()}
        excluded[AFTER_BOUNDARY] = self.bounded.left_out if self.bounded else 0
        return TableResult(
            id=self.table.id,
            verdict=gathered.verdict,
            coverage="partial" if gaps else "full",
            source_rows=self.staged["source"].rows,
            target_rows=self.staged["target"].rows,
            counts=gathered.counts,
            excepted=gathered.excepted,
            excluded={name: rows for name, rows in excluded.items() if rows},
            findings=gathered.findings,
            tier=self.table.tier,
            key=self.described.pairing.key,
            notes=tuple(gaps),
            applied=self.bounded.applied if self.bounded else None,
            sides={role: self._reading(role) for role in self.sides},
            sql=tuple(" ".join(line.strip() for line in sql.splitlines()) for sql in self.session.log),
        )
