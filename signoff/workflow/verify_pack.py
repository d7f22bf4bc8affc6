"""Verify a pack against a folder of certificates, or a project's. With a folder it needs no git, ledger or engine."""

from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.errors import SignoffError
from signoff.core.records.dossier import Dossier
from signoff.core.verify import verify_pack as checks
from signoff.core.verify.packs import OpenedPack, read_pack
from signoff.core.verify.report import Report
from signoff.core.verify.trust import Trust
from signoff.files import write_file
from signoff.workflow.trust_folder import TrustFolder, describe_trust, project_trust

if TYPE_CHECKING:
    from signoff.project.folder import Project


def verify_pack(
    path: Path,
    *,
    project: "Project | None" = None,
    trust: Path | None = None,
    since: Path | None = None,
    render: Path | None = None,
) -> Report:
    """Against the certificates in `trust` or, failing that, the project's.

    If it verifies, `render` gets the pages that its attachments give.
    """
    if render and render.exists() and not _is_rendering(render):
        raise SignoffError("this exists, and is not an earlier rendering", "Choose another name.", place=str(render))
    report = _verify_pack(path, project, trust, since)[0]
    if render and report.content:
        from signoff.present.pack.render import render_pack
        from signoff.present.pack.typesetting import require_typesetter

        require_typesetter()
        write_file(render, render_pack(report.content))
    return report


def _is_rendering(path: Path) -> bool:
    """A pack, which is evidence, must not be overwritten."""
    content = read_pack(path)
    return content[:5] in (b"%PDF-", b"") and b"/ByteRange" not in content


def trusted_pack(path: Path, project: "Project", trust: Path | None = None) -> OpenedPack:
    report, pack = _verify_pack(path, project, trust, None)
    if not pack:
        raise SignoffError(f"the pack does not verify. {report.faults[0]}", "Ask for another.", place=str(path))
    return pack


def _verify_pack(
    path: Path, project: "Project | None", trust: Path | None, since: Path | None
) -> tuple[Report, OpenedPack | None]:
    folder = TrustFolder(trust) if trust else None
    report, pack = checks.verify_pack(path, lambda dossier: _trust(dossier, project, folder), since)
    report.trusted = describe_trust(folder)
    return report, pack


def _trust(dossier: Dossier, project: "Project | None", folder: TrustFolder | None) -> Trust:
    if folder:
        return folder.read()
    if not project:
        signers = (person for person in dossier.people if person.has_signed)
        raise SignoffError(
            "a pack cannot vouch for itself",
            "Get the signers' certificates from the signers, and name a folder of your own with --trust.",
            detail="\n".join(["It is signed by (SHA-256):", *(f"  {one.fingerprint}  {one.id}" for one in signers)]),
        )
    return project_trust(project.root)
