"""Choose the connector for a connection, by its URL's scheme or by what its file holds."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from signoff.config.connection import Connection
from signoff.config.settings import expand
from signoff.connect.databases.base.address import Address, malformed, read_address
from signoff.connect.drivers import import_driver
from signoff.connect.source import Selection, Source
from signoff.core.errors import SignoffError, suggest


@dataclass(frozen=True)
class Connector:
    schemes: tuple[str, ...]
    implementation: str
    """Its module under `signoff.connect`, and its class. Each loads its driver, so none is imported before its use."""
    extra: str | None = None
    """The package's extra that installs the driver."""

    def load(self) -> Callable[[str, Connection, Address], Source]:
        module, _, name = self.implementation.partition(":")
        return cast(Callable[..., Source], getattr(import_driver(module, self.extra), name))


CONNECTORS = (
    Connector(("postgresql", "postgres"), "databases.postgres.connector:Postgres", "postgres"),
    Connector(("mysql", "mariadb"), "databases.mysql.connector:MySQL", "mysql"),
    Connector(("sqlserver", "mssql"), "databases.sqlserver:SQLServer", "sqlserver"),
    Connector(("oracle",), "databases.oracle:Oracle", "oracle"),
    Connector(("snowflake",), "databases.snowflake:Snowflake", "snowflake"),
    Connector(("bigquery",), "databases.bigquery:BigQuery", "bigquery"),
    Connector(("databricks",), "databases.databricks:Databricks", "databricks"),
    Connector(("teradata",), "databases.teradata:Teradata", "teradata"),
    Connector(("redshift",), "databases.redshift:Redshift", "redshift"),
    Connector(("trino",), "databases.trino.connector:Trino", "trino"),
    Connector(("spanner",), "databases.spanner:Spanner", "spanner"),
    Connector(("odbc",), "databases.odbc.opening:open_odbc", "odbc"),
    Connector(("iceberg",), "lakes.iceberg:IcebergCatalog", "iceberg"),
    Connector(("s3",), "lakes.buckets:S3"),
    Connector(("abfss",), "lakes.buckets:Azure"),
    Connector(("gs",), "lakes.buckets:GCS"),
)
_CREDENTIALS = re.compile(r"(password|pwd)\s*=|:.*@", re.IGNORECASE)
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")


def open_source(name: str, connection: Connection, root: Path, selections: Sequence[Selection] = ()) -> Source:
    """`selections` are what will be compared. Some systems must lock their tables before the snapshot."""
    try:
        connection.check_copybook()
        with ExitStack() as on_failure:
            source = _connect(name, connection, root)
            on_failure.callback(source.close)
            source.take_snapshot(selections)
            on_failure.pop_all()
        return source
    except SignoffError as error:
        error.place = error.place or f"connection `{name}`"
        raise


def _connect(name: str, connection: Connection, root: Path) -> Source:
    if address := read_address(connection.url):
        return _open_address(name, connection, address, root)
    written = expand(connection.url)
    path = root / Path(written).expanduser()
    if _CREDENTIALS.search(written) and not path.exists():
        raise malformed()  # A message about a missing file would repeat the password.
    return _open_path(name, connection, path)


def _open_address(name: str, connection: Connection, address: Address, root: Path) -> Source:
    scheme = address.scheme.split("+")[0]  # SQLAlchemy's URLs name a driver after the plus.
    if scheme in ("sqlite", "duckdb") and not address.host:
        return _open_path(name, connection, root / address.path)
    by_scheme = {each: connector for connector in CONNECTORS for each in connector.schemes}
    if scheme not in by_scheme:
        raise SignoffError(f"there is no connector for `{scheme}://`", suggest(scheme, by_scheme))
    return by_scheme[scheme].load()(name, connection, address)


def _open_path(name: str, connection: Connection, path: Path) -> Source:
    head = _head(path)
    if head.startswith(b"SQLite format 3\0"):
        from signoff.connect.databases.sqlite import SQLite

        return SQLite(name, connection, path)
    if head[8:12] == b"DUCK" and b"\0" in head:
        from signoff.connect.databases.duckdb import DuckDBFile

        return DuckDBFile(name, connection, path)
    if path.suffix.lower() in _DATABASE_SUFFIXES and path.is_file():
        raise SignoffError(f"{path} is neither a SQLite nor a DuckDB database", "Is it empty, or encrypted?")
    from signoff.connect.files.folders import holds_lake_tables

    if holds_lake_tables(path):
        from signoff.connect.lakes.store import Folder

        return Folder(name, connection, path)
    from signoff.connect.files.source import LocalFiles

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
