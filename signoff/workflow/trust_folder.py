"""Read the folder or receipt that `--trust` names. What lies in a project is its team's, and so confirms no key."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from signoff.core.verify.trust import FORMER, REVOKED, TIMESTAMPING, Trust, read_links, read_trust

# As in `project.folder`, which imports git. A pack is verified with --trust where there is none.
_SETTINGS = "signoff.yaml"
_PEOPLE = "people"
_APPROVALS = "approvals"


@dataclass(frozen=True)
class TrustFolder:
    path: Path

    def read(self) -> Trust:
        """One in a project trusts only those whom that project's people/ trusts too, and no further than that."""
        trust = Trust(confirmed=True) if self.path.is_file() else read_trust(self.path, confirmed=True)
        trust = replace(trust, receipts=frozenset(self.receipts.values()))
        if not (root := _project_that_holds(self.path)):
            return trust
        people = project_trust(root)
        timestamping = [authority for authority in trust.timestamping if authority in people.timestamping]
        return replace(trust, limit=people, timestamping=timestamping)

    @cached_property
    def receipts(self) -> dict[str, tuple[str, str]]:
        """By file name, the person and the certificate."""
        return {path.name: _read_receipt(path) for path in _receipts(self.path)}


def project_trust(root: Path) -> Trust:
    trust = read_trust(root / _PEOPLE) if (root / _PEOPLE).is_dir() else Trust()
    # Format 1 left a rotation in approvals/ alone.
    return replace(trust, links=trust.links + read_links((root / _APPROVALS).glob("*.rotation.*.json")))


def describe_trust(folder: TrustFolder | None) -> str:
    if folder and not _project_that_holds(folder.path):
        # Neither a receipt's name nor its page need say whose certificate is attached.
        receipts = [f"{name} vouches for {person}." for name, (person, _) in folder.receipts.items()]
        advice = ["Check that each receipt came from that person."] if receipts else []
        return " ".join([f"Trusted: the certificates in {folder.path}.", *receipts, *advice])
    within = f"those in {folder.path} that are also in " if folder else ""
    remedy = "Use --trust with confirmed certificates, in a folder outside the project."
    return f"Trusted: {within}the project's own people/, which the team can change. {remedy}"


def _read_receipt(path: Path) -> tuple[str, str]:
    # The PDF library is slow to import, and most folders hold no receipt.
    from signoff.core.verify.receipts import read_receipt

    return read_receipt(path)


def _receipts(folder: Path) -> list[Path]:
    """By name, so that a letter from the team cannot slip a certificate in with the files that lie beside it."""
    if folder.is_file():
        return [folder]
    pdfs = (path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == ".pdf")
    return [path for path in pdfs if "receipt" in path.stem.lower()]


def _project_that_holds(folder: Path) -> Path | None:
    """The root of a project that holds the folder, a certificate in it, or a link on the way to either."""
    read = [folder, *(folder / shelf for shelf in (FORMER, REVOKED, TIMESTAMPING))]
    paths = [*read, *_receipts(folder), *(path for each in read for path in each.glob("*.pem"))]
    places = (
        place for path in paths for place in (Path(os.path.realpath(path)), *_link_folders(path.absolute(), set()))
    )
    if root := next(filter(None, map(_root_above, places)), None):
        return root
    # A project's people/ may itself be a link to the folder.
    here = _root_above(Path.cwd())
    return here if here and (here / _PEOPLE).is_dir() and (here / _PEOPLE).samefile(folder) else None


def _link_folders(path: Path, seen: set[Path]) -> Iterator[Path]:
    """The folder of each symbolic link that is followed on the way to the path."""
    for link in (part for part in (path, *path.parents) if part.is_symlink()):
        if (place := link.parent.resolve() / link.name) not in seen:
            seen.add(place)
            yield place.parent
            yield from _link_folders(place.parent / link.readlink(), seen)


def _root_above(place: Path) -> Path | None:
    return next((folder for folder in (place, *place.parents) if (folder / _SETTINGS).is_file()), None)
