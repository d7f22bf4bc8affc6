"""Oracle Database. It stores the empty string as NULL, and so that is what arrives."""

from collections.abc import Iterable
from typing import Any

import oracledb

from signoff.sources.databases.kinds import BINARY, BOOLEAN, FLOAT32, FLOAT64, Kind
from signoff.sources.databases.scope import Scope, TableName
from signoff.sources.databases.session import Session
from signoff.sources.databases.warehouse import Warehouse

# The driver would cut nanoseconds, and drop a named zone. `S` keeps the sign of a year before Christ.
_SECONDS = "SYYYY-MM-DD HH24:MI:SS"
_ZONED = Kind("timestamptz", f"""LTRIM(TO_CHAR(SYS_EXTRACT_UTC({{}}), '{_SECONDS}.FF9"+00:00"'))""", precision=9)
_KINDS = {
    "BINARY_FLOAT": FLOAT32,
    "BINARY_DOUBLE": FLOAT64,
    "BOOLEAN": BOOLEAN,
    "DATE": Kind("timestamp", f"LTRIM(TO_CHAR({{}}, '{_SECONDS}'))", precision=0),
    "TIMESTAMP_TZ": _ZONED,
    "TIMESTAMP_LTZ": _ZONED,
    "JSON": Kind("json", "JSON_SERIALIZE({} RETURNING CLOB)"),
    **dict.fromkeys(("INTERVAL_DS", "INTERVAL_YM"), Kind("text", "TO_CHAR({})")),
    **dict.fromkeys(("CLOB", "NCLOB", "LONG", "ROWID", "UROWID", "XMLTYPE"), Kind("text")),
    **dict.fromkeys(("RAW", "LONG_RAW", "BLOB"), BINARY),
}
_STATE = """
SELECT SYS_CONTEXT('USERENV', 'SERVER_HOST') || '/' || SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME') || '/' ||
    SYS_CONTEXT('USERENV', 'DB_NAME'), SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'), TIMESTAMP_TO_SCN(SYSTIMESTAMP)
FROM dual
"""
_TABLES = """
SELECT owner, object_name FROM all_objects
WHERE object_type IN ('TABLE', 'VIEW') AND oracle_maintained = 'N' AND secondary = 'N' AND generated = 'N'
"""
_POLICIES = """
SELECT policy_name FROM all_policies WHERE enable = 'YES' AND sel = 'YES'
    AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege = 'EXEMPT ACCESS POLICY')
"""


class _Session(Session):
    def execute_on(self, cursor: Any, sql: str) -> None:
        cursor.arraysize = 1000
        # Without `fetch_decimals`, a NUMBER with a fraction would arrive as a float.
        cursor.execute(sql, fetch_decimals=True, fetch_lobs=False)

    def cancel(self) -> None:
        self.driver.cancel()


class Oracle(Warehouse):
    dialect = "oracle"
    forbidden = r"utl_(?!raw|i18n|match).*|dbms_(?!lob|crypto).*|(http|db|xdb)uritype|bfilename|external"
    as_of = "AS OF SCN {}", "AS OF TIMESTAMP TIMESTAMP '{} +00:00'"
    options = ("protocol", "sid", "config_dir", "wallet_location", "wallet_password")

    def _connect(self) -> Session:
        address = self._address
        driver = oracledb.connect(
            user=address.user, password=address.password, host=address.host, port=address.port or 1521,
            service_name=address.path or None, **address.options,
        )  # fmt: skip
        session = _Session(driver)
        session.rows("ALTER SESSION SET TIME_ZONE = '+00:00' NLS_CALENDAR = 'GREGORIAN' NLS_NUMERIC_CHARACTERS = '.,'")
        session.rows("SET TRANSACTION READ ONLY")
        [(self._server, self._schema, scn)] = session.rows(_STATE)
        # The exact SCN needs a grant that readers seldom have; this one is within three seconds.
        self._identify("oracle", driver.version, f"about SCN {scn}")
        return session

    def _list_tables(self) -> Iterable[tuple[TableName, bool]]:
        return self._listed(_TABLES)

    def _primary_key(self, table: TableName) -> Iterable[str]:
        return self._texts(
            "SELECT column_name FROM all_constraints JOIN all_cons_columns USING (owner, constraint_name, table_name) "
            f"WHERE constraint_type = 'P' AND {self._is(table, 'owner')} ORDER BY position"
        )

    def _view_sql(self, table: TableName) -> str | None:
        return "".join(self._texts(f"SELECT text FROM all_views WHERE {self._is(table, 'owner', 'view_name')}"))

    def position(self, scope: Scope) -> str | None:
        self._refuse_hidden_rows(scope, _POLICIES, "object_owner", "object_name")
        return scope.version

    def _column(self, described: Any) -> tuple[str, str, Kind | None]:
        name = described.type_code.name.removeprefix("DB_TYPE_")
        kind = _KINDS.get(name)
        if name == "NUMBER":
            # A scale of -127 marks a decimal floating point.
            digits = (described.precision, described.scale) if described.precision and described.scale != -127 else None
            precision, scale = digits or (None, None)
            kind = Kind("integer" if scale == 0 else "decimal", precision=precision, scale=scale)
        elif name in ("CHAR", "NCHAR", "VARCHAR", "NVARCHAR"):
            # A CHAR of blanks alone is the empty string, which here is NULL.
            kind = Kind("text", "{}" if "VAR" in name else "RTRIM({}, ' ')", length=described.display_size)
        elif name == "TIMESTAMP":
            kind = Kind("timestamp", f"LTRIM(TO_CHAR({{}}, '{_SECONDS}.FF9'))", precision=described.scale)
        return described.name, name, kind
