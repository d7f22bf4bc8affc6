"""DuckDB files. While one is open for reading, no other process can write to it."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from signoff.contract.connection import Connection
from signoff.evidence.reading import Identity
from signoff.sources import duck
from signoff.sources.databases.database import Database
from signoff.sources.databases.fields import Field, from_arrow
from signoff.sources.databases.scope import Scope, TableName
from signoff.sources.databases.session import Batches, Row, Session
from signoff.sources.databases.types import AS_TEXT, Kind, decimal_kind, integer_kind, moment_kind

_MEMORY = 2**29
_KINDS = {
    "TINYINT": integer_kind(3),
    "UTINYINT": integer_kind(3),
    "SMALLINT": integer_kind(5),
    "USMALLINT": integer_kind(5),
    "INTEGER": integer_kind(10),
    "UINTEGER": integer_kind(10),
    "BIGINT": integer_kind(19),
    "UBIGINT": Kind("integer", AS_TEXT, precision=20),
    "HUGEINT": Kind("integer", AS_TEXT, precision=39),
    "UHUGEINT": Kind("integer", AS_TEXT, precision=39),
    "BIGNUM": Kind("integer", AS_TEXT),
    "FLOAT": Kind("float", arrow=pa.float32(), precision=32),
    "DOUBLE": Kind("float", arrow=pa.float64(), precision=64),
    "BOOLEAN": Kind("boolean", arrow=pa.bool_()),
    "BLOB": Kind("binary", arrow=pa.binary()),
    "DATE": moment_kind("date"),
    "TIME": Kind("time", AS_TEXT, precision=6),
    "TIME_NS": Kind("time", AS_TEXT, precision=9),
    "TIMESTAMP": moment_kind("timestamp", 6),
    "TIMESTAMP_S": Kind("timestamp", AS_TEXT, precision=0),
    "TIMESTAMP_MS": Kind("timestamp", AS_TEXT, precision=3),
    "TIMESTAMP_NS": Kind("timestamp", AS_TEXT, precision=9),
    "TIMESTAMP WITH TIME ZONE": moment_kind("timestamptz", 6),
    "TIMESTAMPTZ_NS": Kind("timestamptz", AS_TEXT, precision=9),
    "UUID": Kind("uuid", AS_TEXT),
    "JSON": Kind("json", AS_TEXT),
    **dict.fromkeys(("VARCHAR", "ENUM", "BIT", "INTERVAL", "TIME WITH TIME ZONE", '"NULL"'), Kind("text", AS_TEXT)),
}


class _Session(Session):
    def rows(self, sql: str) -> list[Row]:
        return list(self.driver.execute(sql).fetchall())

    def batches(self, sql: str, fields: Sequence[Field], size: int) -> Batches:
        for batch in self.driver.sql(sql).to_arrow_reader(8192):
            yield from_arrow(batch, fields)

    def cancel(self) -> None:
        self.driver.interrupt()


class DuckDBFile(Database):
    dialect = "duckdb"
    rejoins = True

    def __init__(self, name: str, connection: Connection, path: Path) -> None:
        self._path = path.resolve()
        self._spill = tempfile.TemporaryDirectory(prefix="signoff-")
        logs = [Path(f"{self._path}.wal{suffix}") for suffix in ("", ".checkpoint", ".recovery")]
        self._db = duck.connect(Path(self._spill.name), _MEMORY, [self._path, *logs])
        # Views name their tables by the file's stem, as DuckDB does when it opens the file itself.
        stem = self._path.name.split(".")[0]
        self._alias = f"{stem}_db" if stem.lower() in ("", "main", "temp", "system", "memory") else stem
        super().__init__(name, connection)

    @property
    def identity(self) -> Identity:
        return Identity(system="duckdb", location=str(self._path), version=duckdb.__version__)

    def close(self) -> None:
        super().close()
        self._db.close()
        self._spill.cleanup()

    def _connect(self) -> Session:
        cursor, alias = self._db.cursor(), self.quote(self._alias)
        cursor.execute(f"ATTACH IF NOT EXISTS {duck.literal(self._path)} AS {alias} (TYPE duckdb, READ_ONLY)")
        cursor.execute(f"USE {alias}; SET enable_progress_bar = false; BEGIN TRANSACTION READ ONLY")
        return _Session(cursor)

    def _list_tables(self) -> Iterable[tuple[TableName, bool]]:
        sql = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = current_database()"
        return [(table, table[0] == "main") for table in self.query(sql)]

    def _view_sql(self, table: TableName) -> str | None:
        rows = self.query(f"SELECT sql FROM duckdb_views() WHERE {self._is(table, 'view_name')}")
        return rows[0][0] if rows else None

    def _primary_key(self, table: TableName) -> Iterable[str]:
        rows = self.query(
            "SELECT unnest(constraint_column_names) FROM duckdb_constraints() "
            f"WHERE constraint_type = 'PRIMARY KEY' AND {self._is(table, 'table_name')}"
        )
        return [name for (name,) in rows]

    def _is(self, table: TableName, name_column: str) -> str:
        schema, name = map(self.literal, table)
        return f"database_name = current_database() AND schema_name = {schema} AND {name_column} = {name}"

    def _origins(self, scope: Scope) -> Iterable[str]:
        file = self._path.stat()
        return [f"duckdb:{file.st_dev}:{file.st_ino}:{'.'.join(table)}" for table in self._tables_behind(scope)]

    def _fields(self, scope: Scope) -> Iterable[Field]:
        return [
            self.field(name, declared, _kind(declared), nullable == "YES" if scope.table else None)
            for name, declared, nullable, *_ in self.query(f"DESCRIBE {scope.select(['*'])}")
        ]

    def _explain(self, error: Exception) -> tuple[str, bool]:
        about_names = duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException
        return str(error).split("\n\nLINE ")[0], isinstance(error, about_names | duckdb.PermissionException)


def _kind(declared: str) -> Kind | None:
    if declared.endswith("]") or declared.startswith(("STRUCT", "MAP", "UNION", "TUPLE")):
        return Kind("json", "CAST(to_json({}) AS VARCHAR)")
    if digits := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", declared):
        return decimal_kind(int(digits[1]), int(digits[2]))
    return _KINDS.get(re.split(r"\(| COLLATE", declared)[0])
