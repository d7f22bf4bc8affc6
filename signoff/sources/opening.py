"""Choose the connector for a connection, by its URL's scheme or by what its file holds."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from signoff.contract.connection import Connection
from signoff.contract.settings import expand
from signoff.errors import SignoffError, suggest
from signoff.sources.databases.address import Address, read_address
from signoff.sources.source import Source


@dataclass(frozen=True)
class _Connector:
    schemes: tuple[str, ...]
    home: str
    """Its module under `signoff.sources`, and its class. Each loads its driver, so none is imported before its use."""
    extra: str | None = None


_CONNECTORS = (
    _Connector(("postgresql", "postgres"), "databases.postgres:Postgres", "postgres"),
    _Connector(("mysql", "mariadb"), "databases.mysql:MySQL", "mysql"),
)
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")


def open_source(name: str, connection: Connection, root: Path) -> Source:
    try:
        address = read_address(connection.url)
        if address is None:
            return _open_path(name, connection, root / Path(expand(connection.url)).expanduser())
        return _open_address(name, connection, address, root)
    except SignoffError as error:
        error.place = error.place or f"connection `{name}`"
        raise


def _open_address(name: str, connection: Connection, address: Address, root: Path) -> Source:
    scheme = address.scheme.split("+")[0]  # SQLAlchemy's URLs name a driver after the plus.
    if scheme in ("sqlite", "duckdb") and not address.host:
        return _open_path(name, connection, root / address.path)
    by_scheme = {each: connector for connector in _CONNECTORS for each in connector.schemes}
    if scheme not in by_scheme:
        raise SignoffError(f"there is no connector for `{scheme}://`", suggest(scheme, by_scheme))
    return _load(by_scheme[scheme], name, connection, address)


def _open_path(name: str, connection: Connection, path: Path) -> Source:
    head = _head(path)
    if head.startswith(b"SQLite format 3\0"):
        from signoff.sources.databases.sqlite import SQLite

        return SQLite(name, connection, path)
    if head[8:12] == b"DUCK" and b"\0" in head:
        from signoff.sources.databases.duckdb_file import DuckDBFile

        return DuckDBFile(name, connection, path)
    if path.suffix.lower() in _DATABASE_SUFFIXES and path.is_file():
        raise SignoffError(f"{path} is neither a SQLite nor a DuckDB database", "Is it empty, or encrypted?")
    from signoff.sources.local.source import LocalFiles

    return LocalFiles(name, connection, path)


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        file = path.stat()
        return _first_bytes(path.resolve(), (file.st_ino, file.st_ctime_ns, file.st_size))
    except OSError as error:
        raise SignoffError(f"cannot read {path}: {error.strerror}") from None


@cache
def _first_bytes(path: Path, state: tuple[int, int, int]) -> bytes:
    """Remembered, since closing a file drops the locks that this process holds on it for another connection."""
    with path.open("rb") as file:
        return file.read(16)


def _load(connector: _Connector, name: str, connection: Connection, place: Address | Path) -> Source:
    module, _, class_name = connector.home.partition(":")
    try:
        kind = getattr(import_module(f"signoff.sources.{module}"), class_name)
    except ImportError as error:
        raise SignoffError(
            f"its driver is not installed ({error})",
            f'Install the extra `{connector.extra}`: in signoff\'s folder, run `pip install ".[{connector.extra}]"`.',
        ) from None
    source: Source = kind(name, connection, place)
    return source
