"""Hold the certificates on record against a folder of trusted ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from signoff.errors import SignoffError
from signoff.evidence.dossier import Dossier, Person
from signoff.evidence.statements import KeyChange
from signoff.signing import certificates
from signoff.signing.envelopes import BadRecordError
from signoff.verify.register import Register
from signoff.verify.report import Report, Step

FORMER = "former"
REVOKED = "revoked"
TIMESTAMPING = "timestamping"
CHANGE_ID_LENGTH = 32


@dataclass(frozen=True)
class Trust:
    current: dict[str, str]
    """By person: `<id>.pem`."""
    former: set[tuple[str, str]]
    """Person and certificate: `former/<id>.<rotation>.pem`."""
    revoked: dict[str, tuple[str, str]]
    """By certificate, its person and the start of its revocation's id: `revoked/<id>.<revocation>.pem`."""
    authorities: list[str]
    timestamping: list[str]


def read_trust(folder: Path) -> Trust:
    if not folder.is_dir():
        raise SignoffError("there is no such folder", "Name a folder of certificates.", place=str(folder))

    def read(name: str) -> list[tuple[str, str]]:
        return [(path.stem, certificates.read_certificate(path)) for path in sorted((folder / name).glob("[!.]*.pem"))]

    current = dict(read("."))
    return Trust(
        current={name: found for name, found in current.items() if not certificates.is_authority(found)},
        former={(name.rpartition(".")[0], found) for name, found in read(FORMER)},
        revoked={found: (name.rpartition(".")[0], name.rpartition(".")[2]) for name, found in read(REVOKED)},
        authorities=[found for found in current.values() if certificates.is_authority(found)],
        timestamping=[found for _, found in read(TIMESTAMPING)],
    )


def unexplained_changes(register: Register, trust: Trust) -> Iterator[str]:
    """Yield each way in which a project's people/ differs from what its records establish."""
    register = Register(list(register.people))
    for known in filter(None, map(register.latest, dict.fromkeys(person.id for person in register.people))):
        if known.id not in trust.current and known.state == "current" and known.has_signed:
            yield f"people/{known.id}.pem is gone, but no revocation explains that. Restore it."
    for person, certificate in trust.current.items():
        try:
            register.meet(person, certificate)
        except BadRecordError as error:
            yield f"people/{person}.pem {error}. Restore the file as it was."


def check_signers(dossier: Dossier, trust: Trust, report: Report) -> None:
    """Each certificate that signed must be trusted, or be vouched for by a trusted one of the same person."""
    vouched = _vouched(dossier, trust)
    revocations = [filed.id for filed in dossier.statements if isinstance(filed.statement, KeyChange)]
    for person in (person for person in dossier.people if person.has_signed):
        who = f"{person.id}'s certificate {person.fingerprint[:16]}"
        revocation = trust.revoked.get(person.certificate)
        if revocation and revocation[1] not in (name[:CHANGE_ID_LENGTH] for name in revocations):
            remedy = "If the evidence is older, check it inside the project, or with --since on a newer pack."
            report.fail(Step.PEOPLE, f"{who} has been revoked, and the evidence does not show that. {remedy}")
        elif person.certificate not in vouched:
            report.fail(Step.PEOPLE, f"{who} is not among the trusted ones.")
        elif person.state == "current" and (person.id, person.certificate) in trust.former:
            report.note(Step.PEOPLE, f"{who} has been replaced since. Ask for a newer pack, and use --since.")


def note_key_changes(dossier: Dossier, report: Report) -> None:
    for change in dossier.key_changes:
        if change.change != "revocation":
            continue
        if change.by != change.person:
            report.note(Step.PEOPLE, f"{change.by} revoked a key of {change.person}. Ask {change.person} about it.")
        for filed in dossier.statements:
            signed = filed.statement
            if signed.certificate == change.old and signed is not change and filed.id not in change.covers:
                what = f"Entry {filed.position} is signed with {change.person}'s revoked key"
                report.note(Step.PEOPLE, f"{what}, and whoever revoked it had not seen that entry.")


def _vouched(dossier: Dossier, trust: Trust) -> set[str]:
    vouched = {person.certificate for person in dossier.people if _is_trusted_today(person, trust)}
    # Forwards only from a certificate that is good today: a former key may have leaked since.
    for change in dossier.key_changes:
        if change.change == "rotation" and change.old in vouched and change.new:
            vouched.add(change.new)
    vouched |= {
        person.certificate
        for person in dossier.people
        if (person.id, person.certificate) in trust.former
        or trust.revoked.get(person.certificate, ("", ""))[0] == person.id
    }
    # The new key signs a rotation or a recovery, and so owns up to the old one.
    for change in reversed(dossier.key_changes):
        if change.new in vouched:
            vouched.add(change.old)
    return vouched


def _is_trusted_today(person: Person, trust: Trust) -> bool:
    if person.id in trust.current:
        return trust.current[person.id] == person.certificate
    return certificates.names_person(person.certificate, person.id) and any(
        certificates.is_issued_by(person.certificate, authority) for authority in trust.authorities
    )
