"""The scanner in Arrow gives what the oracle and the engine's SQL give."""

import random
from decimal import Decimal
from itertools import cycle

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from signoff.engine.scan import sieve
from signoff.engine.scan.arrow import batches, parts, scanner, summary
from signoff.engine.scan.arrow import sieve as arrow_sieve
from tests.engine.oracle import assert_agrees, cases, essence
from tests.engine.sides import Sides, without_arrow
from tests.support.depth import examples


def in_small_parts(patch, rows=3, held=0.0):
    for name, value in {"PART_ROWS": rows, "LEAST_SLICE": 0, "HELD_SHARE": held, "SMALL_TABLE": 0}.items():
        patch.setattr(arrow_sieve, name, value)
    patch.setattr(sieve, "SMALL_TABLE", 0)


def both_ways(sides, table=None, *, taken=True):
    answers = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanner, "sift", lambda *a, real=scanner.sift, **k: answers.append(real(*a, **k)) or answers[-1])
        quick = sides.compare(table)
        without_arrow(patch)
        assert essence(quick) == essence(sides.compare(table))
    assert bool(answers[0]) == taken
    return quick


def put(sides, source, target, **options):
    for side, table in (("source", source), ("target", target)):
        (sides.root / side).mkdir(exist_ok=True)
        pq.write_table(pa.table(table), sides.root / side / "orders.parquet", **options)


def test_random_tables_in_parts(tmp_path_factory, monkeypatch):
    divisions, real = [], arrow_sieve.Sieve._division
    monkeypatch.setattr(arrow_sieve.Sieve, "_division", lambda *given: divisions.append(real(*given)) or divisions[-1])

    @settings(max_examples=examples(8), suppress_health_check=list(HealthCheck))
    @given(
        case=cases().filter(lambda case: case.table["key"] and len(case.rows["source"]) > 2),
        held=st.sampled_from([0, 0.5]),
        ordered=st.sampled_from(["source", "target", None]),
    )
    def agrees(case, held, ordered):
        sides = Sides(tmp_path_factory.mktemp("case"))
        if ordered:
            case.rows[ordered] = sorted(case.rows[ordered], key=lambda row: (row[0] is None, row[0]))
        put(sides, case.arrow("source"), case.arrow("target"), row_group_size=2)
        with pytest.MonkeyPatch.context() as patch:
            in_small_parts(patch, rows=2, held=held)
            assert_agrees(sides.attempt(case.table), case)

    agrees()
    assert len(divisions) >= 8


@pytest.mark.parametrize(
    "key", ["i", "i * 1000003", "'k' || i", "DATE '2000-01-01' + i::INT", "(i * 0.5)::DECIMAL(9,1)"]
)
@pytest.mark.parametrize("composite", [False, True])
def test_bad_keys_among_many_parts(sides, monkeypatch, key, composite):
    in_small_parts(monkeypatch, rows=64)
    for side, extra in (("source", "7, 300, NULL"), ("target", "300, 412, 412, 900, NULL")):
        ids = f"SELECT range AS i FROM range(500) WHERE i <> {len(extra)} UNION ALL SELECT unnest([{extra}])"
        rows = f"SELECT {key} AS id, i % 2 = 0 AS even, if(i = 99, '{side}', 'a') AS v FROM ({ids})"
        (sides.root / side).mkdir()
        table = duckdb.sql(f"{rows} ORDER BY {'i' if side == 'source' else 'hash(i)'}").to_arrow_table()
        pq.write_table(table, sides.root / side / "orders.parquet", row_group_size=50)
    counts = both_ways(sides, {"key": ["id", "even"] if composite else ["id"]}).counts
    assert counts == {
        "value_mismatch": 1,
        "missing_target": 1,
        "unexpected_target": 2,
        "duplicate_key": 3,
        "null_key": 2,
    }


def test_a_large_unsigned_key_has_one_part_with_or_without_a_null_beside_it(sides, monkeypatch):
    in_small_parts(monkeypatch, rows=4)
    repeated = 2**63 + 12345
    table = {"id": pa.array([repeated, 1, 2, 3, None, repeated, *range(5, 40)], pa.uint64())}
    put(sides, table, table, row_group_size=4)
    assert both_ways(sides, {"null_keys": "match"}).counts == {"duplicate_key": 1}


@pytest.mark.parametrize("key", [["id"], []])
def test_nan_counts_though_a_files_statistics_leave_it_out(sides, key):
    table = {"id": [1, 2, 3], "rate": [1.0, float("nan"), 1.5]}
    put(sides, table, table)
    rules = {"key": key, "invariants": [{"id": "small", "side": "target", "holds": "rate < 5"}]}
    assert sides.compare(rules, {"summarize": False}).verdict == "fail"
    assert both_ways(sides, rules, taken=bool(key)).columns[1].source_profile.max == "NaN"


def test_nan_is_not_excluded_with_the_range_of_a_files_statistics(sides):
    put(sides, *({"id": [1, 2], "rate": [1e-6, float("nan")], "v": ["a", side]} for side in "st"))
    small = [{"id": side, "side": side, "where": "rate < 5", "reason": "Known"} for side in ("source", "target")]
    assert sides.compare({"exclude": small}).counts == {"value_mismatch": 1}


@pytest.mark.parametrize("coded", [0, 4])
def test_a_wide_tables_columns_line_up_where_one_is_a_dictionary(sides, monkeypatch, coded):
    monkeypatch.setattr(batches, "_STEP_COLUMNS", 2)
    source = {"id": range(11), **{f"c{n}": pa.array([f"{n} {row}" for row in range(11)]) for n in range(5)}}
    source[f"c{coded}"] = source[f"c{coded}"].dictionary_encode()
    put(sides, source, source | {"c2": [f"2 {row % 10}" for row in range(11)]}, row_group_size=3)
    assert [finding.key for finding in both_ways(sides).findings] == [{"id": "10"}]


def test_a_structs_statistics_are_not_taken_for_the_keys(sides, monkeypatch):
    in_small_parts(monkeypatch)
    table = {"a": [{"b": letter} for letter in "abcdef"], "a.b": range(6)}
    put(sides, table, table, row_group_size=3)
    ignore = [{"side": side, "column": "a", "reason": "Known"} for side in ("source", "target")]
    assert both_ways(sides, {"key": ["a.b"], "ignore": ignore}).verdict == "pass"


def test_keys_that_only_look_alike_when_joined_stay_apart(sides):
    sides.load("a text, b text", "'x|', 'y'", "'x', '|y'")
    assert both_ways(sides, {"key": ["a", "b"]}).counts == {"missing_target": 1, "unexpected_target": 1}


@pytest.mark.parametrize("many", [0, 10**9])
def test_values_are_spelt_as_the_engine_spells_them(sides, monkeypatch, many):
    monkeypatch.setattr(summary, "MANY_ROWS", many)
    draw, count = random.Random(1), 4000

    def column(edges, make, kind):
        return pa.array([*edges, None, *(make() for _ in range(count - len(edges) - 1))], kind)

    def decimals(precision, scale):
        def make():
            return Decimal(f"{draw.randint(-9, 9) * draw.randrange(10 ** draw.randrange(precision))}e-{scale}")

        return column([Decimal(0), Decimal(f"{'9' * precision}e-{scale}")], make, pa.decimal128(precision, scale))

    def a_float():
        return round(draw.uniform(-1, 1) * 10 ** draw.randint(-3, 10), draw.randint(0, 30))

    day = 86_400_000_000
    floats = [0.0, -0.0, float("nan"), float("inf"), 1e-4, 1e-7, 1e10, 1e15, 1e23, *(2.0**n for n in range(-20, 60))]
    moments = [-719_162 * day, -719_162 * day - 1, 2_932_897 * day - 1, 2_932_897 * day, 2**63 - 1, -1, 0, 10**7]
    table = {
        "id": range(count),
        "big": column([2**63 - 1, 2**63 - 1, -(2**63)], lambda: draw.randrange(2**62), pa.int64()),
        "unsigned": column([2**64 - 1], lambda: draw.randrange(2**64), pa.uint64()),
        "tiny": column([-128], lambda: draw.randrange(128), pa.int8()),
        "float": column(floats, a_float, pa.float64()),
        "day": column([-719_162, -719_163, 2_932_896, 2**31 - 1], lambda: draw.randint(-700_000, 10**6), pa.date32()),
        "near_day": column([], lambda: draw.randint(-5, 5), pa.date32()),
        "moment": column(moments, lambda: draw.randint(-day, day) * 10 ** draw.randint(0, 5), pa.timestamp("us")),
        "zoned": column(moments, lambda: draw.randint(-(10**16), 10**16), pa.timestamp("us", "UTC")),
        "flag": column([], lambda: draw.random() < 0.5, pa.bool_()),
        "text": column(["", "%00", "\0"], lambda: "".join(draw.choices("a%|é7C😀", k=3)), pa.string()),
        "nothing": pa.nulls(count, pa.float64()),
        **{f"d{p}_{s}": decimals(p, s) for p, s in ((4, 4), (9, 0), (18, 2), (18, 9), (38, 0), (38, 12), (38, 38))},
    }  # fmt: skip
    put(sides, table, table)
    assert both_ways(sides).verdict == "pass"


def test_the_targets_fingerprint_follows_from_a_transformed_source(sides, monkeypatch):
    in_small_parts(monkeypatch)
    same = " | ".join(f"{n},{n}{{0}},{'1e-9' if n == 5 else 1}" for n in range(2, 9))
    columns = "id int, cents int, f double", "id int, amount decimal(9,2), f double"
    sides.load(columns, f"1,5,0 | {same.format('00')}", f"1,6,0 | 9,1,'NaN' | {same.format('')}")
    monkeypatch.setattr(scanner, "summarize", lambda *given: pytest.fail("the target is read again"))
    table = {"columns": {"amount": {"source": "cents", "scale": "0.01"}}}
    assert both_ways(sides, table).counts == {"value_mismatch": 1, "unexpected_target": 1}


def test_every_store_comes_back_unchanged(sides):
    columns = "id int, f double, d date, t timestamptz, n timestamp_ns, b blob, u uuid, j json, x time"
    one = "'NaN','infinity','-infinity','2026-01-01 00:00:00.000000001','\\x00',uuid '{}','1.0','24:00:00'"
    one = one.format("f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
    other = "-0.0,'0044-03-15 (BC)','1500-01-01 10:00:00.5+02',NULL,'',NULL,'[]','10:00'"
    sides.load(columns, f"1,{one} | 2,{one} | 3,{other}", f"1,{one} | 2,{other} | 3,{other}")
    assert both_ways(sides).counts == {"value_mismatch": 1}


@pytest.mark.parametrize("bits", [8, 32, 64])
@pytest.mark.parametrize("way", ["arrow", "sql"])
def test_keys_may_start_at_the_least_integer(sides, monkeypatch, bits, way):
    in_small_parts(monkeypatch)
    if way == "sql":
        without_arrow(monkeypatch)
    table = {"id": pa.array([n - 2 ** (bits - 1) for n in range(9)], f"int{bits}")}
    put(sides, table, table, row_group_size=3)
    assert sides.compare().verdict == "pass"


def test_a_files_statistics_are_not_believed(sides, monkeypatch):
    in_small_parts(monkeypatch, rows=2)
    put(sides, {"id": [1, 2, 3, 1]}, {"id": [1, 2, 3]}, row_group_size=2)
    spans = cycle([(1, 2), (3, 4)])
    monkeypatch.setattr(batches, "_span", lambda chunks: next(spans))
    assert both_ways(sides, taken=False).counts == {"duplicate_key": 1}


def test_a_lost_slice_is_an_error(sides, monkeypatch):
    in_small_parts(monkeypatch)
    monkeypatch.setattr(
        parts.PartitionedRows, "take", lambda *given, real=parts.PartitionedRows.take: real(*given).slice(1)
    )
    assert "do not add up" in sides.load("id int", "1 | 2 | 3 | 4", "1 | 2 | 3 | 5").attempt().error


def test_text_that_is_not_utf8_is_refused_on_both_sides_alike(sides):
    table = {"id": [1], "v": pa.array([b"\xff"]).view(pa.string())}
    put(sides, table, table, write_statistics=False)
    assert sides.attempt(job={"summarize": False}).verdict == "error"


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        (pa.int8(), -128, 127),
        (pa.int64(), -(2**63), 2**63 - 1),
        (pa.int64(), -(2**59), 9),
        (pa.uint64(), 2**63, 2**64 - 1),
    ],
)
def test_each_key_goes_to_its_range(kind, low, high):
    middle = (low + high) // 2
    keys = [high, middle, None, low, middle - 1, high - 1, middle, low + 1]
    order, counts = parts.Ranges("id", [middle, high]).arrange(pa.table({"id": pa.array(keys, kind)}))
    assert sorted(order) == list(range(len(keys)))
    assert [keys[n] for n in order if n != 2] == [low, low + 1, middle - 1, middle, middle, high - 1, high]
    assert counts == [3, 4, 1]
