"""One run on record: its start is appended before any data is read, and its result after."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signoff.core.contract.model import Contract
from signoff.core.decision.agreement import Agreement
from signoff.core.decision.pack_content import last_approved
from signoff.core.decision.references import parents_digest
from signoff.core.errors import SignoffError
from signoff.core.records.base import ABSENT
from signoff.core.records.dossier import RUN_ID_LENGTH, Run
from signoff.core.records.entries import Outcome, RunStarted
from signoff.core.records.secret import Secret
from signoff.core.results.comparison import Comparison, passes
from signoff.core.results.keyed_digests import Keying, with_keyed_digests
from signoff.core.results.permission import Permission
from signoff.core.results.reveal import revealed
from signoff.core.signatures.envelopes import seal
from signoff.core.verify.chain import Chain
from signoff.core.verify.trust import with_trust
from signoff.core.version import __version__
from signoff.engine.frozen_source import with_sources_frozen
from signoff.engine.job import Job
from signoff.engine.run import compare
from signoff.files import file_digest
from signoff.project.folder import ContractFile, Project
from signoff.project.git_checks import git_proof, why_referred_unofficial, why_unofficial
from signoff.project.identities import with_portable_identities
from signoff.store.audit import Audit
from signoff.store.finished_run import FROZEN_MEANWHILE, FinishedRun, error_result
from signoff.store.inbox import WaitingResult, put_waiting
from signoff.store.ledger.remote import RemoteLedgerError
from signoff.store.reader import read_annex, stored_result
from signoff.store.recorder import Appender, Recorder, heading
from signoff.workflow.carry import EarlierResults
from signoff.workflow.earlier_passes import EarlierPasses


def permission(chain: Chain, audit: Audit, file: ContractFile) -> Permission:
    """What a run of the file may store and publish."""
    if chain.agreement(file.contract.id, audit.survey.trust).agreed(file.terms.id):
        return Permission(file.terms)
    dossier = with_trust(chain.dossier("", {}), audit.survey.trust)
    return Permission.of_rehearsal(file.terms, last_approved(dossier, file.contract.id))


@dataclass(frozen=True)
class SignedResult:
    result: WaitingResult
    in_inbox: bool
    """If so, its runner's next append files it, such as the start of another run."""


@dataclass(frozen=True)
class UnfiledRun:
    """A run whose result is signed, but perhaps not yet filed."""

    finished: FinishedRun
    signed: SignedResult
    approved: bool

    def conclude(self, recorder: Recorder) -> FinishedRun:
        """File its result, unless that has been done since."""
        finished, run = self.finished, self.signed.result.run
        outcome = recorder.outcome(run) or _file_result(recorder, self.signed)
        comparison = finished.comparison
        if outcome and outcome.verdict != comparison.verdict:
            recorder.project.findings(run).unlink(missing_ok=True)
            comparison = error_result([table.id for table in finished.contract.tables], FROZEN_MEANWHILE)
        counts = bool(finished.unofficial) and self.approved and not passes(comparison.verdict)
        return replace(finished, comparison=comparison, written=recorder.written, counts=counts, waits=outcome is None)


def record_run(
    recorder: Recorder, file: ContractFile, referred: list[ContractFile], job: Job, cycle: str | None
) -> UnfiledRun:
    """A recorded result has every table, so those that the job leaves out are carried over, or else compared."""
    project, tables = recorder.project, [table.id for table in file.contract.tables]

    def begin(ledger: Appender) -> tuple[Run, Job, Permission, EarlierPasses, EarlierResults | None]:
        secret = _secret(ledger)
        run, start = _start(project, ledger, file, referred, job.resume, secret, cycle)
        started = replace(
            job,
            only=(),
            findings=job.work / f"{run}.parquet",
            frozen=dict(ledger.chain.frozen.get(start.freeze, {})),
            freezes=file.contract.snapshot.kind == "frozen" and not start.unofficial,
            earlier=_earlier_result(ledger, start),
            keyed=keying(ledger.chain, secret),
            secret=secret,
        )
        permitted, earlier = permission(ledger.chain, ledger.audit, file), EarlierPasses.before(start, ledger)
        begun = ledger.chain.runs[run]
        carried = EarlierResults(project, ledger, begun, started, job.only) if job.only else None
        return begun, replace(started, carry=carried.offer if carried else None), permitted, earlier, carried

    begun, job, permitted, earlier, carried = recorder.record(begin, timestamp=False)
    run, start = begun.id, begun.start
    try:
        comparison = with_portable_identities(compare(job), job.connections, project.root, job.secret)
    except SignoffError as error:
        result = with_keyed_digests(with_sources_frozen(job, error_result(tables, error.public)), job.keyed)
        _file_result(recorder, _sign_result(recorder, run, file.contract, revealed(result, None), None))
        raise
    stored = permitted.applied(earlier.with_data_identified(comparison, job))
    stored = carried.as_stored(stored) if carried else stored
    signed = _sign_result(recorder, run, file.contract, stored, _keep_findings(project, run, job.findings))
    finished = FinishedRun(
        run, file.contract, comparison, start.unofficial, start.commit, [], cycle=cycle, permission=permitted
    )
    finished = replace(finished, compared_because=carried.compared_because) if carried else finished
    return UnfiledRun(finished, signed, begun.approved)


def keying(chain: Chain, secret: Secret) -> Keying:
    return Keying(secret, frozenset(fingerprint for frozen in chain.frozen.values() for fingerprint in frozen.values()))


def _secret(ledger: Appender) -> Secret:
    if secret := ledger.store.secret():
        return secret
    if ledger.chain.secret:
        cause = "the ledger lacks the secret with which its fingerprints are keyed"
        raise SignoffError(cause, "Restore it: `signoff ledger import PACK --secret BACKUP`.")
    return ledger.store.new_secret()


def _start(
    project: Project,
    ledger: Appender,
    file: ContractFile,
    referred: list[ContractFile],
    resumed: bool,
    secret: Secret,
    cycle: str | None,
) -> tuple[str, RunStarted]:
    commit = ledger.audit.survey.commit
    planned = file.settings.cycle_terms(cycle) if cycle else None

    def agreement(contract: str) -> Agreement:
        return ledger.chain.agreement(contract, ledger.audit.survey.trust)

    start = RunStarted(
        contract=file.contract.id,
        digest=file.terms.digest,
        terms=file.terms.id,
        commit=commit,
        path=project.git.prefix + file.name if file.belongs else file.path.name,
        unofficial=(
            *why_unofficial(project, file, agreement(file.contract.id), commit, cycle),
            *why_referred_unofficial(project, referred, agreement, commit, cycle),
        ),
        tool=f"signoff {__version__}",
        resumed=resumed,
        cycle=planned and planned.narrowed(file.terms),
        referred={each.contract.id: each.terms.digest for each in referred},
        parents={each.contract.id: parents_digest(file.contract, each.terms, planned) for each in referred},
        secret=secret.id,
    )
    proof = git_proof(project, commit, start.path) if commit and not start.unofficial else None
    return ledger.append(start, proof)[:RUN_ID_LENGTH], start


def _earlier_result(ledger: Appender, start: RunStarted) -> Comparison | None:
    """An official run builds on official runs alone."""
    cycle = start.cycle.name if start.cycle else None
    for run in reversed(ledger.chain.runs.values()):
        if run.outcome and (run.start.terms, run.cycle) == (start.terms, cycle) and (run.official or start.unofficial):
            return None if read_annex(ledger.store, run.finished) == ABSENT else stored_result(ledger.store, run)
    return None


def _keep_findings(project: Project, run: str, written: Path | None) -> str | None:
    if not written or not written.exists():
        return None
    digest = file_digest(written)
    with written.open("rb+") as file:
        os.fsync(file.fileno())
    project.private("findings")
    written.replace(project.findings(run))
    return digest


def _sign_result(
    recorder: Recorder, run: str, contract: Contract, stored: Comparison, findings: str | None
) -> SignedResult:
    project, signer = recorder.project, recorder.signer
    result = WaitingResult(
        **heading(project.settings.project, signer),
        run=run,
        comparison=stored.model_dump_json(),
        findings=findings,
        frozen=contract.snapshot.kind == "frozen",
    )
    in_inbox = False
    # First, so that a kill during the push loses nothing. If git's disk is full, the ledger's may not be.
    with suppress(SignoffError, OSError):
        in_inbox = bool(put_waiting(project.git, "results", seal(result, signer)))
    return SignedResult(result, in_inbox)


def _file_result(recorder: Recorder, signed: SignedResult) -> Outcome | None:
    """What the ledger then says of the run. None while the result waits."""
    project, result = recorder.project, signed.result
    try:
        return recorder.record(lambda ledger: ledger.finish(result)).outcome
    except SignoffError as error:
        if not signed.in_inbox:
            raise
        text = f"The result of run {result.run} is signed, but not in the ledger yet"
        if not isinstance(error, RemoteLedgerError):
            project.warn(f"{text}. `signoff ledger sync` files it.")
            raise
        project.warn(f"{text}: {error}\n`signoff ledger sync` files it.")
        return None
