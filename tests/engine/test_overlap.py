"""Tables do not wait for each other. The timeouts are only reached where they do."""

import sqlite3
import threading
from contextlib import closing

from signoff.config.connection import Connection
from signoff.engine import pipeline
from signoff.engine.job import Job
from signoff.engine.judge import check
from signoff.engine.run import compare
from tests.engine.sides import contract_with

TABLES = [{"id": name, "key": ["id"]} for name in ("first", "last")]


def test_a_small_table_is_compared_while_a_later_one_is_read(tmp_path, monkeypatch):
    for side in ("source", "target"):
        with closing(sqlite3.connect(tmp_path / f"{side}.sqlite")) as db:
            for name, value in (("first", side), ("last", "same")):
                db.executescript(f"CREATE TABLE {name} (id integer, v text); INSERT INTO {name} VALUES (1, '{value}')")
    judged, real = threading.Event(), pipeline.judge
    monkeypatch.setattr(pipeline, "judge", lambda context: (real(context), judged.set())[0])

    def progress(step):
        if step.table == "last" and step.step.startswith("reading the source"):
            assert judged.wait(60)

    connections = {side: Connection(url=f"{side}.sqlite") for side in ("source", "target")}
    (work := tmp_path / "work").mkdir()
    result = compare(Job(contract_with(tables=TABLES), connections, tmp_path, work, progress=progress))
    assert [table.counts for table in result.tables] == [{"value_mismatch": 1}, {}]


def test_two_tables_sort_out_their_differences_at_once(sides, monkeypatch):
    for table in TABLES:
        sides.load("id int, v int", "1, 1", "1, 2", table["id"])
    both, real = threading.Barrier(2, timeout=60), check.find_row_differences
    monkeypatch.setattr("signoff.engine.run.tables_at_once", lambda *given: 2)
    monkeypatch.setattr(check, "find_row_differences", lambda *given: (both.wait(), real(*given))[1])
    assert [table.counts for table in sides.run(contract_with(tables=TABLES)).tables] == [{"value_mismatch": 1}] * 2
