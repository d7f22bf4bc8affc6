"""Gather the evidence, have it rendered, and sign the PDF."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from signoff.core.canonical import canonical_json, sha256
from signoff.core.decision.attached_files import files_of
from signoff.core.decision.decide import Decision, decide, require_scope
from signoff.core.decision.pack_content import Attachment, PackContent, approved_today, revealing_contract
from signoff.core.decision.standing import Standing
from signoff.core.errors import SignoffError
from signoff.core.records.base import Manifest, OmittedContract, Scope, Sharing
from signoff.core.records.dossier import Dossier, Run
from signoff.core.records.old_formats import may_lack_result
from signoff.core.records.slice_amounts import with_slice_amounts, without_slice_amounts
from signoff.core.records.statements import Approval
from signoff.core.records.terms import CycleTerms, Terms
from signoff.core.results.comparison import Comparison
from signoff.core.signatures.envelopes import SignedRecord, Signer, seal
from signoff.core.signatures.pdf import refuse_excess
from signoff.core.verify import packs
from signoff.core.verify.attached_files import as_packed
from signoff.core.verify.chain import Chain
from signoff.core.verify.labels import label_in, split_body, with_body
from signoff.core.verify.mappings import mapping_attachments
from signoff.core.verify.outside import left_out, without_contracts
from signoff.core.verify.report import FaultError, Report
from signoff.core.verify.sentences import sign_offs_with_totals
from signoff.core.verify.trust import Trust, trusted_signers, with_credits
from signoff.files import write_file
from signoff.present.pack.render import render_pack
from signoff.present.pack.typesetting import require_typesetter
from signoff.present.words.numbers import listed
from signoff.project.attached_files import as_found, require_unchanged
from signoff.project.folder import REPORTS, Project, Written
from signoff.project.git_checks import require_up_to_date
from signoff.project.signing import sign_pdf
from signoff.store.ledger.git_store import GitStore
from signoff.store.ledger.opening import project_store
from signoff.store.ledger.store import Store
from signoff.store.old_results import holds_hidden_columns, shown_result
from signoff.store.reader import EvidenceReader, project_dossier, read_annex, stored_result, stored_values
from signoff.store.recorder import Recorder, heading
from signoff.store.sentences import false_sentences, stored_sentence
from signoff.workflow.packed_files import embedded_files
from signoff.workflow.packed_slices import packed_slice_amounts
from signoff.workflow.trust_folder import TrustFolder


@dataclass(frozen=True)
class PackFile:
    path: Path
    decision: Decision
    written: Written


def make_pack(
    project: Project,
    signer: Signer,
    scope: Scope | None = None,
    out: Path | None = None,
    *,
    trust: Path | None = None,
    values: bool = True,
) -> PackFile:
    """`trust` is a folder of certificates that their holders have confirmed to the packer.

    Without `values`, it shows not even those that the contracts reveal, and only lists the attached files.
    """
    require_typesetter()
    scope = scope or Scope()
    if out and out.exists() and not _is_pdf(out):
        raise SignoffError("this exists, and is not a PDF file", "Give --out another name.", place=str(out))
    project_store(project).fetch()
    require_up_to_date(project)
    recorder = Recorder(EvidenceReader(project, ignore_cache=True), signer)
    recorder.reader.audit().require_sound()
    evidence, confirmed = recorder.reader.read(), _confirmed(project, trust)
    require_scope(evidence.dossier, evidence.decision(scope), scope)
    # A pack holds the ledger alone, so the statements that are waiting are filed first.
    shared = _shared_through(project, recorder.reader.audit().chain)
    chain = recorder.file_waiting()
    content = _gather(recorder.reader, chain, signer, scope, confirmed, values, shared)
    pdf = sign_pdf(render_pack(content), signer, project.settings.timestamps)
    try:
        packs.check_claim(packs.open_pack(pdf, "The pack", Report([])))
    except FaultError as fault:
        raise SignoffError(f"the pack would not verify. {fault}", "Run `signoff verify`, and try again.") from None
    path = out or project.root / REPORTS / _file_name(content)
    write_file(path, pdf)
    kept = [path.resolve()] if path.resolve().is_relative_to(project.root) else []
    return PackFile(path, content.decision, [*kept, *recorder.written])


def _confirmed(project: Project, folder: Path | None) -> Trust:
    trust = TrustFolder(folder).read() if folder else Trust()
    if trust.limit:
        project.warn(f"{folder} confirms no key, since it is part of a project. Name a folder of your own, outside it.")
        return Trust()
    return trust


def _shared_through(project: Project, chain: Chain) -> Sharing | None:
    """Before anything is pushed. A remote that lacks a ledger which was shared is not the one that had it."""
    store = project_store(project)
    with store.connected():
        is_another = isinstance(store, GitStore) and "remote" in chain.shared and not store.is_shared
        return None if is_another else store.sharing


def _gather(
    reader: EvidenceReader,
    chain: Chain,
    signer: Signer,
    scope: Scope,
    confirmed: Trust,
    values: bool,
    shared: Sharing | None,
) -> PackContent:
    project, fields = reader.project, heading(reader.project.settings.project, signer)
    current = {file.contract.id: _as_stored(file.terms) for file in project.contracts()}
    dossier = _with_confirmed_keys(project_dossier(project, chain, reader.audit().survey.trust, current), confirmed)
    whole = decide(dossier, fields["at"].date(), scope)
    outside = left_out(chain, dossier, whole, scope)
    _warn_of_other_contracts(project, whole, outside)
    dossier = replace(without_contracts(dossier, outside), made_without=chain.shared_beyond(shared))
    decision = decide(dossier, fields["at"].date(), scope)
    head, packer = dossier.head, dossier.person(signer.person)
    assert head and packer, "an append has introduced the packer"
    # For the checkpoint that the filing has just left.
    commit = reader.audit().survey.commit
    timestamps = {line: known for line, known in reader.timestamps.items() if known.head.sequence <= head.sequence}
    runs, store = packs.runs_in_evidence(decision), project_store(project)
    with store.connected():
        shown = {run.id: found for run in runs if (found := _shown_result(project, store, dossier, run, values))}
        attachments = _attachments(store, head.sequence, runs, b"".join(timestamps), outside)
        attachments += [_result_attachment(store, run) for run in runs if run.id in shown]
        attachments += [annex for _, annex in shown.values() if annex]
        results = {run: result for run, (result, _) in shown.items()}
        with_values = [run for run in runs if run.id in shown and shown[run.id][1]]
        for amounts, attachment in list(packed_slice_amounts(store, decision, results, with_values)):
            results[amounts.run] = with_slice_amounts(results[amounts.run], [amounts])
            attachments.append(attachment)
        attachments += list(_sentences(store, decision, attachments)) if values else []
        # Also without values, or such a pack would pass where one with them does not.
        for fault in false_sentences(store, decision):
            raise SignoffError(f"the evidence does not verify. {fault}")
    attachments += mapping_attachments(decision)
    require_unchanged(files := as_found(project, files_of(dossier, decision.contracts)))
    attachments += list(embedded_files(project, files, attachments)) if values else []
    manifest = Manifest(
        **fields,
        head=head,
        scope=scope,
        current=tuple(dossier.current.values()),
        outside=outside,
        decision=decision.decision,
        commit=commit,
        timestamped=bool(project.settings.timestamps),
        cycles=tuple(_narrowed(cycle, dossier) for cycle in dossier.planned.values()),
        untrusted=tuple(sorted(dossier.keys.untrusted)),
        confirmed=tuple(person.fingerprint for person in dossier.people if person.credit == "confirmed"),
        shared=shared,
        missing_files=tuple(each.packed_name for each in files if each.state == "missing"),
        attachments={attachment.name: sha256(attachment.content) for attachment in attachments},
    )
    described = "The packer's signed statement of scope, decision and attachments"
    attachments.insert(0, Attachment(packs.MANIFEST, seal(manifest, signer).line, "application/json", described))
    refuse_excess(len(attachments), sum(len(attachment.content) for attachment in attachments))
    attested = tuple(sorted(timestamps.values(), key=lambda known: known.head.sequence))
    return PackContent(
        dossier,
        decision,
        scope,
        packer,
        manifest.at,
        commit,
        results,
        attested,
        manifest.timestamped,
        tuple(attachments),
        as_packed(files, manifest),
    )


def _as_stored(terms: Terms) -> Terms:
    """With its keys in the manifest's order and not the file's, so that a verifier renders the same pages."""
    return Terms.model_validate_json(canonical_json(terms.model_dump(mode="json")))


def _shown_result(
    project: Project, store: Store, dossier: Dossier, run: Run, values: bool
) -> tuple[Comparison, Attachment | None] | None:
    """The result for the pages, and the annex of values if all of it may be shown. None to leave the result out."""
    result, today = stored_result(store, run), revealing_contract(dossier, run) if values else None
    whole, annex = stored_values(store, run, result)
    allowed = shown_result(dossier, run, result, whole, today) == whole
    if annex and allowed:
        described = f"The row values of run {run.id} that {run.contract} reveals"
        return without_slice_amounts(whole), Attachment(packs.values_name(run), annex, "application/json", described)
    of_run = f"result of run {run.id}"
    if run.version == 1 and not allowed:
        if may_lack_result(run, approved=bool(approved_today(dossier, run.contract))):
            project.warn(f"The {of_run} is left out: it is of format 1, with values that may not be shown.")
            return None
        if holds_hidden_columns(result, today):
            held = f"the {of_run} is of format 1, so a pack must hold it whole"
            raise SignoffError(f"{held}, with row values that may not be shown", f"Run `{run.contract}` again.")
    if run.version < 3 and not (values and allowed) and any(table.measures for table in result.tables):
        project.warn(
            f"The {of_run} is of format {run.version}, so its measures' figures are not withheld."
            f" Run `{run.contract}` again to replace it."
        )
    return result, None


def _result_attachment(store: Store, run: Run) -> Attachment:
    described = f"The result of run {run.id} of {run.contract}"
    return Attachment(packs.result_name(run), read_annex(store, run.finished), "application/json", described)


def _sentences(store: Store, decision: Decision, attached: list[Attachment]) -> Iterator[Attachment]:
    """Those whose figures the pack shows anyway."""
    held = {each.name: each.content for each in attached}
    for filed, run in sign_offs_with_totals(decision):
        if packs.figures_in(held, run) and (annex := stored_sentence(store, run, filed.statement)):
            described = f"The whole sentence that {filed.statement.by} signed for {run.contract}"
            yield Attachment(packs.sentence_name(filed.id), annex, "application/json", described)


def _warn_of_other_contracts(project: Project, whole: Decision, outside: tuple[OmittedContract, ...]) -> None:
    hidden = {each.outline.id for each in outside}

    def has_format_1(standing: Standing) -> bool:
        history = standing.whole_history
        versions = [filed.statement.version for filed in history.statements] + [run.version for run in history.runs]
        return 1 in versions

    if old := [each.id for each in (*whole.outside, *whole.retired) if each.id in hidden and has_format_1(each)]:
        project.warn(
            f"This pack also holds the records of format 1 of {listed(old, most=5)}, which cannot be left out."
        )
    if moved := [each.id for each in whole.outside if each.id not in hidden]:
        text = f"This pack also holds the records of {listed(moved, most=5)}"
        project.warn(f"{text}, since someone's last approval places them within its scope.")


def _narrowed(cycle: CycleTerms, dossier: Dossier) -> CycleTerms:
    """Without the connections that only other contracts read."""
    approved = (filed.statement.terms for filed in dossier.statements if isinstance(filed.statement, Approval))
    read = {name for terms in (*dossier.current.values(), *approved) for name in terms.connections}
    return cycle.model_copy(
        update={"connections": {name: own for name, own in cycle.connections.items() if name in read}}
    )


def _with_confirmed_keys(dossier: Dossier, trust: Trust) -> Dossier:
    confirmed = trusted_signers(dossier, trust)
    return with_credits(dossier, lambda one: "confirmed" if (one.id, one.certificate) in confirmed else one.credit)


def _attachments(
    store: Store, entries: int, runs: list[Run], timestamps: bytes, outside: tuple[OmittedContract, ...]
) -> list[Attachment]:
    ledger, bodies, hidden = [], [], {each.outline.id for each in outside}
    for row in islice(store.rows(), entries):
        ledger.append(SignedRecord(row.payload, (row.signature,)).line)
        if (label := label_in(row.payload)) and label.contract not in hidden:
            bodies.append(with_body(split_body(row.annex)[0] or b"", None))
    objects = (line for run in runs for line in read_annex(store, run.started).splitlines(keepends=True))
    jsonl = "application/jsonl"
    files = [
        (packs.LEDGER, b"".join(ledger), jsonl, "Every entry of the ledger, one signed envelope on each line"),
        (packs.BODIES, b"".join(bodies), jsonl, "What those entries say of the contracts in this pack"),
        (packs.GIT_OBJECTS, b"".join(dict.fromkeys(objects)), "text/plain", "From each run's commit to its contract"),
        (packs.TIMESTAMPS, timestamps, jsonl, "The checkpoints that a timestamp authority has seen"),
    ]
    return [Attachment(*file) for file in files if file[1]]


def _is_pdf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) in (b"%PDF-", b"")


def _file_name(content: PackContent) -> str:
    scope = content.scope
    parts = [*scope.contracts, scope.module, scope.wave and f"wave {scope.wave}"]
    subject = re.sub(r"\W+", "-", " ".join(filter(None, parts)) or content.dossier.project).strip("-")[:60]
    subject += f"-{scope.cycle}" if scope.cycle else ""
    return f"{subject or 'pack'}-{content.at:%Y-%m-%d-%H%M%S}-{content.decision.decision.replace('_', '-')}.pdf"
