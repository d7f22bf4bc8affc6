"""Run contracts in turn, on record or as rehearsals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from signoff.config.settings import expand
from signoff.core.contract.model import Contract
from signoff.core.contract.names import fold
from signoff.core.decision.scope_register import approved_contracts
from signoff.core.errors import SignoffError, suggest
from signoff.core.records.base import Scope
from signoff.core.records.secret import Secret
from signoff.core.results.listed_tables import ListedTable
from signoff.core.results.permission import Permission
from signoff.core.signatures.envelopes import Signer
from signoff.engine.contract_check import check_contract
from signoff.engine.job import DEFAULT_MEMORY, Job, Progress
from signoff.engine.options import check_engine, check_until
from signoff.engine.run import compare
from signoff.project.folder import CONTRACTS, ContractFile, Project
from signoff.project.workspace import Workspace, workspace
from signoff.store.finished_run import FinishedRun
from signoff.store.ledger.opening import project_store, read_secret
from signoff.store.reader import EvidenceReader
from signoff.store.recorder import Recorder
from signoff.workflow.recorded_run import UnfiledRun, permission, record_run
from signoff.workflow.scope import contracts_in_scope


@dataclass(frozen=True)
class RunOptions:
    until: str | None = None
    resume: bool = False
    memory: int = DEFAULT_MEMORY
    engine: str | None = None
    """Default: the one in signoff.yaml."""
    progress: Callable[[Progress], None] = lambda progress: None
    cycle: str | None = None
    """None for the final load."""
    keep: Path | None = None
    """A folder for the findings of runs that are not recorded."""
    tables: Sequence[str] = ()
    """The ids of the tables to compare, if not all. A recorded run carries the others over where it can."""
    module: str | None = None
    wave: str | None = None


def run_contracts(
    project: Project, signer: Signer | None, *names: str, options: RunOptions | None = None
) -> Iterator[FinishedRun]:
    """Run each in turn. Without a signer, rehearse: no ledger is needed, and nothing is recorded."""
    options, files = options or RunOptions(), project.contracts(*names)
    recorder = Recorder(EvidenceReader(project), signer) if signer else None
    if recorder and not names:
        project_store(project).fetch()
        retired = {standing.id for standing in recorder.reader.read().decision().retired}
        files = [file for file in files if file.contract.id not in retired]
    files = chosen_files(files, options)
    _check_before_starting(files, options)
    accounting, unsigned = _accounting_contracts(project.about(*names), recorder, options.cycle)
    counted: dict[tuple[str, str], ListedTable] | None = {} if recorder else None
    if recorder:
        _refuse_acting_sponsor(recorder, files)
    referred = {file.path: project.referred(file) for file in files}
    # Also before any run starts. An invariant reads the connections of the contract to which it refers.
    for file in chain(files, *referred.values()):
        file.settings.in_cycle(options.cycle).check_copybooks(file.contract)

    @contextmanager
    def prepared(file: ContractFile) -> Iterator[Job]:
        with workspace(project, file.terms, resume=options.resume, stores=bool(recorder), cycle=options.cycle) as space:
            others = [contract for contract in accounting if contract.id != file.contract.id]
            job = replace(_job(project, file, space, options), others=others, unsigned=unsigned, counted=counted)
            yield replace(job, referred={each.contract.id: each.contract for each in referred[file.path]})

    # A result goes with the start of the next run, since hosts limit how often one may push.
    unfiled: UnfiledRun | None = None
    for file in files:
        if not recorder:
            with prepared(file) as job:
                finished = _rehearse(project, file, job, options)
            yield finished
            continue
        earlier = unfiled
        try:
            with prepared(file) as job:
                unfiled = record_run(recorder, file, referred[file.path], job, options.cycle)
        except (Exception, KeyboardInterrupt):
            if earlier:
                yield earlier.conclude(recorder)
            raise
        if earlier:
            yield earlier.conclude(recorder)
        if file is files[-1] or not unfiled.signed.in_inbox:
            yield unfiled.conclude(recorder)
            unfiled = None


def _rehearse(project: Project, file: ContractFile, job: Job, options: RunOptions) -> FinishedRun:
    findings = options.keep and rehearsal_findings(options.keep, file.contract)
    job = replace(job, findings=findings, secret=_secret_if_available(project, file))
    comparison, permitted = compare(job), _permission(project, file)
    return FinishedRun(
        None, file.contract, comparison, ("Nothing was recorded.",), None, [], cycle=options.cycle, permission=permitted
    )


def rehearsal_findings(folder: Path, contract: Contract) -> Path:
    return folder / f"{contract.digest}.parquet"


def chosen_files(files: list[ContractFile], options: RunOptions) -> list[ContractFile]:
    """Each option that is given narrows them."""
    for what, name in (("module", options.module), ("wave", options.wave)):
        known = [getattr(file.contract, what) for file in files]
        if name is not None and name not in known:
            raise SignoffError(f"no contract to run is in {what} `{name}`", suggest(name, filter(None, known)))
        files = [file for file, own in zip(files, known, strict=True) if name in (None, own)]
    return _with_tables(files, options.tables) if options.tables else files


def _with_tables(files: list[ContractFile], wanted: Sequence[str]) -> list[ContractFile]:
    ids = [table.id for file in files for table in file.contract.tables]
    for name in wanted:
        if fold(name) not in map(fold, ids):
            raise SignoffError(f"there is no table `{name}`", suggest(name, ids), place="--table")
    return [file for file in files if chosen_tables(file.contract, wanted)]


def chosen_tables(contract: Contract, wanted: Sequence[str]) -> list[str]:
    return [table.id for table in contract.tables if fold(table.id) in map(fold, wanted)]


def _accounting_contracts(
    project: Project, recorder: Recorder | None, cycle: str | None
) -> tuple[list[Contract], set[str] | None]:
    """The contracts that account for source tables, and the ids of those that are not signed off.

    What is recorded counts only the approved. What is not adds up nothing outside a slice, since a draft's slice could
    leave just one row there, and so have its amount printed.
    """
    if recorder:
        decision = recorder.reader.read().decision(Scope(cycle=cycle))
        approved = approved_contracts(decision)
        return approved, {contract.id for contract in approved} - decision.signed_off.keys()
    with suppress(SignoffError):
        # With one contract, a rehearsal need not wait for the evidence to be read.
        return contracts_in_scope(project) if len(project.contracts()) > 1 else [], None
    return [], None


def _check_before_starting(files: list[ContractFile], options: RunOptions) -> None:
    """A run that has started counts even if it breaks off, so the user's mistakes must be found before it starts."""
    if not files:
        raise SignoffError("there is no contract to run", f"Write one in {CONTRACTS}/, or use `signoff draft`.")
    if options.until and all(file.contract.snapshot.kind != "watermark" for file in files):
        raise SignoffError("--until moves a watermark's boundary, and no such contract is being run", "Leave it out.")
    for file in files:
        check_contract(file.contract)
        check_engine(options.engine or file.settings.engine)
        if options.until and file.contract.snapshot.kind == "watermark":
            check_until(file.contract, options.until)
        for name in file.terms.connections:
            expand(file.settings.in_cycle(options.cycle).connections[name].url)


def _refuse_acting_sponsor(recorder: Recorder, files: list[ContractFile]) -> None:
    audit, person = recorder.reader.audit(), recorder.signer.person
    for file in files:
        if person in audit.chain.agreement(file.contract.id, audit.survey.trust).acting_sponsors(file.terms):
            cause = f"{person} has acted on `{file.contract.id}` as a sponsor, and so cannot run it"
            raise SignoffError(cause, "Have someone else run it, or use --rehearse.")


def _job(project: Project, file: ContractFile, space: Workspace, options: RunOptions) -> Job:
    return Job(
        file.contract,
        file.settings.in_cycle(options.cycle).connections,
        project.root,
        space.work,
        until=options.until if file.contract.snapshot.kind == "watermark" else None,
        cycle=options.cycle,
        store=space.store,
        resume=space.resumed,
        probe=True,
        memory=options.memory,
        engine=options.engine or file.settings.engine,
        progress=options.progress,
        only=chosen_tables(file.contract, options.tables),
    )


def _secret_if_available(project: Project, file: ContractFile) -> Secret | None:
    """For the pins of exceptions. A rehearsal works without a ledger, until it meets one of those."""
    try:
        return read_secret(project) if file.contract.exceptions else None
    except SignoffError:
        return None


def _permission(project: Project, file: ContractFile) -> Permission:
    """Only by approved terms, or a pull request could have any value printed in its comments."""
    with suppress(SignoffError):
        if any(table.reveal or table.measures for table in file.contract.tables):
            audit = EvidenceReader(project).audit()
            if audit.report.ok:
                return permission(audit.chain, audit, file)
    return Permission()
