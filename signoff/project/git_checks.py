"""Check a project against git: whether a run is official, and whether the clone is up to date."""

from collections.abc import Callable, Iterator, Sequence

from signoff.core.decision.agreement import Agreement
from signoff.core.errors import SignoffError
from signoff.core.verify.proof import GitObject, object_id, write_objects
from signoff.project.attached_files import ATTACHMENTS
from signoff.project.folder import APPROVALS, CONTRACTS, PEOPLE, SETTINGS, ContractFile, Project

_MOST_NAMED = 3


def why_unofficial(
    project: Project, file: ContractFile, agreement: Agreement, commit: str | None, cycle: str | None
) -> Iterator[str]:
    if not file.belongs:
        yield f"The contract is not in {CONTRACTS}/."
        return
    if missing := agreement.missing(file.terms):
        yield f"It lacks the approval of {', '.join(missing)}."
    # The bytes that the run has read, since the files may have changed meanwhile.
    present = {
        file.name: file.content,
        SETTINGS: file.settings_content,
        **file.named_contents,
        **file.copybook_contents(cycle),
    }
    committed = project.git.blobs(commit, *present) if commit else {}
    if differing := [path for path, content in present.items() if not _is_blob(content, committed.get(path))]:
        yield f"Not as committed in git: {', '.join(differing)}."


def why_referred_unofficial(
    project: Project,
    referred: Sequence[ContractFile],
    agreement_of: Callable[[str], Agreement],
    commit: str | None,
    cycle: str | None,
) -> Iterator[str]:
    """Such a contract says where an invariant's parents are, so an unapproved edit could make the invariant pass."""
    for file in referred:
        if any(why_unofficial(project, file, agreement_of(file.contract.id), commit, cycle)):
            yield f"It refers to a table of {file.contract.id}, which is not both committed and approved."


def git_proof(project: Project, commit: str, path: str) -> bytes:
    """The commit, the trees on the way to the contract, and the contract. No other file, so never signoff.yaml."""
    parts = path.split("/")
    names = [commit, *(f"{commit}:{'/'.join(parts[:depth])}" for depth in range(len(parts) + 1))]
    return write_objects((name, GitObject(kind, content)) for name, kind, content in project.git.objects(*names))


def _is_blob(content: bytes, blob: str | None) -> bool:
    """By content, since `git status` can be set to ignore a file. A checkout may have converted the line ends."""
    if blob is None:
        return False
    return any(object_id(GitObject("blob", form), blob) == blob for form in (content, content.replace(b"\r\n", b"\n")))


def require_up_to_date(project: Project) -> None:
    """Nobody signs or packs while a colleague's statement, key or attached file has yet to be pulled.

    If the remote is out of reach, it goes by what git has fetched.
    """
    git = project.git
    if not (upstream := git.upstream()):
        return
    remote, remote_ref, tracking = upstream
    if remote != ".":
        git.fetch(remote, f"+{remote_ref}:{tracking}")
    tip = git.refs(tracking).get(tracking)
    if tip and (paths := git.changes("HEAD", tip, APPROVALS, PEOPLE, ATTACHMENTS)):
        named = ", ".join(paths[:_MOST_NAMED]) + (" and more" if paths[_MOST_NAMED:] else "")
        cause = f"your branch is behind {tracking.split('/', 2)[2]} in {named}"
        raise SignoffError(cause, "Run `git pull` first.")
