"""Google BigQuery. Time travel to one instant stands in for a transaction."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from signoff.errors import SignoffError
from signoff.sources.databases.kinds import BINARY, BOOLEAN, FLOAT64, Kind, integer_kind
from signoff.sources.databases.scope import Scope, TableName
from signoff.sources.databases.session import Session, Stream
from signoff.sources.databases.warehouse import ALONE, Warehouse
from signoff.sources.versions import read_moment

# Parsed by the driver, a JSON number would pass through a float.
_JSON = Kind("json", "IF({} IS NULL, NULL, TO_JSON_STRING({}))")
_KINDS = {
    "INTEGER": integer_kind(19),
    "FLOAT": FLOAT64,
    "NUMERIC": Kind("decimal", precision=38, scale=9),
    "BIGNUMERIC": Kind("decimal", precision=76, scale=38),
    "BOOLEAN": BOOLEAN,
    "STRING": Kind("text"),
    "BYTES": BINARY,
    "DATE": Kind("date"),
    "TIME": Kind("time", precision=6),
    "DATETIME": Kind("timestamp", precision=6),
    "TIMESTAMP": Kind("timestamptz", "CAST({} AS STRING)", precision=6),
    "INTERVAL": Kind("text", "CAST({} AS STRING)"),
    "GEOGRAPHY": Kind("text"),
    "JSON": _JSON,
    "RECORD": _JSON,
}


class _Session(Session):
    def header(self, sql: str) -> list[Any]:
        return list(self._result(sql).schema)

    def stream(self, sql: str) -> Stream:
        for row in self._result(sql):
            yield tuple(row)

    def _result(self, sql: str) -> Any:
        self.running = self.driver.query(sql)
        return self.running.result(page_size=20_000)


class BigQuery(Warehouse):
    dialect = "bigquery"
    rejoins = True
    forbidden = "external_query|ml|ai|obj"
    options = ("location", "credentials_file", "endpoint")
    _instant: str | None = None

    def _connect(self) -> Session:
        address, options = self._address, self._address.options
        self._server, self._schema = address.host, address.path.rstrip("/")
        if not self._schema:
            raise SignoffError("the URL names no dataset", "Write it as `bigquery://project/dataset`.")
        defaults = bigquery.QueryJobConfig(default_dataset=f"{self._server}.{self._schema}")
        given = {"project": self._server, "location": options.get("location"), "default_query_job_config": defaults}
        if endpoint := options.get("endpoint"):
            given["client_options"] = {"api_endpoint": endpoint}
        if file := options.get("credentials_file"):
            client = bigquery.Client.from_service_account_json(file, **given)
        else:
            # A token is never sent in the clear, and an emulator needs none.
            anonymous = AnonymousCredentials() if (endpoint or "").startswith("http://") else None
            client = bigquery.Client(credentials=anonymous, **given)
        session = _Session(client)
        if self._instant is None:
            self._instant = session.rows("SELECT CURRENT_TIMESTAMP()")[0][0].isoformat(" ")
            self._details = cache(self._fetch_details)
            self._identify("bigquery", position=self._instant)
        return session

    def _fetch_details(self, table: TableName) -> Any:
        with self.session() as session:
            return session.driver.get_table(bigquery.DatasetReference(self._server, table[0]).table(table[1]))

    def _list_tables(self) -> Iterable[tuple[TableName, bool]]:
        with self.session() as session:
            return [((each.dataset_id, each.table_id), True) for each in session.driver.list_tables(self._schema)]

    def _table_sql(self, table: TableName, version: str | None) -> str:
        sql = super()._table_sql(table, None)
        if not version and self._details(table).table_type != "TABLE":
            return sql
        instant = read_moment(version).isoformat(" ") if version else self._instant
        return f"{sql} FOR SYSTEM_TIME AS OF TIMESTAMP '{instant}'"

    def position(self, scope: Scope) -> str | None:
        return scope.version or (None if scope.table and self._details(scope.table).table_type == "TABLE" else ALONE)

    def _primary_key(self, table: TableName) -> Iterable[str]:
        constraints = self._details(table).table_constraints
        return list(constraints.primary_key.columns) if constraints and constraints.primary_key else []

    def _view_sql(self, table: TableName) -> str | None:
        return str(self._details(table).view_query or "")

    def _header(self, session: Session, sql: str) -> Iterable[Any]:
        return session.header(f"{sql} LIMIT 0")  # BigQuery bills nothing for this.

    def _column(self, described: Any) -> tuple[str, str, Kind | None]:
        if described.mode == "REPEATED":
            return described.name, f"ARRAY<{described.field_type}>", _JSON
        return described.name, described.field_type, _KINDS.get(described.field_type)
