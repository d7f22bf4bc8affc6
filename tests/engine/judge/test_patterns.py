import pytest
import yaml

from signoff.core.errors import SignoffError
from signoff.core.results.reveal import revealed
from signoff.draft.proposal import TableProposal
from signoff.draft.text import _questions
from signoff.engine.judge.patterns import _plain_causes
from signoff.engine.shape.types.agreement import TypeMismatch
from signoff.sql.duck import literal
from signoff.sql.values import Typed
from tests.engine.sides import contract_with, write


def load(sides, kind, rows):
    source, target = (" | ".join(f"{n},{row[side]}" for n, row in enumerate(rows)) for side in (0, 1))
    return sides.load(f"id int, v {kind}", source, target)


@pytest.mark.parametrize(
    ("kind", "rows", "pattern", "amount", "rule"),
    [
        ("text", [("'Oslo'", "'OSLO'")], "case", None, ["casefold"]),
        ("text", [("'Oslo '", "'Oslo'")], "blanks", None, ["trim_end"]),
        ("text", [("NULL", "''")], "null_against_empty", None, ["empty_as_null"]),
        ("text", [("'e' || chr(769)", "'é'")], "unicode_form", None, ["nfc"]),
        ("text", [("'Copenhagen'", "'Copenh'")], "truncated", None, None),
        ("blob", [("'abcd'", "'ab'")], "truncated", None, None),
        ("blob", [("''", "NULL")], "null_against_empty", None, ["empty_as_null"]),
        ("text", [("'a' || chr(0) || 'b'", "'a b'"), ("'c' || chr(26)", "'c'")], "control_characters", None, None),
        ("text", [("'4000123412341234'", "'4000123412341230'")], "significant_digits", None, None),
        ("bigint", [(f"400012341234123{n}", "4000120000000000") for n in (4, 5)], "significant_digits", None, None),
        (
            "bigint",
            [("4000123412341230", "4000123412341234"), ("-123457000000", "-123456789012")],
            "significant_digits",
            None,
            None,
        ),
        ("int", [("1000000", "1000010"), ("1000001", "1000011")], "offset", "10", None),
        ("text", [("'Malmö'", "'MalmÃ¶'"), ("'Köln'", "'K?ln'")], "encoding", None, None),
        ("text", [("'P'", "'paid'")] * 3, "pair", None, None),
        ("text", [(f"'{letter}'", "'-'") for letter in "abcde"], "constant", None, None),
        ("int", [("1", "11"), ("5", "15"), ("7", "17")], "offset", "10", None),
        ("decimal(9,2)", [("199", "1.99"), ("250", "2.5")], "factor", "0.01", None),
        ("double", [("1.2345", "1.23"), ("2.499", "2.5")], "rounding", None, [{"round": 2}]),
        (
            "timestamp",
            [(f"'2026-01-0{d} 10:00'", f"'2026-01-0{d} 04:30'") for d in (1, 2)],
            "time_shift",
            "-5 hours 30 minutes",
            None,
        ),
        (
            "timestamp",
            [("'2026-01-01 10:00:00.5'", "'2026-01-01 10:00'")],
            "time_precision",
            None,
            [{"truncate": "second"}],
        ),
    ],
)
def test_a_cause_is_named_and_its_rule_would_absorb_it(sides, kind, rows, pattern, amount, rule):
    result = load(sides, kind, rows).compare()
    assert [(found.kind, found.rows, found.amount) for found in result.patterns] == [(pattern, len(rows), amount)]
    assert result.counts == {"value_mismatch": len(rows)}
    if rule:
        assert yaml.safe_load(result.patterns[0].rule) == {"normalize": rule}
        assert sides.compare({"columns": {"v": {"normalize": rule}}}).verdict == "pass"


CENTS = [("199", "1.99"), ("250", "2.5")]


@pytest.mark.parametrize("kind", ["decimal(18,8)", "double"])
@pytest.mark.parametrize(
    ("rows", "column", "advised"),
    [
        ([*CENTS, ("0", "0"), ("NULL", "NULL"), ("7", "8")], {}, True),
        ([("1", "-1"), ("2", "-2")], {}, True),
        ([*CENTS, ("7", "7")], {}, False),
        (CENTS, {"expression": "v"}, False),
        ([("108", "109.08"), ("216", "218.16")], {}, False),
        ([("100", "1.00000001"), ("200", "2.00000001")], {}, False),
    ],
    ids=["cents", "sign", "some rows", "transformed", "rate", "inexact"],
)
def test_scale_is_advised_only_for_a_change_of_unit(sides, kind, rows, column, advised):
    factor, *_ = load(sides, kind, rows).compare({"columns": {"v": column}} if column else {}).patterns
    assert (factor.kind, factor.rows, factor.rule) == ("factor", 2, "scale: ..." if advised else None)


def test_a_number_as_excel_shows_it(sides):
    sides.load("id int, v bigint", "1,4000123412341234 | 2,4000123412345678", "")
    [pattern] = sides.text("target", "id,v\n1,4.00012E+15\n2,4.00012E+15\n").compare().patterns
    assert ("spreadsheet" in pattern.description, pattern.rule) == (True, None)


def test_the_rare_difference_stands_apart(sides):
    result = load(sides, "text", [*((f"'a{n} '", f"'a{n}'") for n in range(30)), ("'Bern'", "'Basel'")]).compare()
    assert [(found.kind, found.rows, found.example.target) for found in result.patterns] == [
        ("blanks", 30, "a0"),
        ("other", 1, "Basel"),
    ]


def test_no_keys_match(sides):
    (pattern,) = sides.load("id text", "'1' | '2'", "'C-1' | 'C-2'").compare().patterns
    assert (pattern.kind, pattern.example.source, pattern.example.target) == ("no_keys_match", "1", "C-1")
    assert pattern.rule is None


@pytest.mark.parametrize(("target", "rule"), [("'a','1' | 'a','2'", "type: integer"), ("'a','3' | 'a','4'", None)])
def test_keys_that_differ_only_in_leading_zeros(sides, target, rule):
    sides.load("kind text, id text", "'a','001' | 'a','002'", target)
    (pattern,) = sides.compare({"key": ["kind", "id"]}).patterns
    assert (pattern.rule, "leading zeros of id" in pattern.description) == (rule, bool(rule))


@pytest.mark.parametrize("tier", ["critical", "supporting"])
def test_no_unrevealed_value_survives_in_what_is_stored(sides, tier):
    columns = "id text, name text, pay int, seen int"
    source = (
        "'secret-1','secret-a',7770001,7770 | 'secret-2','secret-b',7770002,7771 | 'secret-3','secret-c',"
        "7770003,7771 | 'secret-3','x',0,0"
    )
    sides.load(columns, source, "'secret-1','secret-x',15547771,7770 | 'secret-2','secret-y',15547772,7771")
    write(sides.root / "source", "wrong", "v text", "'secret-z'")
    orders = {
        "id": "orders",
        "key": ["id"],
        "tier": tier,
        "watermark": {"column": "seen"},
        "measures": [{"id": "m", "value": "count(*)", "by": ["upper(name) AS shout"]}],
        "invariants": [{"id": "q", "query": "SELECT name AS shown FROM orders"}, {"id": "h", "holds": "pay < 0"}],
    }
    wrong = {
        "id": "wrong",
        "key": [],
        "target": {"query": "SELECT name AS v FROM orders"},
        "columns": {"v": {"expression": "v::INT"}},
    }
    contract = contract_with(tables=[orders, wrong], snapshot={"kind": "watermark", "until": "9000"})
    comparison = sides.run(contract)
    assert [table.verdict for table in comparison.tables] == ["fail", "error"]
    assert "secret" in comparison.model_dump_json()
    stored = (
        revealed(comparison, contract).model_dump_json(exclude={"connections": True, "tables": {0: {"sides"}}}).lower()
    )
    assert [value for value in ("secret", "7770", "7771", "1554") if value in stored] == []


def test_a_folders_label_stays_out_of_the_public_error(sides):
    for label, columns in (("secret-a", "id int"), ("secret-b", "id text")):
        write(sides.root / "source" / "orders" / f"customer={label}", "part", columns, "1")
    write(sides.root / "target", "orders", "id int", "1")
    result = sides.attempt()
    assert ("secret" in result.error, "secret" in result.error_detail) == (False, True)


def test_the_tightest_rule_is_advised_where_rounding_would_hide_more(sides):
    (pattern,) = load(sides, "decimal(9,2)", [("2.99", "3.00")]).compare().patterns
    assert pattern.rule == "tolerance: {absolute: 0.01}"
    assert sides.compare({"columns": {"v": yaml.safe_load(pattern.rule)}}).verdict == "pass"


def test_a_map_in_a_file_is_pointed_to_lookups(sides):
    with pytest.raises(SignoffError, match="use a `lookup`"):
        sides.compare({"columns": {"v": {"map": "codes.xlsx"}}})


def test_the_rule_that_a_draft_gives_a_set_makes_it_equal_to_an_array(sides):
    table = TableProposal("orders", "orders", paired={"v": "v"}, unlike={"v": TypeMismatch("text", "json")}, sets={"v"})
    (advice,) = _questions(table, {"source": [], "target": []})
    sides.load(
        ("id int, v text", "id int, v text[]"),
        "1,'a,b' | 2,'' | 3,NULL | 4,'a'",
        "1,['a','b'] | 2,[] | 3,NULL | 4,['b']",
    )
    assert sides.compare({"columns": yaml.safe_load(advice.removeprefix("#"))}).counts == {"value_mismatch": 1}


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        (Typed("", "text"), ["", " ", "a b", " A  b\t", "a\0b", "ab", "ss", "ß", "K", "\u212a", "é", "e\u0301", "Ã©"]),
        (Typed("", "text"), ["?", "??", "ö", "7", "007", "4000123412341234", "4000120000000000"]),
        (Typed("", "float", "DOUBLE"), ["0.1", "0.10000000149011612", "nan", "1e30", "1.0000000150474662e30", "-0"]),
        (Typed("", "integer", "BIGINT"), ["123456790", "123456792", "-100000000000", "-100000000001"]),
        (Typed("", "decimal", "DECIMAL(38,27)"), ["0.1", "0.100000001490116119384765625", "0.10000000149011612"]),
        (Typed("", "decimal"), ["7", "!007", "!n/a", "0.1", "0.10000000149011612", "100000000000", "100000000000.5"]),
    ],
)
def test_no_hint_hides_its_cause(session, value, texts):
    values = f"(SELECT unnest([{', '.join(map(literal, texts))}, NULL])::{value.store})"
    pairs = f"{values} AS one(s), {values} AS other(t) WHERE s IS DISTINCT FROM t"
    causes = [cause for cause in _plain_causes(value.at("s"), value.at("t")) if cause.hint != cause.test]
    met = session.row(
        f"SELECT {', '.join(f'list(DISTINCT ({c.hint})) FILTER ({c.test})' for c in causes)} FROM {pairs}"
    )
    assert {tuple(hints) for hints in met if hints} == {(True,)}
