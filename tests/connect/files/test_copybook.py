"""Records that a COBOL copybook lays out."""

import gzip
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest
from pypdf import PdfReader

import signoff
from signoff.config.copybook import layout_text, record_layout
from signoff.core.decision.reasons import CycleChanged
from signoff.core.errors import SignoffError
from signoff.core.records.base import Scope
from signoff.store.reader import read_evidence
from signoff.workflow.verify_pack import verify_pack
from tests.connect.files.comparing import between, differing, keys, refused
from tests.connect.files.reading import Read, refusal, save

COBOL = Path(__file__).parents[2] / "assets" / "cobol"
SHORT = "01 R. 05 ID PIC 9. 05 AMOUNT PIC S9V99 COMP-3."


def laid_out(copybook, encoding="cp037"):
    return {"copybook": "r.cpy", "encoding": encoding, "layout": layout_text(copybook.encode(), "r.cpy", encoding)}


@pytest.mark.parametrize("name", ["ascii-signs.dat", "ebcdic-signs.dat"])
def test_what_gnucobol_wrote(name):
    read = Read(COBOL / name, **laid_out((COBOL / "policy.cpy").read_text(), "ascii"))
    empty, filled = (dict(zip(read.names, row, strict=True)) for row in read.rows)
    assert filled == {
        "POLICY_ID": "1001", "HOLDER": " Berg", "BRANCH": "N1", "PREMIUM": "-4.50",
        "RESERVE_SUM": "-12345678901234567890123456789.123456789", "SHARE": "0.125", "CLAIMS": "-120",
        "BONUS": "-12.3", "FEE": "-0.05", "REFUND": "7", "THOUSANDS": "-12000", "RATE": "0.0034", "DAYS": "-9999",
        "CENTS": "-1234567.89", "SERIAL": "999999999999999999", "STARTED": "2026", "CODE_OF_1": "a", "PAID_1_1": "11",
        "PAID_1_2": "-12", "CODE_OF_2": "b", "PAID_2_1": "21", "PAID_2_2": "22", "HOME_CITY": "Ulm",
        "OFFICE_CITY": "Hof",
    }  # fmt: skip
    assert {value and Decimal(value) for value in empty.values()} == {None, 0}
    assert [read.types[name] for name in ("HOLDER", "PREMIUM", "THOUSANDS")] == [None, "decimal", "integer"]
    assert read.staged.notes == (
        f"{name[:-4]} is read by a COBOL copybook. Not compared: 4 of each record's 97 bytes (FILLER, or the end of a "
        "longer REDEFINES). Only the first description of redefined bytes is compared, and not STARTED-LONG. In 1 of 2 "
        "records, the unread bytes hold more than blanks or NULs.",
    )


def slowly(stored, usage, digits, signed):
    """One field's whole number, or None, from its hexadecimal digits."""
    text = stored.hex()
    if usage == "COMP":
        return int.from_bytes(stored, signed=signed)
    if usage == "COMP-3":
        body, signs = text[:-1], {"a": 1, "c": 1, "e": 1, "f": 1} | ({"b": -1, "d": -1} if signed else {})
        sign = signs.get(text[-1])
    elif "SEPARATE" in usage:
        mark, rest = (text[:2], text[2:]) if "LEADING" in usage else (text[-2:], text[:-2])
        body, sign = rest[1::2], {"4e": 1, "60": -1}.get(mark) if set(rest[::2]) == {"f"} else None
    else:
        zones, body = list(text[::2]), text[1::2]
        sign = ({"c": 1, "d": -1, "f": 1} if signed else {"f": 1}).get(zones.pop(0 if "LEADING" in usage else -1))
        sign = sign if set(zones) <= {"f"} else None
    return sign * int(body) if sign and body.isdigit() and int(body) < 10**digits else None


def some_bytes(chance, usage, digits):
    body = "".join(chance.choices("0123456789", k=chance.randint(0, digits))).zfill(digits)
    if usage == "COMP":
        size = 2 if digits < 5 else 4 if digits < 10 else 8
        return chance.choice([chance.randbytes(size), bytes(size), b"\x80" + bytes(size - 1), b"\xff" * size])
    if usage == "COMP-3":
        stored = bytearray.fromhex(body.zfill(digits | 1) + chance.choice("abcdef"))
    else:
        stored = bytearray(body.encode("cp037"))
        if "SEPARATE" in usage:
            stored.insert(0 if "LEADING" in usage else digits, chance.choice(b"\x4e\x60"))
        else:
            stored[0 if "LEADING" in usage else -1] &= chance.choice(b"\xcf\xdf\xff")
    if chance.random() < 0.3:
        stored[chance.randrange(len(stored))] = chance.randrange(256)
    return bytes(stored)


def test_numbers_against_a_slow_decoder(tmp_path):
    chance, fields, copybook = random.Random(1), [], ""
    for number in range(120):
        usage = chance.choice(["DISPLAY", "COMP-3", "COMP", "LEADING", "LEADING SEPARATE", "TRAILING SEPARATE"])
        digits = chance.randint(1, 18 if usage == "COMP" else 45)
        signed, scale = "ING" in usage or chance.random() < 0.6, chance.randint(-3, digits + 3)
        picture = "9" * (digits - scale) + "V" + "9" * scale
        if not 0 <= scale <= digits:
            picture = f"9({digits})P({-scale})" if scale < 0 else f"P({scale - digits})9({digits})"
        copybook += f"05 F{number} PIC {'S' * signed}{picture} {usage}.\n"
        fields.append((usage, digits, signed, scale))
    records = [[some_bytes(chance, usage, digits) for usage, digits, *_ in fields] for _ in range(150)]
    file = save(tmp_path, "t.dat", b"".join(map(b"".join, records)))
    rows = Read(file, memory=1, **laid_out(copybook)).rows
    for record, row in zip(records, rows, strict=True):
        for stored, value, (usage, digits, signed, scale) in zip(record, row, fields, strict=True):
            whole = slowly(stored, usage, digits, signed)
            assert value == (f"X'{stored.hex().upper()}'" if whole is None else f"{Decimal(f'{whole}E{-scale}'):f}")


@pytest.mark.parametrize("encoding", ["cp037", "cp1047", "cp273", "cp1252", "utf-8", "shift_jis"])
def test_text_in_each_kind_of_encoding(tmp_path, encoding):
    values = ["[§]", " a\0", "", "NA"]
    data = b"".join(each.encode(encoding).ljust(5, " ".encode(encoding)) for each in values)
    read = Read(save(tmp_path, "T.G0001V00.gz", gzip.compress(data)), null="NA", **laid_out("1 V PIC X(5).", encoding))
    assert read.rows == [("[§]",), (" a\0",), (None,), (None,)]


def test_a_misfit_equals_only_the_same_bytes(tmp_path):
    options = {"source_copybook": save(tmp_path, "r.cpy", SHORT), "source_encoding": "cp037"}
    data = bytes.fromhex("f1150c f24040 f34040 f40000 f51a0c f6000d")
    rows = "1,1.5 | 2,NULL | 3,4.04 | 4,0 | 5,2 | 6,0"
    assert differing(tmp_path, data, "id int, amount numeric(3,2)", rows, **options) == ["2", "3", "4", "5"]
    other, names = data.replace(b"\xf3\x40\x40", b"\xf3\x40\x41"), ("old.dat", "new.dat")
    assert keys(between(tmp_path, data, other, names=names, copybook=tmp_path / "r.cpy", encoding="cp037")) == ["3"]


def test_sql_computes_with_the_numbers(tmp_path):
    file = save(tmp_path, "t.dat", bytes.fromhex("f1150c f2025d f3900c"))
    read = Read(file, query="SELECT sum(amount) AS total FROM t WHERE id < 3", **laid_out(SHORT))
    assert read.rows == [("1.25",)]
    read = Read(file, where=["amount < 0"], **laid_out(SHORT.replace("ID ", "")))
    assert read.rows == [("1.50",), ("9.00",)] and "In 3 of 3 records" in read.staged.notes[0]


@pytest.mark.parametrize("decimal", [None, ","])
def test_an_implied_point_is_no_thousands_separator(tmp_path, decimal):
    copybook = "05 ID PIC 9. 05 RATE PIC 9V999. 05 EDITED PIC X(5)."
    file, settings = save(tmp_path, "t.dat", "112341,234"), laid_out(copybook, "ascii") | {"decimal": decimal}
    assert Read(file, query="SELECT sum(rate) AS total FROM t", **settings).rows == [("1.234",)]
    assert Read(file, query="SELECT rate FROM t", **settings).staged.decimal == "."
    if decimal:
        options = {"source_copybook": save(tmp_path, "r.cpy", copybook), "source_encoding": "ascii", "decimal": ","}
        columns = "id int, rate numeric(9,3), edited numeric(9,3)"
        assert differing(tmp_path, "112341,234212341,234", columns, "1,1.234,1.234 | 2,1234,1.234", **options) == ["2"]


def test_only_a_few_redefinitions_are_named():
    copybook = "05 A PIC X. " + " ".join(f"05 B{number} REDEFINES A PIC 9." for number in range(40))
    (sentence,) = record_layout(laid_out(copybook)["layout"], "r.cpy", "cp037").omissions
    assert sentence.endswith("and not B0, B1, B2, B3, B4 or 35 more.")


KEPT = {
    "numbered": "000100 01  R.\n000200/\n000300     05  ID PIC 9.\n000400     05  AMOUNT PIC S9V99 COMP-3.\n0005\n",
    "tagged": "       01  R.\n*CHG1*     05  ID PIC 9.\nAB12       05  AMOUNT PIC S9V99 COMP-3.\n",
    "identified": "".join(f"       {each:65}{n:08}\n" for n, each in enumerate(SHORT.replace(". ", ".|").split("|"))),
    "beyond_72": f"000100 01 R. 05 ID PIC 9.\n000200 05 AMOUNT {'PIC S9V99':60} COMP-3.",
    "free": f">>SOURCE FORMAT FREE\n01 R.\n    05 ID PIC 9.*> it's\n* old\n\t05 AMOUNT {'PIC S9V99':70} COMP-3.",
    "lower_case": "\ufeff1 r.\r\n 5 id picture is 9.\r\n 5 amount usage is computational-3, pic s9v99.\r\n\x1a",
    "continued": (
        "       01  R.\n           05  ID PIC 9 VALUE ZERO.\n           88  A VALUES ARE 1 THRU 3, X'F1' 'it''s. *>\n"
        "      -    '05 B PIC X.'.\n           EJECT\n           05  AMO\n      * Größe\n      -    UNT PIC S9V99\n"
        "               PACKED-DECIMAL VALUE -1.5.\n"
    ),
}


@pytest.mark.parametrize("form", KEPT)
def test_copybooks_as_people_keep_them(form):
    """Approvals bind this very text."""
    assert laid_out(KEPT[form])["layout"] == "01 R. 05 ID PIC 9. 05 AMOUNT PIC S9V99 COMP-3."


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("05 B PIC X OCCURS 1 TO 5 DEPENDING ON A.", "length varies"),
        ("05 B PIC X OCCURS 5 TIMES DEPENDING A.", "length varies"),
        ("05 B PIC 9(4) COMP SYNC.", "`SYNC` adds bytes"),
        ("05 B COMP-2.", "is a float"),
        ("05 B PIC 9 OCCURS 2 INDEXED BY I COMP-X.", "usage `COMP-X`"),
        ("05 B USAGE POINTER.", "usage `POINTER`"),
        ("COPY OTHER.", "`COPY` cannot be followed"),
        ("66 B RENAMES A.", "level 66"),
        ("05 B PIC ZZ9.99-.", "picture `ZZ9.99-`"),
        ("05 B PIC N(4).", "picture `N(4)`"),
        ("05 B PIC 9V9V9.", "picture"),
        ("05 B PIC 9(9999999).", "picture"),
        ("05 B PIC X EXTERNAL.", "found `EXTERNAL`"),
        ("05 B PIC X 05 C PIC X.", "found `05`"),
        ("88 B VALUE 1 05 C PIC X.", "found `C`"),
        ("05 B PIC X", "the end of the file"),
        ("05 B PIC X VALUE 'A.", "does not end"),
        ("05 B PIC X PIC 9.", "more than one"),
        ("05 :TAG:-B PIC X.", "expected a name"),
        ("05 B.", "neither a picture"),
        ("10 B PIC X.", "which has a picture"),
        ("01 S PIC X.", "second record"),
        ("05 B REDEFINES C PIC X.", "not the item before"),
        ("05 B PIC X COMP-3.", "is text"),
        ("05 B PIC 9 SIGN LEADING.", "has `SIGN`"),
        ("05 B COMP. 10 C PIC 9 COMP-3.", "in a group that is COMP"),
        ("05 B PIC 9(19) COMP.", "more than 18"),
        ("05 B PIC 99 COMP.", "one byte or two"),
        ("05 B PIC 9(4) COMP-5.", "byte order"),
        ("05 B OCCURS 99999. 10 C PIC X OCCURS 99999.", "longer than 1 MiB"),
        ("05 B PIC X OCCURS 99999.", "16,384 fields"),
    ],
)
@pytest.mark.parametrize("margin", ["", "000100 "])
def test_what_is_not_known_is_refused_at_its_line(entry, cause, margin):
    with pytest.raises(SignoffError) as caught:
        laid_out("".join(f"{margin}{line}\n" for line in ("01 REC.", "05 A PIC X.", entry)), "ascii")
    assert (caught.value.place, cause in caught.value.cause, bool(caught.value.remedy)) == ("r.cpy:3", True, True)


def test_copybooks_that_say_nothing_or_two_things():
    assert "no field" in refused(laid_out, "      * Nothing\n")
    assert "names no field" in refused(laid_out, "05 FILLER PIC X.")
    assert "two fields are named `A_1`" in refused(laid_out, "05 A PIC X OCCURS 2. 05 A-1 PIC X.")
    assert "unclear" in refused(laid_out, f"       {'05 A PIC X.':65} 05 B PIC X.")
    assert "not plain text" in refused(layout_text, SHORT.encode("utf-16"), "r.cpy", "cp037")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("f1150c f215", "t.dat, record 2: the last record has 2 of the 3 bytes"),
        ("f1150c15" * 3, "followed by a line end"),
        ("f1150c0d0a" * 3, "followed by a line end"),
        ("f1150c25 f21525", "ends in a line end"),
        ("00070000f1150c" * 3, "starts with a descriptor word"),
        ("000b0000 00070000f1150c", "RDW or BDW"),
    ],
)
def test_files_that_are_not_whole_records(tmp_path, data, cause):
    assert cause in str(refusal(save(tmp_path, "t.dat", bytes.fromhex(data)), **laid_out(SHORT)))


def test_settings_that_do_not_fit(tmp_path):
    file, copybook = save(tmp_path, "t.dat", b"a\xff"), save(tmp_path, "r.cpy", "05 V PIC X.")
    for cause, settings in {
        "needs an `encoding`": {},
        "has no `widths`": {"encoding": "ascii", "widths": [1]},
        "unknown encoding": {"encoding": "ebcdic"},
        "cannot lay out": {"encoding": "utf-16"},
        "record 2, field `V`": {"encoding": "utf-8"},
        "cannot be read": {"encoding": "ascii", "copybook": "absent.cpy"},
    }.items():
        other = save(tmp_path, "other.csv", "v\na\n")
        options = {f"source_{name}": value for name, value in ({"copybook": copybook} | settings).items()}
        assert cause in refused(signoff.diff, file, other, "v", **options)


def test_a_copybook_is_part_of_the_terms(team):
    copybook = save(team.root, "r.cpy", "05 ID PIC 9.\n05 AMOUNT PIC 99.\n05 NOTE PIC X.\n05 FILLER PIC X.\n")
    (team.base / "source" / "orders.csv").unlink()
    save(team.base, "source/orders.dat", "110a 220b 330c!")
    legacy = {"url": "../source", "copybook": "r.cpy", "encoding": "utf-8"}
    # A broken copybook stops only the contracts that read by it.
    connections = {"legacy": legacy, "warehouse": "../target", "other": legacy | {"copybook": "absent.cpy"}}
    save(team.root, "mock.cpy", copybook.read_text() + "05 B REDEFINES FILLER PIC 9.")
    mock = {"connections": {"legacy": legacy | {"copybook": "mock.cpy"}}}
    team.settings(connections=connections, cycles={"mock": mock})
    assert "`absent.cpy` is no file" in team.command("diff", "other", "warehouse", "--table", "orders").err
    team.ready().run(cycle="mock")
    asked = team.command("sign", "sales", "--cycle", "mock", "--as", "finance-owner", typed="n\n").out
    assert re.search("In mock, legacy is read by a COBOL copybook.*and not B", " ".join(asked.split()))
    team.sign()
    signed, pack = team.decision(), team.pack()
    assert "Not compared: 1 of each record's 5 bytes" in " ".join(PdfReader(pack).pages[0].extract_text().split())

    copybook.write_text("*> Saved again\n" + copybook.read_text().lower())
    assert team.decision() == signed
    assert "Not as committed in git: r.cpy" in team.command("run", "sales", "--as", "engineer").out

    copybook.write_text(copybook.read_text().replace("amount", "filler"))
    team.commit()
    assert team.decision() != signed
    assert "lacks the approval" in team.command("run", "sales", "--as", "engineer").out
    asked = " ".join(team.command("approve", "sales", "--as", "finance-owner", typed="n\n").out.split())
    assert "Not compared: 3 of each record's 5 bytes" in asked and "1 rule loosened" in asked
    assert "in its copybook: 05 AMOUNT PIC 99." in asked and "NOTE PIC" not in asked
    # The pack holds the layout that was signed.
    assert team.command("reperform", pack).status == 0

    copybook.unlink()
    assert "`r.cpy` is no file of the project" in team.command("check").err


def test_a_cycles_broken_copybook_stops_only_what_reads_by_it(team):
    copybook = save(team.root, "mock.cpy", sound := "05 ID PIC 9.\n05 AMOUNT PIC 99.\n05 NOTE PIC X.\n")
    save(team.base, "mock/orders.dat", "110a220b330c")
    legacy = {"url": "../mock", "copybook": "mock.cpy", "encoding": "ascii"}
    team.settings(cycles={"mock": {"connections": {"legacy": legacy}}})
    team.ready().run(cycle="mock")
    team.sign(cycle="mock")

    def mock():
        return read_evidence(team.project).decision(Scope(cycle="mock")).standing("sales")

    for damage, cause in ((lambda: copybook.write_text("05 ID COMP-1."), "mock.cpy:1"), (copybook.unlink, "no file")):
        damage()
        assert (team.decision(), team.faults()) == ("ready", "")
        assert [type(reason) for reason in mock().why_not_ready] == [CycleChanged]
        assert cause in team.warnings[-1] and cause in team.command("check").err
        for command in (("run", "sales", "--as", "engineer"), ("run", "sales", "--rehearse"), ("scope",)):
            answer = team.command(*command, "--cycle", "mock")
            assert answer.status == 2 and cause in answer.err, command
    assert len(mock().history.runs) == 1, "a run that cannot read must not start, since it would count as a failure"
    team.run()
    assert team.dossier().runs[-1].official
    report = verify_pack(team.pack(scope=Scope(cycle="mock")), project=team.project)
    assert (report.ok, report.decision.decision) == (True, "not_ready")

    copybook.write_text("*> Restored\n" + sound)
    assert mock().decision == "signed_off"
    team.run(cycle="mock")
    assert team.dossier().runs[-1].start.unofficial == ("Not as committed in git: mock.cpy.",)
