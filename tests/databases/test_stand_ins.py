"""Connectors whose systems do not run here, against a stand-in for the driver that gives scripted replies.

This shows that their code runs and that sqlglot takes their SQL for that dialect. It cannot show what a server does.
"""

import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace as Entry
from unittest.mock import MagicMock

import pyarrow as pa
import pytest
import sqlglot

from signoff.errors import SignoffError
from tests.databases.reading import opened, relation, stage, values

AMOUNT = "12345678901234567890.123456789"
NOW = datetime(2026, 1, 2, tzinfo=UTC)


class Driver:
    """A connection and its cursor in one. The first pattern that occurs in a statement gives its rows."""

    def __init__(self, replies, description=(("a",),), **attributes):
        self.replies, self.description, self.sent = replies, description, []
        vars(self).update(attributes)

    def execute(self, sql, **options):
        self.sent.append(sql)
        self.rows = list(next((rows for pattern, rows in self.replies.items() if re.search(pattern, sql)), []))
        return self

    def __iter__(self):
        return iter(self.rows)

    def fetchone(self):
        return self.rows.pop(0) if self.rows else None

    def fetchall(self):
        return self.rows

    def fetchmany_arrow(self, size):
        rows, self.rows = self.rows, []
        return pa.table({"value": [value for (value,) in rows]})

    def _itself(self, *arguments, **options):
        return self

    cursor = close = setautocommit = result = _itself
    query = execute_sql = execute


def sqlserver(library, snapshots=1, policies=()):
    library.connect.return_value = driver = Driver(
        {
            "@@SERVERNAME": [("host", "sales", "dbo", "16.0", snapshots, "0x07D0", "2026-01-02", 1)],
            "security_predicates": policies,
            r"SCHEMA\.TABLES": [("dbo", "t")],
            "PRIMARY KEY": [("amount",)],
            "first_result_set": [("amount", "decimal(38,9)")],
            r"AS \[amount\]": [(Decimal(AMOUNT),)],
        }
    )
    return driver


def oracle(library, policies=()):
    library.connect.return_value = driver = Driver(
        {
            "FROM dual": [("host/sales", "ME", 7)],
            "all_objects": [("ME", "T")],
            "all_policies": policies,
            "all_constraints": [("amount",)],
            'AS "amount"': [(Decimal(AMOUNT),)],
        },
        [Entry(name="amount", type_code=Entry(name="DB_TYPE_NUMBER"), precision=0, scale=-127)],
        version="19.3",
    )
    return driver


def teradata(library):
    library.connect.return_value = driver = Driver(
        {
            "DBCInfoV": [("SALES ", "17.20", "2020-01-01")],
            "TableKind IN": [("sales", "t")],
            "IndicesVX": [(1, "amount"), (4, "other")],
            'AS "amount"': [(Decimal(AMOUNT),)],
        },
        [("amount", Decimal, None, 16, 38, 9, True)],
        columntypename=["DECIMAL"],
    )
    return driver


def databricks(library, policies=()):
    library.sql.connect.return_value = driver = Driver(
        {
            "current_metastore": [("store/main", "sales", "3.5")],
            "ROW_FILTERS": policies,
            "'DELTA'": [(1,)],
            "DESCRIBE HISTORY": [(12, NOW)],
            r"SCHEMA\.TABLES": [("sales", "t")],
            "PRIMARY KEY": [("amount",)],
            "DESCRIBE QUERY": [("amount", "decimal(38,9)", None)],
            "AS `amount`": [(AMOUNT,)],
        }
    )
    return driver


def bigquery(library):
    table = Entry(table_type="TABLE", view_query=None, table_constraints=Entry(primary_key=Entry(columns=["amount"])))
    library.bigquery.Client.return_value = driver = Driver(
        {"CURRENT_TIMESTAMP": [(NOW,)], "AS `amount`": [(Decimal(AMOUNT),)]},
        schema=[Entry(name="amount", field_type="NUMERIC", mode="NULLABLE")],
        list_tables=lambda dataset: [Entry(dataset_id=dataset, table_id="t")],
        get_table=lambda reference: table,
    )
    return driver


def spanner(library):
    driver = Driver(
        {
            "CURRENT_TIMESTAMP": [(NOW,)],
            r"SCHEMA\.TABLES": [("", "t"), ("SPANNER_SYS", "statistics")],
            "PRIMARY KEY": [("amount",)],
            "AS `amount`": [(Decimal(AMOUNT),)],
        },
        fields=[Entry(name="amount", type_=Entry(code=Entry(name="NUMERIC")))],
    )
    library.spanner.Client().instance().database().snapshot().__enter__.return_value = driver
    return driver


@pytest.fixture
def library(monkeypatch):
    library = MagicMock()
    for name in ("mssql_python", "oracledb", "teradatasql", "databricks", "google.cloud", "google.auth.credentials"):
        monkeypatch.setitem(sys.modules, name, library)
    yield library
    for script in (sqlserver, oracle, teradata, databricks, bigquery, spanner):
        sys.modules.pop(f"signoff.sources.databases.{script.__name__}", None)


def url(script):
    return f"{script.__name__}://me:pw@stand-in/sales"


@pytest.mark.parametrize(
    ("script", "held"),
    [
        (sqlserver, "ISOLATION LEVEL SNAPSHOT"),
        (oracle, "SET TRANSACTION READ ONLY"),
        (teradata, "SET TIME ZONE"),
        (databricks, "VERSION AS OF 12"),
        (bigquery, "FOR SYSTEM_TIME AS OF TIMESTAMP '2026-01-02 00:00:00+00:00'"),
        (spanner, "CURRENT_TIMESTAMP"),
    ],
)
def test_a_table_is_described_and_staged(library, script, held, tmp_path):
    driver = script(library)
    with opened(url(script)) as source:
        described = source.describe(relation("t"))
        assert ([name.lower() for name in source.tables()], described.primary_key) == (["t"], ("amount",))
        assert described.origins and described.origins == source.describe(relation("SELECT * FROM t")).origins
        staged = stage(source, "t", tmp_path)
    assert (staged.columns[0].type, values(staged, "amount")) == ("decimal", [AMOUNT])
    assert any(held in sql for sql in driver.sent)

    kinds = sys.modules[type(source).__module__]._KINDS.values()
    for sql in (*driver.sent, *(f"SELECT {kind.sql.replace('{}', 'c')} FROM t" for kind in kinds)):
        if sql.lstrip().startswith("SELECT") and "JSON_SERIALIZE" not in sql:  # sqlglot lacks its RETURNING.
            sqlglot.parse_one(sql, source.dialect)


@pytest.mark.parametrize("script", [sqlserver, oracle, databricks])
def test_a_row_filter_is_an_error(library, script, tmp_path):
    script(library, policies=[("own_rows",)])
    with opened(url(script)) as source, pytest.raises(SignoffError, match="`own_rows` could hide rows"):
        stage(source, "t", tmp_path)


@pytest.mark.parametrize(
    ("script", "version", "clause"),
    [
        (oracle, "7", "AS OF SCN 7"),
        (oracle, "2026-01-02T03:00+01:00", "AS OF TIMESTAMP TIMESTAMP '2026-01-02 02:00:00.000000 +00:00'"),
        (databricks, "3", "VERSION AS OF 3"),
        (sqlserver, "2026-01-02T03:00Z", "FOR SYSTEM_TIME AS OF '2026-01-02T03:00:00.000000'"),
    ],
)
def test_a_version_is_asked_for(library, script, version, clause, tmp_path):
    script(library)
    with opened(url(script)) as source:
        assert stage(source, "t", tmp_path, version=version).sql[0].endswith(clause)


def test_sql_server_takes_locks_only_when_told_to(library):
    driver = sqlserver(library, snapshots=0)
    with pytest.raises(SignoffError, match="does not allow snapshot isolation"):
        opened(url(sqlserver))
    with opened(f"{url(sqlserver)}?locks=true"):
        assert "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE" in driver.sent


def test_a_column_of_an_unknown_type_stops_the_run_unless_it_is_ignored(library, tmp_path):
    sqlserver(library).replies["first_result_set"].append(("shape", "sql_variant"))
    with opened(url(sqlserver)) as source:
        with pytest.raises(SignoffError, match=r"column `shape` \(sql_variant\)"):
            stage(source, "t", tmp_path)
        assert stage(source, "t", tmp_path, skip={"shape"}).rows == 1
