"""Databricks SQL. A Delta table is read at the version that it has when a run first names it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from databricks import sql as databricks

from signoff.sources.databases.fields import Field, from_arrow
from signoff.sources.databases.kinds import BINARY, BOOLEAN, FLOAT32, FLOAT64, Kind, integer_kind, split_declared
from signoff.sources.databases.scope import Scope, TableName
from signoff.sources.databases.session import Batches, Session
from signoff.sources.databases.warehouse import ALONE, Warehouse

_STRING = "CAST({} AS STRING)"
# By default `to_json` drops a struct's NULL fields and a timestamp's microseconds.
_JSON = Kind(
    "json",
    "to_json({}, map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS'))",
)
_KINDS = {
    "tinyint": integer_kind(3),
    "smallint": integer_kind(5),
    "int": integer_kind(10),
    "bigint": integer_kind(19),
    "float": FLOAT32,
    "double": FLOAT64,
    "boolean": BOOLEAN,
    "binary": BINARY,
    "date": Kind("date", _STRING),
    "timestamp": Kind("timestamptz", f"{_STRING} || '+00:00'", precision=6),
    "timestamp_ntz": Kind("timestamp", _STRING, precision=6),
    "char": Kind("text", "rtrim({})"),
    **dict.fromkeys(("string", "varchar", "interval", "void"), Kind("text", _STRING)),
    **dict.fromkeys(("array", "map", "struct", "variant"), _JSON),
}


class _Session(Session):
    def batches(self, sql: str, fields: Sequence[Field], size: int) -> Batches:
        with self.executed(sql) as cursor:
            while table := cursor.fetchmany_arrow(20_000):
                for batch in table.to_batches():
                    yield from_arrow(batch, fields)


class Databricks(Warehouse):
    dialect = "databricks"
    rejoins = True
    forbidden = r"read_.*|cloud_files.*|http_request|remote_query|ai_.*|(try_)?(secret|reflect)|java_method"
    as_of = "VERSION AS OF {}", "TIMESTAMP AS OF '{}'"
    options = ("http_path",)

    def _connect(self) -> Session:
        address = self._address
        catalog, schema = address.segments(2)
        driver = databricks.connect(
            server_hostname=address.host, http_path=address.options.get("http_path"), access_token=address.password,
            catalog=catalog, schema=schema, session_configuration={"timezone": "UTC"}, enable_telemetry=False,
            _disable_pandas=True,
        )  # fmt: skip
        session = _Session(driver)
        # Several workspaces can share one metastore, and so one table.
        state = "SELECT current_metastore() || '/' || current_catalog(), current_schema(), version()"
        [(self._server, self._schema, version)] = session.rows(state)
        self._identify("databricks", version)
        return session

    def _table_sql(self, table: TableName, version: str | None) -> str:
        sql = super()._table_sql(table, version)
        delta = "DATA_SOURCE_FORMAT = 'DELTA' AND TABLE_TYPE IN ('MANAGED', 'EXTERNAL')"
        if not version and self.query(f"SELECT 1 FROM INFORMATION_SCHEMA.TABLES WHERE {delta} AND {self._is(table)}"):
            return f"{sql} VERSION AS OF {self.query(f'DESCRIBE HISTORY {sql} LIMIT 1')[0][0]}"
        return sql

    def position(self, scope: Scope) -> str | None:
        filters = "SELECT FILTER_NAME FROM INFORMATION_SCHEMA.ROW_FILTERS WHERE true"
        self._refuse_hidden_rows(scope, filters, "TABLE_SCHEMA", "TABLE_NAME")
        pinned = re.search(r" VERSION AS OF (\d+)$", scope.from_sql)
        return f"version {pinned[1]}" if pinned else scope.version or ALONE

    def _header(self, session: Session, sql: str) -> Iterable[Any]:
        return session.rows(f"DESCRIBE QUERY {sql}")

    def _column(self, described: Any) -> tuple[str, str, Kind | None]:
        name, precision, scale = split_declared(described[1])
        kind = Kind("decimal", _STRING, precision=precision, scale=scale) if name == "decimal" else _KINDS.get(name)
        return described[0], described[1], kind
