"""A user's project: where its files are, what they say, and which of them stay private."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from signoff.config.loading import parse
from signoff.config.settings import Settings
from signoff.core.contract.model import Contract, foreign_references, parent_of, splits
from signoff.core.contract.yaml_text import MOST_BYTES, read_yaml
from signoff.core.errors import SignoffError, suggest
from signoff.core.records.terms import Terms
from signoff.files import replacing, write_file
from signoff.git import Git
from signoff.project.mapping_files import with_mapping_rows
from signoff.project.pin_files import with_pins

SETTINGS = "signoff.yaml"
CONTRACTS = "contracts"
PEOPLE = "people"
APPROVALS = "approvals"
CHECKPOINTS = "checkpoints"
REPORTS = "reports"
PRIVATE = ".signoff"
LEDGER_COPY = f"{PRIVATE}/ledger.db"
FINDINGS = f"{PRIVATE}/findings"

_SUFFIXES = (".yaml", ".yml")
_MOST_NAMED_BYTES = 20 * 2**20
_ABSENT = "is no file of the project"

# The files and folders that a workflow has changed, for `--commit`.
Written = list[Path]
# Each file's name, with its bytes, or why they cannot be read.
_NamedFiles = tuple[tuple[str, bytes | str], ...]


@dataclass(frozen=True)
class ContractFile:
    """A contract and the settings around it, with the very bytes from which they were read."""

    path: Path
    name: str
    """Its path from the project's root, if it is in there."""
    content: bytes
    settings_content: bytes
    named_files: _NamedFiles = ()
    """Those that are part of the contract."""
    copybooks: _NamedFiles = ()
    """Those of the settings."""

    @cached_property
    def contract(self) -> Contract:
        written = _written(self.content, self.name)
        if not written.files:
            return written
        return with_pins(with_mapping_rows(written, self.named_contents), self.named_contents)

    @property
    def named_contents(self) -> dict[str, bytes]:
        return _contents(self.named_files, self.name)

    def copybook_contents(self, cycle: str | None) -> dict[str, bytes]:
        """Those in its terms, and those by which it reads in that cycle."""
        own = self.settings.copybooks_of(self.contract.connections, [cycle] if cycle else [])
        return _contents(tuple(each for each in self.copybooks if each[0] in own), SETTINGS)

    @property
    def settings(self) -> Settings:
        return _settings(self.settings_content, self.copybooks)

    @cached_property
    def terms(self) -> Terms:
        return self.settings.terms_of(self.contract)

    def seems_to_be(self, contract: str) -> bool:
        """For a file that may be invalid: whether it states that id or, stating none, is named after it."""
        try:
            document = read_yaml(self.content, self.name).value
        except SignoffError:
            stated = re.search(rb"""(?m)^["']?id["']?: *["']?([^\s"']+)""", self.content)
            document = {"id": stated[1].decode(errors="replace")} if stated else {}
        stated_id = document.get("id") if isinstance(document, dict) else None
        return contract == (stated_id or self.path.stem)

    @property
    def belongs(self) -> bool:
        """Whether it is one of the project's, and not just a file that a command was pointed at."""
        return self.name.startswith(f"{CONTRACTS}/") and _is_contract(Path(self.name))


@dataclass(frozen=True)
class Project:
    root: Path
    audit_caches: Path | None = None
    """A folder of the user's own, where `status` remembers how far a long ledger has been verified."""
    git_environment: Mapping[str, str] = field(default_factory=dict)
    warn: Callable[[str], None] = lambda text: None
    """Called with each warning."""
    subjects: frozenset[str] | None = None
    """The ids of the contracts that a command is about. Any other that is invalid is then passed over."""

    _warned: set[str] = field(default_factory=set, compare=False, repr=False)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warn(text)

    @cached_property
    def git(self) -> Git:
        return Git(self.root, self.git_environment)

    @property
    def settings(self) -> Settings:
        return _settings(*self._settings_files())

    def _settings_files(self) -> tuple[bytes, _NamedFiles]:
        content, names = _read(self.root / SETTINGS), []
        # Invalid settings are refused only where they are used.
        with suppress(SignoffError):
            settings = _written_settings(content)
            names = settings.copybooks_of(settings.connections, settings.cycles)
        return content, tuple((name, _read_named(self.root, name)) for name in names)

    def certificate(self, person: str) -> Path:
        return self.root / PEOPLE / f"{person}.pem"

    def findings(self, run: str) -> Path:
        return self.root / FINDINGS / f"{run}.parquet"

    def named_file(self, name: str) -> bytes | None:
        """The content of a file that a contract could name. None if there is none yet."""
        if isinstance(content := _read_named(self.root, name), bytes):
            return content
        if content != _ABSENT or (self.root / name).exists():
            raise SignoffError(f"`{name}` {content}", "Move it out of the way.")
        return None

    def private(self, name: str) -> Path:
        """A folder for row values. It ignores itself, whatever becomes of the project's .gitignore."""
        if not (ignore := self.root / PRIVATE / ".gitignore").exists():
            write_file(ignore, b"*\n")
        (folder := self.root / PRIVATE / name).mkdir(parents=True, exist_ok=True)
        return folder

    def about(self, *names: str) -> "Project":
        """For a command that names contracts, by id or path. Without any it is about all, and all must be valid."""
        return replace(self, subjects=frozenset(map(self.contract_id, names))) if names else self

    def contracts(self, *names: str) -> list[ContractFile]:
        """The contracts with those ids or at those paths. Without any, all."""
        files = [self._file(self.root / name) for name in names if is_path(name)]
        if not files or len(files) < len(names):
            known = self.about(*names)._all()
            if unknown := next((name for name in names if name not in known and not is_path(name)), None):
                raise SignoffError(f"there is no contract `{unknown}` in {CONTRACTS}/", suggest(unknown, known))
            files += [known[name] for name in names or known if name in known]
        return list({file.path: file for file in files}.values())

    def contract_id(self, name: str) -> str:
        """From an id or a path. An id needs no file, since a contract outlives its own."""
        return self.contracts(name)[0].contract.id if is_path(name) else name

    def referred(self, file: ContractFile) -> list[ContractFile]:
        """The other contracts to whose tables a contract's invariants refer."""
        ids = possibly_referred(file.contract)
        files = {each.contract.id: each for each in replace(self, subjects=ids).contracts()} if ids else {}
        try:
            names = referred_ids(file.contract, {name: each.contract for name, each in files.items()})
        except SignoffError as error:
            raise SignoffError(error.cause, error.remedy, place=f"{file.name}: {error.place}") from None
        return [files[name] for name in names]

    def _all(self) -> dict[str, ContractFile]:
        files: dict[str, ContractFile] = {}
        for path in sorted((self.root / CONTRACTS).rglob("*")):
            if not _is_contract(path):
                continue
            file = self._file(path)
            try:
                if other := files.get(file.contract.id):
                    cause = f"the id `{file.contract.id}` is also that of {other.name}"
                    raise SignoffError(cause, "Give each contract its own.", place=file.name)
                if self.subjects is not None and file.contract.id not in self.subjects:
                    # Raises if it names a connection that is not there, so that it is passed over too.
                    _ = file.terms
                files[file.contract.id] = file
            except SignoffError:
                if self.subjects is None or any(map(file.seems_to_be, self.subjects)):
                    raise
                self.warn_once(f"{file.name} is invalid, and is passed over. `signoff check` says why.")
        return files

    def _file(self, path: Path) -> ContractFile:
        name = path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)
        if ".." in path.parts:
            return self._file(path.parent.resolve() / path.name)
        content = _read(path)
        named: tuple[str, ...] = ()
        # An invalid contract is refused only where it is used.
        with suppress(SignoffError):
            named = _written(content, name).files
        files = tuple((each, _read_named(self.root, each)) for each in named)
        settings, copybooks = self._settings_files()
        return _contract_file(path, name, content, settings, files, copybooks)


def possibly_referred(contract: Contract) -> frozenset[str]:
    """An id may hold a dot, so `a.b.c` may name a table of contract `a` or of `a.b`."""
    return frozenset(owner for _, reference in foreign_references(contract) for owner, _ in splits(reference.table))


def referred_ids(contract: Contract, known: Mapping[str, Contract]) -> list[str]:
    parents = (parent_of(invariant, reference, known) for invariant, reference in foreign_references(contract))
    return list(dict.fromkeys(owner.id for owner, _ in parents))


def signoff_home() -> Path:
    if home := os.environ.get("SIGNOFF_HOME"):
        return Path(home).expanduser().absolute()
    from platformdirs import user_config_path

    return user_config_path("signoff")


def find_root(start: Path) -> Path | None:
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / SETTINGS).is_file()), None)


def find_project(start: Path, warn: Callable[[str], None] = lambda text: None) -> Project:
    if not (root := find_root(start)):
        cause = f"there is no {SETTINGS} here or in a folder above"
        raise SignoffError(cause, "Go to a project, or start one with `signoff init`.", place=str(start))
    return Project(root, signoff_home() / "verified", warn=warn)


def is_path(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or Path(name).name != name


def _is_contract(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MOST_BYTES) + 1)
    except OSError as error:
        raise SignoffError(f"cannot be read: {error.strerror}", "Check the path.", place=str(path)) from None


def _read_named(root: Path, name: str) -> bytes | str:
    path = root.resolve() / name
    if Path(name).is_absolute() or ".." in Path(name).parts:
        return "is not a path within the project, so git does not hold its content"
    try:
        if path.resolve() != path:
            return "is reached through a link, so git does not hold its content"
        if not path.is_file():
            return _ABSENT
        if path.stat().st_size > _MOST_NAMED_BYTES:
            return f"is larger than {_MOST_NAMED_BYTES // 2**20} MiB"
        return path.read_bytes()
    except (OSError, RuntimeError) as error:
        return f"cannot be read: {error}"


def _contents(files: _NamedFiles, named_by: str) -> dict[str, bytes]:
    return {name: _content(name, content, named_by) for name, content in files}


def _content(name: str, content: bytes | str, named_by: str) -> bytes:
    if isinstance(content, str):
        remedy = "Restore it, or correct its path from the project's root. Commit it with the contract."
        raise SignoffError(f"`{name}` {content}", remedy, place=named_by)
    return content


# Files are read on every call, but parsed only when their bytes are new.
_contract_file = lru_cache(maxsize=2048)(ContractFile)


@lru_cache(maxsize=2048)
def _written(content: bytes, name: str) -> Contract:
    return parse(Contract, content, name)


@lru_cache(maxsize=8)
def _written_settings(content: bytes) -> Settings:
    return parse(Settings, content, SETTINGS)


@lru_cache(maxsize=8)
def _settings(content: bytes, copybooks: _NamedFiles) -> Settings:
    found = dict(copybooks)
    return _written_settings(content).with_copybooks(lambda name: _content(name, found[name], SETTINGS))


@contextmanager
def writing_privately(path: Path) -> Iterator[Path]:
    """Like `replacing`, for a file with row values: neither other users nor a commit get it."""
    if not keep_out_of_git(path):
        cause = "git tracks this file, so its row values would be committed"
        raise SignoffError(cause, "Choose another name, or use `git rm --cached`.", place=str(path))
    with replacing(path, 0o600) as draft:
        yield draft


def keep_out_of_git(path: Path) -> bool:
    """Let this clone ignore a file that lies in a project. False if git tracks it already."""
    place = path.parent.resolve() / path.name
    if not (root := find_root(place.parent)):
        return True
    git, name = Git(root, {}), place.relative_to(root).as_posix()
    if not (excludes := git.excludes()):
        return True
    if git.tracks(name):
        return False
    # A pattern cannot hold a line break, but `?` matches one.
    pattern = re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", git.prefix + name))
    line = os.fsencode(f"/{pattern}")
    if not excludes.exists() or line not in excludes.read_bytes().splitlines():
        excludes.parent.mkdir(exist_ok=True)
        with excludes.open("ab") as file:
            file.write(b"\n" + line + b"\n")
    return True
