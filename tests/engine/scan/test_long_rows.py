"""Long rows are worked on by bytes, with the same result. benchmarks/run.py measures the memory itself."""

import json
from contextlib import contextmanager
from hashlib import md5

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

from signoff.connect.databases.base.session import _next_rows
from signoff.connect.source import Column, StagedRows
from signoff.core.errors import SignoffError
from signoff.engine import budget
from signoff.engine.findings import file as findings_file
from signoff.engine.findings import finding_set as found
from signoff.engine.judge import patterns
from signoff.engine.scan import local, long_rows
from signoff.engine.scan.long_rows import first_rows, sort_key
from signoff.engine.shape import shaping
from signoff.engine.shape.row_sizes import limit_for_files
from signoff.sql.session import Session, open_engine
from signoff.sql.spilled_table import ByteLimits
from tests.engine.oracle import assert_agrees, cases, essence
from tests.engine.sides import Sides, exception, without_arrow
from tests.support.depth import examples

MEMORY = 2**29
LIMITS = ByteLimits(batch=20_000, part=200_000)
# Every 100th row is fifty times as long as the others.
ROWS = """(SELECT range AS id, repeat(md5(range::VARCHAR), if(range % 100 = 0, 200, 4)) AS body FROM range(3000))"""


@pytest.fixture
def plain(tmp_path):
    with open_engine(tmp_path, MEMORY) as db:
        yield Session(db, "t", tmp_path)


@pytest.fixture
def limited(plain):
    session = plain.branch("limited", plain.folder)
    session.limit_bytes(LIMITS)
    return session


@contextmanager
def as_long_rows(limits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shaping, "limit_for_files", lambda session, *_: session.limit_bytes(limits))
        patch.setattr(local, "byte_limits", lambda *_: limits)
        yield patch


def load(sides, source, target, **options):
    for side, bodies in (("source", source), ("target", target)):
        (sides.root / side).mkdir()
        table = pa.table({"id": range(len(bodies)), "body": bodies})
        pq.write_table(table, sides.root / side / "orders.parquet", **options)


def texts(rows, width, end=""):
    return [md5(b"%d" % n).hexdigest() * (width // 32) + end for n in range(rows)]


def group_sizes(path):
    with pq.ParquetFile(path) as file:
        return [file.read_row_group(number).nbytes for number in range(file.num_row_groups)]


@settings(max_examples=examples(4))
@given(case=cases())
@pytest.mark.parametrize("arrow", [True, False])
def test_random_tables_give_the_same_result_and_findings_file(tmp_path_factory, arrow, case):
    sides = Sides(tmp_path_factory.mktemp("case"))
    case.write(sides.root)
    files = sides.root / "usual.parquet", sides.root / "limited.parquet"
    usual = sides.attempt(case.table, {"findings": files[0]})
    with as_long_rows(ByteLimits(batch=1, part=1500)) as patch:
        if not arrow:
            without_arrow(patch)
        result = sides.attempt(case.table, {"findings": files[1]})
    assert_agrees(result, case)
    assert essence(result) == essence(usual)
    assert pq.read_table(files[1]).to_pylist() == pq.read_table(files[0]).to_pylist()


def test_repeated_keys_keep_their_amounts_and_contents(sides):
    sides.load("id int, amount int", "1,10 | 2,20 | 3,5 | NULL,1", "1,10 | 1,7 | 2,21 | 4,9")
    table = {"measures": [{"id": "revenue", "value": "sum(amount)"}]}
    known = [exception("duplicate_key", max_rows=5, max_effect={"revenue": 100})]
    files = sides.root / "usual.parquet", sides.root / "limited.parquet"
    usual = sides.compare(table, {"findings": files[0]}, exceptions=known)
    with as_long_rows(ByteLimits(batch=1, part=200)):
        assert essence(sides.compare(table, {"findings": files[1]}, exceptions=known)) == essence(usual)
    assert usual.excepted == {"EX": 1}
    assert pq.read_table(files[1]).to_pylist() == pq.read_table(files[0]).to_pylist()


@pytest.mark.parametrize(
    ("bodies", "options", "long"),
    [
        (texts(50, 100_000), {"use_dictionary": False}, True),
        ([text.encode() for text in texts(50, 100_000)], {}, True),
        (["x" * 10_000] * 500, {}, True),
        (["x" * 10_000] * 500 + texts(5000, 32), {}, True),
        (["x" * 10_000] * 500, {"use_dictionary": False, "column_encoding": {"body": "DELTA_BYTE_ARRAY"}}, True),
        (["x" * 10_000, *texts(5000, 32)], {}, False),
        (texts(50_000, 64), {}, False),
    ],
    ids=["plain", "blobs", "dictionary", "dictionary of mixed lengths", "prefixes", "one long value", "many short"],
)
def test_long_rows_are_noticed_however_small_their_file(plain, bodies, options, long):
    path = plain.folder / "rows.parquet"
    pq.write_table(pa.table({"body": bodies}), path, compression="zstd", **options)
    limit_for_files(plain, [StagedRows((path,), (Column("body", "text", "text"),), len(bodies))], MEMORY)
    assert bool(plain.limits) == long


@pytest.mark.parametrize("key", [["id"], []])
def test_a_few_long_rows_that_differ_among_many_short_ones_are_noticed(sides, monkeypatch, key):
    short, limits = texts(30_000, 32), []
    load(sides, short + texts(20, 100_000), short + texts(20, 100_000, "x"), use_dictionary=False)
    monkeypatch.setattr(shaping, "limit_for_files", lambda *_: None)
    real = Session.limit_bytes
    monkeypatch.setattr(Session, "limit_bytes", lambda session, given: limits.append(given) or real(session, given))
    result = sides.compare({"key": key}, {"memory": MEMORY})
    assert result.counts == ({"value_mismatch": 20} if key else {"missing_target": 20, "unexpected_target": 20})
    assert limits


def test_threads_share_the_memory_for_batches():
    few, many = (budget.byte_limits(2**31, threads) for threads in (2, 16))
    assert 2 * few.batch == 16 * many.batch <= 2**31 // 100
    assert few.part == many.part <= 2**31 // 10


def test_a_table_lies_in_small_row_groups_and_can_be_changed(limited):
    table = limited.table("rows", f"FROM {ROWS}")
    limited.define(f"ALTER TABLE {table} ADD COLUMN mark VARCHAR")
    limited.define(f"UPDATE {table} SET mark = 'late' WHERE id >= 2990")
    assert limited.row(f"SELECT count(*), count(mark), sum(id) FROM {table}") == (3000, 10, sum(range(3000)))
    files = list(limited.folder.rglob("*.parquet"))
    assert len(files) > 1
    assert max(size for file in files for size in group_sizes(file)) <= 2 * LIMITS.group(3)
    limited.release()
    assert not list(limited.folder.rglob("*.parquet"))


def test_a_number_that_parquet_would_round_stays_exact(limited):
    table = limited.table("sums", f"SELECT *, {2**100 + 1}::HUGEINT AS summed FROM {ROWS}")
    assert limited.run(f"SELECT DISTINCT summed FROM {table}") == [(2**100 + 1,)]


def test_each_row_is_in_its_part_once(limited):
    parts = long_rows.in_parts(limited, f"FROM {ROWS}", "id % 3 * 2", 5)
    ids = [[id for (id,) in limited.run(f"SELECT id FROM {part} ORDER BY id")] for part in parts]
    assert ids == [list(range(0, 3000, 3)), [], list(range(1, 3000, 3)), [], list(range(2, 3000, 3))]


@pytest.mark.parametrize("order", ["-id", "body", "repeat('x', 1000) || id", "id % 2"])
def test_rows_are_sorted_a_batch_at_a_time(limited, order):
    query = f"SELECT {sort_key([order])} AS sort_key, * FROM {ROWS}"
    tables = list(long_rows.sorted_rows(limited, query))
    assert max(table.nbytes for table in tables) <= LIMITS.batch
    rows = pa.concat_tables(tables)
    assert rows["sort_key"].to_pylist() == [key for key, *_ in limited.run(f"{query} ORDER BY {order}")]
    assert sorted(rows["id"].to_pylist()) == list(range(3000))


@pytest.mark.parametrize(("count", "most", "taken"), [(50, 10**9, 50), (500, 10_000, 30), (500, 1, 1)])
def test_the_first_rows_end_with_their_number_or_their_bytes(plain, limited, count, most, taken):
    for session in (plain, limited):
        query = first_rows(session, ROWS, ["id"], count, length="strlen(body)", most_bytes=most)
        assert session.run(f"SELECT id FROM ({query}) ORDER BY id") == [(id,) for id in range(taken)]
        assert session.count(f"({first_rows(session, ROWS, ['id % 2'], count)})") == count


def test_samples_and_examples_go_by_bytes_and_counts_stay_whole(sides, monkeypatch):
    load(sides, texts(60, 3200), texts(60, 3200, " "))
    monkeypatch.setattr(found, "SHOWN_BYTES", 20_000)
    monkeypatch.setattr(patterns, "_SAMPLE_BYTES", 50_000)
    monkeypatch.setattr(findings_file, "_BATCH_BYTES", 30_000)
    samples, real = [], patterns.first_rows

    def counted(session, *given, **named):
        samples.append(session.count(f"({(query := real(session, *given, **named))})"))
        return query

    monkeypatch.setattr(patterns, "first_rows", counted)
    path = sides.root / "findings.parquet"
    usual = sides.compare()
    with as_long_rows(LIMITS):
        result = sides.compare(job={"findings": path})
    assert essence(result) == essence(usual)
    assert samples == [8, 8]
    assert [finding.key["id"] for finding in result.findings] == ["0", "1", "2", "3"]
    assert [(pattern.kind, pattern.rows) for pattern in result.patterns] == [("blanks", 60)]
    assert max(group_sizes(path)) <= LIMITS.batch
    lines = list(findings_file.flat_findings(path))
    assert max(batch.nbytes for batch in lines) <= 40_000
    assert [json.loads(key)["id"] for batch in lines for key in batch["key"].to_pylist()] == list(map(str, range(60)))


def test_long_nested_values_are_compared_by_value(sides):
    source = [[{"text": text}] for text in texts(30, 100_000)]
    load(sides, source, [*source[:-1], [{"text": "other"}]])
    result = sides.compare(job={"memory": MEMORY})
    assert (result.counts, result.findings[0].key) == ({"value_mismatch": 1}, {"id": "29"})


def test_a_drivers_batch_ends_early_where_rows_turn_long():
    stream = (("x" * (1 if n < 100 else 10_000),) for n in range(5000))
    assert 100 < len(_next_rows(stream, 4000, 100_000)) <= 132


def test_a_row_group_that_does_not_fit_is_named(tmp_path):
    path = tmp_path / "rows.parquet"
    pq.write_table(pa.table({"body": texts(30, 100_000)}), path)
    with pytest.raises(SignoffError, match="row group of 2 MiB"), budget.blaming_row_groups([path], 2**21):
        raise duckdb.OutOfMemoryException("no room")
    with pytest.raises(duckdb.OutOfMemoryException), budget.blaming_row_groups([path], MEMORY):
        raise duckdb.OutOfMemoryException("no room")
