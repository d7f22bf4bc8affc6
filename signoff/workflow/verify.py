"""Verify a project's ledger, approvals and findings files."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from signoff.core.decision.attached_files import all_files
from signoff.core.decision.decide import decide
from signoff.core.records.base import Scope
from signoff.core.records.dossier import Dossier
from signoff.core.verify.chain import Chain
from signoff.core.verify.checkpoints import note_times
from signoff.core.verify.report import Report, Step
from signoff.core.verify.signers import check_signers, note_keys
from signoff.core.verify.trust import with_trust
from signoff.present.overview.programme import Programme
from signoff.present.words.scope_register import unaccounted_in_words
from signoff.project.attached_files import as_found, changed_in_words, stored_path
from signoff.project.folder import Project
from signoff.store.ledger.git_store import GitStore
from signoff.store.ledger.opening import project_store
from signoff.store.reader import Evidence, EvidenceReader
from signoff.store.recorder import run_commits
from signoff.store.sentences import false_sentences
from signoff.workflow.trust_folder import TrustFolder, describe_trust


def verify_project(project: Project, *, trust: Path | None = None, since: Path | None = None) -> Report:
    reader = EvidenceReader(project, ignore_cache=True)
    audit = reader.audit()
    report = audit.report
    if report.halted:
        return report
    evidence = reader.evidence(audit)
    dossier, decision, trusted = evidence.dossier, evidence.decision(), audit.survey.trust
    folder = TrustFolder(trust) if trust else None
    report.trusted = describe_trust(folder)
    if folder:
        trusted = folder.read()
        dossier = with_trust(dossier, trusted)
        decision = check_signers(decision, dossier, partial(decide, today=datetime.now(UTC).date()), trusted, report)
    _check_sentences(project, dossier, report)
    _check_attached_files(project, dossier, report)
    if since:
        from signoff.core.verify.verify_pack import check_since

        check_since(audit.chain, dossier, datetime.now(UTC).date(), since, report)
    note_keys(dossier, trusted, report)
    note_times(list(audit.timestamps.values()), report)
    report.note(
        Step.CHAIN, f"Entries: {len(audit.chain.ids):,}. Statements still to be filed: {len(audit.inbox.statements):,}."
    )
    _note_namesakes(project, report)
    if absent := sum(1 for run in dossier.runs if run.findings and not project.findings(run.id).exists()):
        report.note(Step.FINDINGS, f"Erased, or kept on another machine: {absent:,}.")
    if audit.chain.absent:
        text = "The ledger was restored from a pack, and lacks the results or git objects of some entries"
        report.note(Step.RESULTS, f"{text}: {audit.chain.absent:,}. Their outcomes are on record.")
    if stray := _stray_commits(project, audit.chain):
        text = f"Commits that official runs name and no branch here has: {len(stray):,}, lastly {stray[-1][:12]}."
        report.note(Step.COMMITS, f"{text} If the runner still has one, pushing it and `ledger sync` keep it.")
    report.dossier, report.decision, report.signers = dossier, decision, dossier.people
    if report.ok:
        report.unaccounted = unaccounted_in_words(Programme(Evidence(project, dossier)).register, most=20)
    return report


def _check_sentences(project: Project, dossier: Dossier, report: Report) -> None:
    report.plan.append(Step.SENTENCES)
    store = project_store(project)
    with store.connected():
        for cycle in (None, *dossier.cycles):
            for fault in false_sentences(store, decide(dossier, datetime.now(UTC).date(), Scope(cycle=cycle))):
                report.fail(Step.SENTENCES, fault)


def _check_attached_files(project: Project, dossier: Dossier, report: Report) -> None:
    """A missing one is no fault: it may have had to be erased, and the ledger reaches a clone before the files do."""
    if files := as_found(project, all_files(dossier)):
        report.plan.append(Step.FILES)
    for each in files:
        if each.state == "changed":
            report.fail(Step.FILES, f"{changed_in_words(each)} Restore it from git, or delete it.")
        elif each.state == "missing":
            report.note(Step.FILES, f"{stored_path(each)} is missing: deleted, or not yet pushed or pulled.")


def _note_namesakes(project: Project, report: Report) -> None:
    """A copy of the project in another folder starts afresh, even on a protected branch."""
    store = project_store(project)
    for other in store.namesakes() if isinstance(store, GitStore) else ():
        text = f"The branch has held another ledger of this name, for the folder /{other.path}"
        report.note(Step.CHAIN, f"{text}, with {other.head.sequence:,} entries. Its runs and noes do not count here.")


def _stray_commits(project: Project, chain: Chain) -> list[str]:
    commits = dict.fromkeys(run_commits(chain).values())
    kept = set(project.git.present(commits)) - project.git.unreached(commits, "--branches", "--remotes")
    return [commit for commit in commits if commit not in kept]
