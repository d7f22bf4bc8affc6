"""Read a project's evidence, verified."""

import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path

from signoff.core.canonical import sha256
from signoff.core.decision.decide import Decision, decide
from signoff.core.decision.pack_content import TrustedTimestamp, revealing_contract
from signoff.core.errors import SignoffError
from signoff.core.records.base import ABSENT, Scope
from signoff.core.records.dossier import Dossier, Run
from signoff.core.records.terms import CycleTerms, Terms
from signoff.core.results.comparison import Comparison
from signoff.core.signatures.envelopes import BadRecordError
from signoff.core.verify.chain import Chain
from signoff.core.verify.labels import split_body
from signoff.core.verify.report import FaultError, Step
from signoff.core.verify.results import filled_with, read_result, read_values
from signoff.core.verify.trust import Trust, with_trust
from signoff.core.version import __version__
from signoff.files import file_digest
from signoff.project.folder import Project
from signoff.store.annexes import stored_slice_amounts
from signoff.store.audit import Audit
from signoff.store.audit_cache import AuditCache, load_cache
from signoff.store.ledger.git_store import GitStore
from signoff.store.ledger.last_fetch import LastFetch
from signoff.store.ledger.opening import project_store
from signoff.store.ledger.store import Store, UnreadableLedgerError
from signoff.store.old_results import shown_result
from signoff.store.survey import ProjectSurvey, take_survey


def read_annex(store: Store, sequence: int | None) -> bytes:
    row = store.row(sequence) if sequence else None
    annex = split_body(row.annex)[1] if row else None
    return annex or b""


def stored_result(store: Store, run: Run) -> Comparison:
    if not run.finished:
        raise SignoffError(f"run {run.id} has no result: it is still going, or was abandoned", "Choose another.")
    if (annex := read_annex(store, run.finished)) == ABSENT:
        raise SignoffError(f"the pack from which the ledger was restored lacked the result of run {run.id}")
    try:
        return read_result(run, annex)
    except BadRecordError as error:
        raise SignoffError(f"run {run.id} {error}", "Run `signoff verify`.") from None


def stored_values(store: Store, run: Run, result: Comparison) -> tuple[Comparison, bytes | None]:
    """The result with the values that the run revealed, other slices' amounts too, and the annex of its own if any."""
    annex = read_annex(store, run.finished + 1) if run.values and run.finished else ABSENT
    try:
        if annex == ABSENT:
            return result, None
        return filled_with(read_values(run, annex, result), stored_slice_amounts(store, run)), annex
    except BadRecordError as error:
        raise SignoffError(f"run {run.id} {error}", "Run it again.") from None


def project_dossier(
    project: Project, chain: Chain, trust: Trust, current: dict[str, Terms], faults: tuple[str, ...] = ()
) -> Dossier:
    settings = project.settings
    return with_trust(replace(chain.dossier(settings.project, current, faults), planned=_planned(project)), trust)


def _planned(project: Project) -> dict[str, CycleTerms]:
    settings = project.settings
    for name, cycle in settings.cycles.items():
        for replaced, connection in cycle.connections.items():
            try:
                connection.check_copybook()
            except SignoffError as error:
                project.warn_once(f"Nothing that reads `{replaced}` is ready in cycle {name}. {error.public}")
    return {name: settings.cycle_terms(name) for name in settings.cycles}


@dataclass
class Evidence:
    project: Project
    dossier: Dossier
    absent: bool = False
    """Whether its faults come only from the ledger, or part of git's history, not being here."""
    last_fetch: LastFetch | None = None
    """None unless the ledger is shared through a git remote. A fetch that brings nothing new changes only this."""
    _decisions: dict[tuple[date, Scope | None], Decision] = field(default_factory=dict)

    def decision(self, scope: Scope | None = None) -> Decision:
        key = datetime.now(UTC).date(), scope
        if key not in self._decisions:
            self._decisions[key] = decide(self.dossier, *key)
        return self._decisions[key]

    def result(self, run: Run) -> Comparison:
        """With no row values but those that approved terms revealed when it ran, and still do."""
        store = project_store(self.project, lenient=True)
        with store.connected():
            return self._result(store, run)

    def results(self, runs: Iterable[Run]) -> Iterator[tuple[Run, Comparison]]:
        """As `result`, over one connection. A ledger that was restored from a pack lacks some."""
        store = project_store(self.project)
        with store.connected():
            for run in runs:
                if run.outcome and read_annex(store, run.finished) != ABSENT:
                    yield run, self._result(store, run)

    def _result(self, store: Store, run: Run) -> Comparison:
        stored = stored_result(store, run)
        whole, annex = stored_values(store, run, stored)
        if not annex and run.version > 1:
            return stored
        return shown_result(self.dossier, run, stored, whole, revealing_contract(self.dossier, run))

    def findings(self, run: Run) -> Path:
        """The run's findings file, once it is shown to be the one that the run wrote."""
        path = self.project.findings(run.id)
        if not run.findings:
            raise SignoffError(f"run {run.id} wrote no findings file", "Choose another run.")
        if not (digest := file_digest(path)):
            cause = f"the findings of run {run.id} have been erased, or are on another machine"
            raise SignoffError(cause, "Its counts are still on record.", place=str(path))
        if digest != run.findings:
            raise SignoffError(f"this is not what run {run.id} wrote", "Restore it, or delete it.", place=str(path))
        return path


class EvidenceReader:
    """Each reading verifies only what has changed since the last. It may be shared between threads."""

    def __init__(
        self, project: Project, recheck_seconds: float = 0, *, ignore_cache: bool = False, reporting: bool = False
    ) -> None:
        """`recheck_seconds` is how many seconds may pass before checkpoints and findings files are listed again.

        `ignore_cache` verifies everything, whatever earlier commands have cached.

        `reporting` also fails, as `verify` does, on a changed attachment or a changed file of the ledger's branch.
        A command that appends goes on without those, and repairs the branch.
        """
        self.project = project
        self.recheck_seconds = recheck_seconds
        self.timestamps: dict[bytes, TrustedTimestamp] = {}
        """By checkpoint. Complete only for a reader that ignores the cache."""
        self._cache_file = project.audit_caches and project.audit_caches / f"{sha256(bytes(project.root))[:32]}.json"
        self._ignore_cache, self._reporting = ignore_cache, reporting
        self._cache: AuditCache | None = None
        self._lock = threading.RLock()
        self._surveyed_at = 0.0
        self._audit: Audit | None = None
        self._seen: tuple[str, list[str]] | None = None
        self._evidence: tuple[Audit, Evidence] | None = None

    def read(self) -> Evidence:
        return self.read_with_audit()[0]

    def read_with_audit(self) -> tuple[Evidence, Audit]:
        with self._lock:
            store = project_store(self.project)
            # First, so that the evidence is never older than it says.
            last_fetch = store.last_fetch()
            evidence = self.evidence(audit := self.audit(store))
            evidence.last_fetch = last_fetch
            return evidence, audit

    def evidence(self, audit: Audit) -> Evidence:
        current = {file.contract.id: file.terms for file in self.project.contracts()}
        if self._evidence and self._evidence[0] is audit:
            last = self._evidence[1]
            if (last.dossier.current, last.dossier.planned) == (current, _planned(self.project)):
                return last
        faults = tuple(map(str, audit.report.faults))
        dossier = project_dossier(self.project, audit.chain, audit.survey.trust, current, faults)
        self._evidence = audit, Evidence(self.project, dossier, audit.lacks_only_history)
        return self._evidence[1]

    def audit(self, store: Store | None = None) -> Audit:
        # Files first: a checkpoint is written after its entries, so the ledger is then sure to hold it.
        survey, store = self._survey(), store or project_store(self.project)
        audit = self._connect_and_audit(store, survey)
        if audit.damaged and store.mend():
            self.forget()
            audit = self._connect_and_audit(store, survey)
        # A loop, since only the recovered entries say which secret to recover.
        while audit.incomplete and store.recover(audit.chain.secret):
            self.forget()
            audit = self._connect_and_audit(store, survey)
        audit.incomplete = False  # Otherwise each audit of the same state would search the history again.
        if isinstance(store, GitStore) and audit.report.ok and not (store.repairing or store.lenient):
            store.warn_if_index_is_wrong(audit.chain.holds)
        return audit

    def _connect_and_audit(self, store: Store, survey: ProjectSurvey) -> Audit:
        try:
            with store.connected():
                return self.audit_with(store, survey)
        except UnreadableLedgerError as error:
            self.forget()
            audit = Audit(self.project, survey, AuditCache(""), damaged=True)
            audit.report.halt(FaultError(Step.CHAIN, f"{error.public[0].upper()}{error.public[1:]}"))
            return audit

    def audit_with(self, store: Store | None, survey: ProjectSurvey | None = None) -> Audit:
        """For a caller that has connected to the store already, or has none."""
        survey = survey or self._survey()
        stamp = f"{store.place} {store.stamp()}" if store else ""
        seen = stamp, store.tips if store else []
        if self._audit and (self._audit.survey, self._seen) == (survey, seen):
            return self._audit
        basis = sha256(repr((__version__, survey.trust.timestamping)).encode())
        cache = self._usable_cache(store, stamp, basis, survey) or AuditCache(basis)
        self.forget()
        before = cache.ledger, cache.commit, cache.tips, cache.intact, dict(cache.files)
        audit = Audit(self.project, survey, cache)
        audit.perform(store, whole=self._reporting or (self._ignore_cache and not cache.chain.ids))
        if self._reporting:
            audit.check_attached_files()
        cache.ledger = stamp
        self._audit, self._seen = audit, seen
        self.timestamps |= audit.timestamps
        if audit.report.ok:
            self._cache = cache
            if self._cache_file and before != (cache.ledger, cache.commit, cache.tips, cache.intact, cache.files):
                cache.save(self._cache_file)
        return audit

    def appended(self, store: Store, cache: AuditCache) -> None:
        """After an append to both the store and `cache`, record that they match."""
        self._cache, cache.ledger = cache, f"{store.place} {store.stamp()}"
        cache.tips = store.tips

    def forget(self) -> None:
        self._cache = self._audit = None

    def _usable_cache(self, store: Store | None, stamp: str, basis: str, survey: ProjectSurvey) -> AuditCache | None:
        """None unless git's history and the ledger still start with what it has verified."""
        cache = self._cache or (load_cache(self._cache_file) if self._cache_file and not self._ignore_cache else None)
        if not cache or not store or cache.basis != basis:
            return None
        if cache.commit and cache.commit != survey.commit:
            extended = survey.commit and self.project.git.is_ancestor(cache.commit, survey.commit)
            if not extended:
                return None
        return cache if cache.matches(store, stamp) else None

    def _survey(self) -> ProjectSurvey:
        if self._audit and time.monotonic() - self._surveyed_at < self.recheck_seconds:
            return take_survey(self.project, self._audit.survey)
        self._surveyed_at = time.monotonic()
        return take_survey(self.project)


def read_evidence(project: Project) -> Evidence:
    evidence, audit = EvidenceReader(project, reporting=True).read_with_audit()
    if waiting := len(audit.inbox.results) + len(audit.inbox.signed_here):
        project.warn_once(f"Signed here, but not in the ledger yet: {waiting:,}. `signoff ledger sync` files them.")
    return evidence
