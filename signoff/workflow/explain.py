"""Record why a run failed, and what was done about it."""

from signoff.errors import SignoffError
from signoff.evidence.entries import Explanation
from signoff.signing.keyring import Signer
from signoff.workflow.evidence import Reader
from signoff.workflow.project import Project, Written
from signoff.workflow.recording import Recorder
from signoff.workflow.stating import require_text


def explain(project: Project, signer: Signer, run: str, cause: str, resolution: str) -> Written:
    """`run` is a run's id, or a contract's for its latest official run that did not pass."""
    cause, resolution = require_text(cause, "--cause"), require_text(resolution, "--resolution")
    reader = Reader(project)
    audit = reader.audit()
    audit.require_sound()
    dossier = audit.chain.dossier(audit.survey.project, {})
    setbacks = [known for known in dossier.runs if known.contract == run and known.official and not known.passed]
    found = setbacks[-1] if setbacks else dossier.find_run(run)
    if not found.official:
        raise SignoffError(f"run {found.id} was a rehearsal, which affects no decision", "It needs no explanation.")
    recorder = Recorder(reader, signer)
    with recorder.appending() as ledger:
        ledger.append(Explanation(run=found.id, cause=cause, resolution=resolution))
    return recorder.written
