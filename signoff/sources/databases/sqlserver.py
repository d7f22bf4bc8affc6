"""Microsoft SQL Server and Azure SQL."""

from collections.abc import Iterable
from typing import Any

import mssql_python

from signoff.errors import SignoffError
from signoff.sources.databases.kinds import BINARY, BOOLEAN, FLOAT32, FLOAT64, Kind, integer_kind, split_declared
from signoff.sources.databases.scope import Scope, TableName
from signoff.sources.databases.session import Session
from signoff.sources.databases.warehouse import Warehouse
from signoff.sources.versions import read_moment

# The driver would cut the seventh digit of a time. Style 121 is ISO with a space.
_ISO = "CONVERT(varchar(40), {}, 121)"
_UNICODE = "CAST({} AS nvarchar(max))"
_KINDS = {
    "tinyint": integer_kind(3),
    "smallint": integer_kind(5),
    "int": integer_kind(10),
    "bigint": integer_kind(19),
    "real": FLOAT32,
    "float": FLOAT64,
    "bit": BOOLEAN,
    "money": Kind("decimal", "CAST({} AS decimal(19, 4))", precision=19, scale=4),
    "smallmoney": Kind("decimal", "CAST({} AS decimal(10, 4))", precision=10, scale=4),
    "date": Kind("date", _ISO),
    "smalldatetime": Kind("timestamp", _ISO, precision=0),
    "datetime": Kind("timestamp", _ISO, precision=3),
    "uniqueidentifier": Kind("uuid", "LOWER(CAST({} AS char(36)))"),
    "json": Kind("json", _UNICODE),
    **dict.fromkeys(("text", "ntext", "xml", "sysname", "hierarchyid"), Kind("text", _UNICODE)),
    **dict.fromkeys(("binary", "varbinary", "image", "timestamp", "rowversion"), BINARY),
}
_STATE = """
SELECT @@SERVERNAME, DB_NAME(), SCHEMA_NAME(), CAST(SERVERPROPERTY('ProductVersion') AS varchar(40)),
    snapshot_isolation_state, CONVERT(varchar(18), CAST(@@DBTS AS binary(8)), 1),
    CONVERT(varchar(40), SYSUTCDATETIME(), 121), OBJECT_ID('sys.security_policies')
FROM sys.databases WHERE name = DB_NAME()
"""
_POLICIES = (
    "SELECT p.name FROM sys.security_policies p JOIN sys.security_predicates f ON f.object_id = p.object_id "
    "WHERE p.is_enabled = 1 AND f.predicate_type = 0"
)


class SQLServer(Warehouse):
    dialect = "tsql"
    forbidden = r"open(rowset|query|datasource)|(xp|sp)_.*|fn_(get_audit_file|trace_gettable|xe_file_.*)|dm_os_.*"
    options = (
        "Encrypt",
        "TrustServerCertificate",
        "Authentication",
        "Trusted_Connection",
        "ApplicationIntent",
        "locks",
    )

    def literal(self, text: str) -> str:
        return f"N{super().literal(text)}"

    def _connect(self) -> Session:
        address = self._address
        server = f"{address.host},{address.port}" if address.port else address.host
        given = {"Server": server, "Database": address.path, "UID": address.user, "PWD": address.password}
        keywords = {name: value for name, value in {**given, **address.options}.items() if value and name != "locks"}
        session = Session(mssql_python.connect(autocommit=True, **keywords))
        [(host, database, self._schema, version, snapshots, changes, now, self._has_policies)] = session.rows(_STATE)
        if snapshots != 1 and address.options.get("locks") != "true":
            raise SignoffError(
                "the database does not allow snapshot isolation",
                "Set ALLOW_SNAPSHOT_ISOLATION ON, or add `?locks=true` to the URL to block writers during the run.",
            )
        session.rows(f"SET TRANSACTION ISOLATION LEVEL {'SNAPSHOT' if snapshots == 1 else 'SERIALIZABLE'}")
        session.rows("SET TEXTSIZE -1")
        session.driver.setautocommit(False)
        self._server = f"{host}/{database}"
        self._identify("sqlserver", version, f"rowversion {changes} at {now} UTC")
        return session

    def _table_sql(self, table: TableName, version: str | None) -> str:
        sql = super()._table_sql(table, None)
        return f"{sql} FOR SYSTEM_TIME AS OF '{read_moment(version):%Y-%m-%dT%H:%M:%S.%f}'" if version else sql

    def _view_sql(self, table: TableName) -> str | None:
        # The INFORMATION_SCHEMA cuts a definition at 4,000 characters.
        return "".join(
            self._texts(f"SELECT OBJECT_DEFINITION(OBJECT_ID({self.literal(self._table_sql(table, None))}))")
        )

    def _header(self, session: Session, sql: str) -> Iterable[Any]:
        session.header(f"{sql} WHERE 1 = 0")  # The function below would report a fault as a row.
        described = f"sys.dm_exec_describe_first_result_set({self.literal(sql)}, NULL, 0)"
        return session.rows(f"SELECT name, system_type_name FROM {described} ORDER BY column_ordinal")

    def _column(self, described: Any) -> tuple[str, str, Kind | None]:
        return described[0], described[1] or "user-defined", _kind(described[1] or "")

    def position(self, scope: Scope) -> str | None:
        if self._has_policies:
            table = "OBJECT_SCHEMA_NAME(f.target_object_id)", "OBJECT_NAME(f.target_object_id)"
            self._refuse_hidden_rows(scope, _POLICIES, *table)
        return scope.version


def _kind(declared: str) -> Kind | None:
    name, size, scale = split_declared(declared)
    # The server knows the column's code page; the client might not.
    unicode = f"CAST({{}} AS nvarchar({size}))" if size and size <= 4000 else _UNICODE
    match name:
        case "decimal" | "numeric":
            return Kind("decimal", precision=size, scale=scale)
        case "char" | "nchar":
            return Kind("text", f"RTRIM({unicode})", length=size)
        case "varchar" | "nvarchar":
            return Kind("text", unicode, length=size)
        case "time":
            return Kind("time", _ISO, precision=size)
        case "datetime2":
            return Kind("timestamp", _ISO, precision=size)
        case "datetimeoffset":
            utc = _ISO.format("CAST(SWITCHOFFSET({}, '+00:00') AS datetime2(7))")
            return Kind("timestamptz", f"{utc} + '+00:00'", precision=size)
    return _KINDS.get(name)
