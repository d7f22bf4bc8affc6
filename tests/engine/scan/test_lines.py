"""Comparing CSV files line by line gives what reading all their values gives, or leaves them to that."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.engine.scan import lines
from signoff.engine.scan.arrow import sieve
from tests.engine.oracle import essence
from tests.engine.sides import Sides
from tests.support.depth import examples

USUAL = {
    "integer": ["1", "20", '"20"', "-3", ""],
    "decimal": ["1.5", "1.50", "2", "2.0", "1e-05", ""],
    "date": ["2024-02-29", "2026-01-31", ""],
    "timestamp": ["2026-01-01 10:00:00", "2026-01-01T10:00:00.0", "2026-01-01 10:00:00.123456789"],
    "boolean": ["true", "TRUE", "false"],
    "text": ["ß", "a", '"a"', '"a,""b"', '""', "1.0", "1.00", "2026-01-31", ""],
}
ODD = ["x", "007", "1e5", "2025-02-29", '"1,5"', " 1", '"a\nb"', "NaN", "31/01/2026"]


def both_ways(sides, source, target, key=("id",), first_lines=2):
    """The result, and whether lines were set aside."""
    for side, content in (("source", source), ("target", target)):
        (sides.root / side).mkdir(exist_ok=True)
        (sides.root / side / "orders.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    table, job, answers = {"key": list(key)}, {"summarize": False}, []
    usual = sides.attempt(table, job)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"LEAST_BYTES": 0, "FIRST_LINES": first_lines, "BLOCK_BYTES": 40}.items():
            patch.setattr(lines, name, value)
        for name, value in {"PART_ROWS": 4, "LEAST_SLICE": 0}.items():
            patch.setattr(sieve, name, value)
        patch.setattr(lines, "by_lines", lambda *given, real=lines.by_lines: answers.append(real(*given)) or answers[0])
        quick = sides.attempt(table, job)
    assert essence(quick) == essence(usual)
    assert [(c.type, c.notes) for c in quick.columns] == [(c.type, c.notes) for c in usual.columns]
    return quick, any(answer and answer[1].rows for answer in answers)


@st.composite
def files(draw):
    kinds = draw(st.lists(st.sampled_from(list(USUAL)), min_size=1, max_size=3))
    spell = draw(st.sampled_from(["{}", "k{}", "2026-01-1{}"]))
    first = [spell.format(0), *(USUAL[kind][0] for kind in kinds)]
    source = [[spell.format(n), *(draw(st.sampled_from(USUAL[kind])) for kind in kinds)] for n in range(1, 9)]
    if draw(st.integers(0, 3)) == 0:
        source[-1][-1] = draw(st.sampled_from(ODD))
    target = []
    for row in source:
        fate = draw(st.sampled_from(["same"] * 5 + ["changed", "changed", "lost", "twice", "quoted"]))
        changed = [*row[:-1], draw(st.sampled_from(USUAL[kinds[-1]]))]
        others = {"changed": [changed], "lost": [], "twice": [row, changed], "quoted": [row, [f'"{row[0]}"', *row[1:]]]}
        target += others.get(fate, [row])
    header = ["id", *(f"c{n}" for n in range(len(kinds)))]
    ends, last = st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\n"])
    sides = source, draw(st.permutations(target))
    return [draw(ends).join(map(",".join, [header, first, *rows])) + draw(last) for rows in sides]


@settings(max_examples=examples(12))
@given(texts=files())
def test_random_files(tmp_path_factory, texts):
    both_ways(Sides(tmp_path_factory.mktemp("case")), *texts)


def test_only_the_lines_that_differ_are_read(sides):
    rows = [f'"a;{n}";{n}.5;{n % 2}' for n in range(30)]
    source, target = ("\r\n".join(["\ufeffname;amount;part", *each]) for each in (rows, rows[::-1]))
    result, by_lines = both_ways(sides, source, target.replace("17.5", "17.50").replace("8.5", "8.6"), ("part", "name"))
    assert by_lines
    assert (result.counts, result.source_rows, result.rows_compared) == ({"value_mismatch": 3}, 30, 30)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (b"9,n/a", "fail"),  # It makes the column text.
        (b"9,1,1", "error"),
        (b"9,\xff", "error"),
        (b"08,1", "fail"),
        (b",1", "fail"),
    ],
)
def test_a_line_of_another_form_counts_even_where_both_sides_have_it(sides, line, verdict):
    source, target = (b"id,v\n1,1.5\n2,2\n3,%b\n8,1\n%b\n" % (value, line) for value in (b"3.0", b"3.00"))
    result, by_lines = both_ways(sides, source, target + b"7,7\n" * line.startswith(b"08"))
    assert (result.verdict, by_lines) == (verdict, False)


def test_a_differing_line_is_not_taken_for_a_footer(sides):
    source, target = (f"id,v\n1,a\n2,b\n4,{count} rows selected\n5,a\n" for count in (234, 235))
    assert both_ways(sides, source, target, first_lines=1)[0].counts == {"value_mismatch": 1}


def test_dates_in_another_spelling_are_not_taken_for_text(sides):
    source, target = (f"id,v\n1,31/01/2026\n2,30/01/2026\n3,{day}/01/2026\n4,soon\n" for day in ("5", "05"))
    result, by_lines = both_ways(sides, source, target)
    assert (result.verdict, by_lines) == ("fail", False)


@pytest.mark.parametrize(("value", "verdict"), [("\\N", "error"), ('"\\N"', "pass")])
def test_a_null_marker_in_a_line_that_both_files_share(sides, value, verdict):
    text = "id,v\n" + "".join(f"{n},{value if n == 20 else 'a'}\n" for n in range(30))
    assert both_ways(sides, text, text)[0].verdict == verdict


@pytest.mark.parametrize(
    "line", [b"a,8\r\r", b'"a,8', b"a,8,", b"a", b"", b"\xff,8", b"a,\xff", b"a,0x8", b"\\N,8", b'a,"']
)
@pytest.mark.parametrize("key_first", [False, True])
def test_a_line_of_another_form_in_the_target_alone(sides, line, key_first):
    rows = [b"v,id", *(b"a,%d" % n for n in range(1, 12))]
    source, target = rows, [*rows[:8], line, *rows[9:]]
    if key_first:
        source, target = ([re.sub(b"^(.*?),([^\r]*)", rb"\2,\1", row) for row in side] for side in (source, target))
    assert not both_ways(sides, *(b"\n".join(side) + b"\n" for side in (source, target)))[1]


@pytest.mark.parametrize(("stray", "counts"), [(None, {}), (22, {}), (3, {"duplicate_key": 1})])
def test_a_file_that_only_seems_sorted(sides, monkeypatch, stray, counts):
    divisions, real = [], sieve.Sieve._division
    monkeypatch.setattr(sieve.Sieve, "_division", lambda *given: divisions.append(real(*given)) or divisions[-1])
    ids = [n for n in range(22) if n != 13 or not stray]
    ids[13:13] = [stray] if stray else []
    source, target = ("id,v\n" + "".join(f"{100 + n},a\n" for n in each) for each in (ids, sorted(set(ids))[::-1]))
    result, by_lines = both_ways(sides, source, target)
    assert (result.counts, by_lines) == (counts, True)
    assert [ordered for ordered, _ in divisions[:2]] == (["source", None] if stray else ["source"])
