"""A --trust folder inside a project confirms nothing that the project's own people/ would not."""

import shutil
from pathlib import Path

import pytest

from signoff.core.signatures import certificates
from signoff.project.keyring import new_signer
from signoff.workflow.pack import make_pack
from signoff.workflow.trust_folder import TrustFolder
from signoff.workflow.verify import verify_project
from signoff.workflow.verify_pack import trusted_pack, verify_pack


@pytest.fixture
def places(team, monkeypatch):
    outside = shutil.copytree(team.root / "people", team.base / "outside")
    shutil.copytree(outside, team.root / "deep" / "copy")
    (team.base / "link").symlink_to(team.root / "people")
    (team.base / "whole").symlink_to(team.root)
    (team.root / "way-out").symlink_to(outside)
    (team.base / "in-and-out").symlink_to(team.root / "way-out")
    (team.base / "harmless").symlink_to(outside)
    (team.base / "files").mkdir()
    (team.base / "files" / "engineer.pem").symlink_to(team.root / "people" / "engineer.pem")
    monkeypatch.chdir(team.root)


def test_by_any_spelling_or_link(places):
    inside = ["people", "./contracts/../people/", "deep/copy", "way-out", "../link", "../whole/people", "../in-and-out"]
    for folder in [*inside, "../files", Path("people").absolute()]:
        assert TrustFolder(Path(folder)).read().credit == "listed", folder
    for folder in ("../outside", "../harmless", "people/../../outside"):
        assert TrustFolder(Path(folder)).read().credit == "confirmed", folder


def test_only_what_is_read_of_a_folder_counts(team, places):
    """An auditor may keep a clone beside the certificates."""
    shutil.copytree(team.root, team.base / "outside" / "clone", symlinks=True)
    assert TrustFolder(team.base / "outside").read().credit == "confirmed"
    (team.base / "outside" / "timestamping").symlink_to(team.root / "people")
    assert TrustFolder(team.base / "outside").read().credit == "listed"


def test_the_folder_to_which_people_is_a_link(team, places):
    shutil.rmtree("people")
    Path("people").symlink_to(team.base / "outside")
    assert TrustFolder(team.base / "outside").read().credit == "listed"


def test_it_trusts_only_those_who_are_in_both(signed):
    folder = shutil.copytree(signed.root / "people", signed.root / "certificates")
    pack, stranger = signed.base / "signed.pdf", certificates.pem(new_signer("finance-owner", "Other").certificate)
    report = verify_pack(pack, trust=folder)
    assert report.ok and "which the team can change" in report.trusted
    assert {person.credit for person in verify_project(signed.project, trust=folder).signers} == {"listed"}
    for file in (folder / "finance-owner.pem", signed.root / "people" / "finance-owner.pem"):
        own = file.read_bytes()
        file.write_bytes(stranger)
        assert not verify_pack(pack, trust=folder).ok
        file.write_bytes(own)


def test_a_packer_confirms_no_key_with_it(signed):
    make_pack(signed.project, signed.signers["engineer"], out=signed.base / "pack.pdf", trust=signed.root / "people")
    assert "confirms no key" in signed.warnings[-1]
    assert not trusted_pack(signed.base / "pack.pdf", signed.project).manifest.confirmed
