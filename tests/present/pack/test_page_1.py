"""Page 1 gives the money, says how the rows were compared, and says no more than the owner saw."""

from dataclasses import replace
from datetime import date

import pytest

from signoff.core.records.base import Scope
from signoff.core.verify.packs import printed_headline
from signoff.present.cautions import contract_cautions
from signoff.present.overview.programme import Programme
from signoff.present.overview.unresolved import unresolved
from signoff.present.pack.front import front
from signoff.present.pack.markup import pack_html
from signoff.present.pack.render import _first_page
from signoff.present.pack.room import ROOMS
from signoff.present.pack.typesetting import typeset
from signoff.present.subject import subjects
from signoff.store.reader import read_evidence
from tests.present.pack.reading import assert_says, content_of, parts_of, words_of
from tests.support.projects import WRONG

BILLED = {"id": "billed", "value": "sum(amount)", "unit": "EUR", "reveal": "total"}
EXCEPTION = {"id": "EX-1", "owner": "finance-owner", "reason": "Known", "expires": date(2999, 1, 1), "table": "orders"}


def ran(team, table=None, **settings):
    team.contract(table, **settings)
    team.approve(contract=settings.get("id", "sales"))
    return team.run(settings.get("id", "sales"))


@pytest.fixture
def lenient(team):
    """A passing run in which each kind of rule hides something."""
    team.load("source", "id,amount,region,memo\n1,7000,N,a\n2,7000,N,b\n3,900000,N,c\n4,9000000,N,d\n")
    team.load("target", "id,amount,region,memo\n1,7500,N,a\n2,6500,N,b\n3,900000,S,x\n")
    team.load("source", "code\na\nb\n", "gift_cards")
    table = {
        "columns": {"amount": {"tolerance": {"absolute": 500}}},
        "ignore": [{"column": "memo", "side": "both", "reason": "Free text"}],
        "exclude": [{"id": "outliers", "side": "source", "where": "id = 4", "reason": "Test data"}],
        "measures": [BILLED | {"controls": [{"side": "source", "title": "Aged debtors", "total": 9914000}]}],
    }
    moved = EXCEPTION | {"kind": "value_mismatch", "columns": ["region"], "keys": [3]}
    ran(team, table, exceptions=[moved])
    return team


def test_it_gives_the_money_and_the_owner_has_seen_its_cautions(lenient):
    lenient.sign()
    first, rest = words_of(content := content_of(lenient))
    assert_says(
        first,
        "billed in orders (EUR) 9,914,000 914,000",
        "Control: Aged debtors 9,914,000 Ties",
        "Excluded -9,000,000 9,000,000",
        "Accepted by exception (rows worth 900,000 EUR differ in region) 0 0",
        "Tolerated 0 1,000",
        "covered differences in region in 1 row: the rows are worth 900,000 EUR (billed)",
        "1 row (“Test data” in orders: billed 9,000,000 EUR gross) and 1 column (memo)",
        "gift_cards",
    )
    assert_says(
        rest,
        "Exclusion outliers left out 1 row billed (EUR) 9,000,000 -9,000,000 9,000,000 orders A tolerance hid",
        "in amount in 2 rows billed (EUR) 1,000 0 500",
        "Source, as extracted 4 9,914,000",
    )
    assert "9,914,000" in rest.partition("Affirmed:")[2].partition("How to verify")[0]
    (standing,) = content.decision.contracts
    seen = contract_cautions(content.dossier, content.decision, standing, content.results[standing.run.id])
    (further,) = (line for line in front(content, subjects(content)).cautions if line not in seen)
    assert further.startswith("In orders: Exception EX-1"), "sign shows that beside the table"


def test_a_crowded_page_stays_one_page_and_keeps_every_topic(lenient, monkeypatch):
    lenient.sign(comment="I have my doubts. " * 200)
    content = content_of(lenient)
    ((run, result),) = content.results.items()
    tables = [result.tables[0].model_copy(update={"id": f"table_{'long_' * 12}{n}"}) for n in range(80)]
    notes = tuple(f"Someone revoked key number {n}. " * 9 for n in range(40))
    results = {run: result.model_copy(update={"tables": (*result.tables, *tables)})}
    content = replace(content, results=results)
    monkeypatch.setattr("signoff.present.words.reasons.Wording.project_notes", lambda *_: notes)
    monkeypatch.setattr("signoff.present.pack.render.ROOMS", (ROOMS[4], ROOMS[-1]))
    page = _first_page(content, subjects(content))
    pages = typeset(pack_html(content, page, [], []))
    assert (page.crowded, pages.pages, printed_headline(pages.document.write_pdf())) == (True, 1, "Signed off")
    first, rest = words_of(content, ROOMS[-1])
    topics = ("gift_cards", "rely on 1 exception", "leave out", "900,000", "80 more totals", "with a comment", "And 34")
    assert_says(first, *topics)
    assert_says(rest, "key number 39", tables[-1].id)


def test_it_says_when_she_signed_without_amounts(team):
    ran(team, {"measures": [{"id": "pay", "value": "sum(amount)"}]})
    team.sign()
    assert_says(words_of(content_of(team))[0], "pay in orders withheld withheld", "without seeing")


@pytest.mark.parametrize(
    ("source", "target", "table", "words"),
    [
        (
            "id,amount\n1,4\n1,6\n2,5\n",
            "id,amount\n1,10\n2,5\n",
            {"summarize": {"amount": "sum"}},
            "3 rows were compared as 2 sums",
        ),
        (
            "id,attr,val\n1,A,x\n1,B,y\n",
            "id,a,b\n1,x,y\n",
            {"pivot": {"label": "attr", "value": "val", "columns": {"A": "a", "B": "b"}}},
            "2 rows were compared as 1 row",
        ),
        (
            "id,p1,p2\n1,4,6\n",
            "id,period,amount\n1,1,4\n1,2,6\n",
            {"key": ["id", "period"], "unpivot": {"label": "period", "values": "amount", "rows": {1: "p1", 2: "p2"}}},
            "1 row was compared as 2 rows",
        ),
        ("id,co\n1,DE\n2,UK\n", "id,co\n1,DE\n", {"slice": {"source": "co = 'DE'"}}, "Coverage Partial: 1 "),
    ],
    ids=["summarize", "pivot", "unpivot", "slice"],
)
def test_reshaped_rows_are_never_called_every_row(team, source, target, table, words):
    team.load("source", source)
    team.load("target", target)
    assert ran(team, table).comparison.verdict == "pass"
    first, _ = words_of(content_of(team))
    assert words in first and "every row" not in first.lower()


def test_it_counts_the_rows_whose_amount_is_unknown(team):
    team.load("source", "id,amount,ccy\n1,10,USD\n2,20,YEN\n3,30,YEN\n")
    team.load("source", "ccy,rate\nUSD,2\n", "rates")
    team.load("target", "id,amount,ccy\n1,20,USD\n")
    rates = {"connection": "legacy", "table": "rates", "from": "ccy", "to": "rate"}
    table = {"columns": {"amount": {"expression": "amount * lookup('fx', ccy)"}}, "measures": [BILLED]}
    ran(team, table, lookups={"fx": rates})
    first, _ = words_of(content_of(team))
    assert_says(first, "in no total: 2 rows for billed in orders", "amount in orders (by a formula)")


def test_a_pack_lists_the_runs_of_every_cycle_and_counts_no_broken_one(team):
    cycles = {"mock-1": {"title": "First mock"}, "mock-2": {"title": "The final load"}}
    team.settings(cycles={name: each | {"connections": {"warehouse": f"../{name}"}} for name, each in cycles.items()})
    team.load("mock-1", WRONG)
    team.load("mock-2", WRONG, "other")
    final = ran(team)
    team.explain((mock := team.run(cycle="mock-1")).id, "The loader rounded")
    team.run(cycle="mock-2")
    for scope, order in ((Scope(), [final.id, mock.id]), (Scope(cycle="mock-1"), [mock.id, final.id])):
        first, main, appendices = parts_of(content_of(team, scope))
        assert ("For First mock. This is not the final load." in first and "mock-1" in first) == bool(scope.cycle)
        assert_says(main, "Final load First mock The final load (trial load mock-2) Sales 0 1 Incomplete")
        assert_says(main, "First mock, ", "The loader rounded")
        runs = appendices.partition("Every comparison")[2]
        assert sorted(order, key=runs.index) == order


def test_it_claims_no_exact_amount_from_figures_that_are_rehearsed_or_out_of_date(team):
    table = {"measures": [BILLED], "reveal": ["amount"]}
    team.load("target", WRONG)
    team.contract(table)
    team.run()
    assert_says(words_of(content_of(team))[0], "The figures for 1 table come from a rehearsal.")
    ran(team, table)
    assert "Unresolved amount: 1.00 EUR, gross." in words_of(content_of(team))[0]
    team.contract(table, title="Stricter")
    first = words_of(content_of(team))[0]
    assert_says(first, "Unresolved amount: at least 1.00 EUR, gross.", "The figures are out of date for 1 table.")
    programme = Programme(read_evidence(team.project))
    assert unresolved(programme, programme.decision.contracts).money.in_words() == "at least 1.00 EUR"
