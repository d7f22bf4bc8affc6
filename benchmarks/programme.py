"""Build a programme to try the pages and the pack on: python -m benchmarks.programme FOLDER [TABLES]

Six contracts share 150 tables, in two waves, with money in three currencies. They are loaded three times: as mock-1,
as mock-2, in which the table with most findings cannot be read, and for real. The keys are those of `signoff demo`.
"""

import sys
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import product
from pathlib import Path
from random import Random

import yaml

from signoff.demo.sample import random_rows
from signoff.demo.story import KEYS, PASSPHRASE, demo_project
from signoff.files import write_file
from signoff.workflow.approve import approve
from signoff.workflow.explain import explain
from signoff.workflow.keys import new_key
from signoff.workflow.run import RunOptions, run_contracts
from signoff.workflow.sign import sign

TABLES = 150
LOADS = ("mock-1", "mock-2", None)
PEOPLE = {
    "engineer": "Migration engineer",
    "finance-owner": "Head of finance",
    "supply-owner": "Head of supply chain",
    "people-owner": "Head of people",
}
SETTINGS = """\
project: ERP migration
connections:
  legacy: {url: data/legacy, title: the old ERP}
  warehouse: {url: data/final, title: the new finance system}
cycles:
  mock-1: {title: Mock 1, connections: {warehouse: data/mock-1}}
  mock-2: {title: Mock 2, connections: {warehouse: data/mock-2}}
"""
UNACCOUNTED = {"audit_notes": 12, "gift_cards": 40, "warranty_provisions": 900}


# What a faulty load makes of a row.


def lose(every):
    return lambda row: None if row.id % every == 0 else row


def double(every):
    return lambda row: replace(row, cents=row.cents * 2) if row.id % every == 0 else row


def shift(cents, every):
    """Too high and too low in turn, so that the net says little."""
    return lambda row: replace(row, cents=row.cents + cents * (-1) ** (row.id // every)) if row.id % every == 0 else row


def shout(every):
    return lambda row: replace(row, name=row.name.upper()) if row.id % every == 0 else row


def blank_status(row):
    return replace(row, status="") if row.id % 10 == 0 else row


UNREADABLE = object()


@dataclass(frozen=True)
class Table:
    id: str
    faults: tuple = (None, None, None)
    """One for each load."""
    unit: str | None = "EUR"
    rows: int = 24


@dataclass(frozen=True)
class Area:
    id: str
    title: str
    module: str
    wave: int
    owner: str
    share: int
    """Of 150 tables."""
    prefix: str
    notable: tuple[Table, ...]
    """A small programme keeps the first of these."""
    reveals: bool = True

    def tables(self, size):
        subjects = ("accruals", "adjustments", "balances", "batches", "charges", "fees", "history", "items", "plans")
        regions = {"de": "EUR", "fr": "EUR", "uk": "GBP", "us": "USD", "nl": "EUR", "es": "EUR", "codes": None}
        plain = (
            Table(f"{self.prefix}_{subject}_{region}", (lose(12) if place % 9 == 4 else None, None, None), unit)
            for place, (subject, (region, unit)) in enumerate(product(subjects, regions.items()))
        )
        return sorted([*self.notable, *plain][: max(self.share * size // TABLES, 1)], key=lambda table: table.id)


AREAS = (
    Area("ledger", "General ledger", "Finance", 1, "finance-owner", 60, "gl", (
        Table("gl_postings", (double(3), UNREADABLE, double(40)), rows=240),
        Table("gl_vat_returns", (lose(4), lose(6), lose(8))),
        Table("gl_treasury_us", (double(4), double(6), double(12)), "USD"),
        Table("gl_revaluations_uk", (shift(50_000, 3), shift(50_000, 4), shift(50_000, 6)), "GBP"),
        Table("gl_allocations", (shift(1, 2), shift(1, 2), shift(1, 3))),
        Table("gl_budgets", (None, None, shift(250, 12))),
        Table("gl_cost_centres", (shout(2), shout(2), shout(2)), None, rows=140),
        Table("gl_dimensions", (lose(5), lose(11), lose(23)), None),
    )),
    Area("receivables", "Receivables", "Finance", 1, "finance-owner", 25, "ar", (
        Table("ar_invoices", (lose(7), blank_status, blank_status), rows=60),
        Table("ar_receipts_us", (double(5), double(10), None), "USD"),
    )),
    Area("payables", "Payables", "Purchasing", 1, "supply-owner", 15, "ap", (
        Table("ap_invoices", (shift(1, 4), None, None)),
    )),
    Area("stock", "Stock valuation", "Inventory", 2, "supply-owner", 25, "stock", (
        Table("stock_valuation", (lose(3), lose(5), lose(12))),
        Table("stock_transfers_uk", (double(4), double(8), double(24)), "GBP"),
        Table("stock_bins", (shout(3), shout(4), shout(6)), None),
    )),
    Area("payroll", "Payroll history", "People", 2, "people-owner", 15, "pay", (
        Table("pay_slips", (double(3), double(6), double(8))),
    ), reveals=False),
    Area("assets", "Fixed assets", "Finance", 2, "finance-owner", 10, "fa", (
        Table("fa_register", (shift(1, 2), None, None)),
    )),
)  # fmt: skip


def table_terms(area, table):
    terms = {
        "id": table.id,
        "key": ["id"],
        "columns": {
            "name": {"source": "Descr", "normalize": ["trim_end"]},
            "amount": {"source": "AmountCents", "scale": 0.01},
            "status": {"source": "StatusCode", "map": {"O": "open", "C": "closed"}},
        },
        "reveal": ["id", "booked_on", "amount", "status"] if area.reveals else ["id"],
    }
    if table.unit:
        by_month = ["date_trunc('month', booked_on) AS month"]
        terms["measures"] = [{"id": "value", "value": "sum(amount)", "by": by_month, "unit": table.unit}]
    if table.id == "ar_invoices":
        terms["exclude"] = [{"id": "tests", "side": "source", "where": "Id = 1", "reason": "A test invoice"}]
        total = Decimal(sum(row.cents for row in rows_of(table))).scaleb(-2)
        terms["measures"][0]["controls"] = [{"side": "source", "title": "Aged debtors report", "total": str(total)}]
    return terms


def contract_text(area, size):
    contract = {
        "version": 1,
        "id": area.id,
        "title": area.title,
        "owners": [area.owner],
        "module": area.module,
        "wave": area.wave,
        "source": "legacy",
        "target": "warehouse",
        "snapshot": {"kind": "frozen", "label": "first half-year closed"},
        "tables": [table_terms(area, table) for table in area.tables(size)],
    }
    if area.id == "ledger":
        contract["not_migrated"] = [{"table": "tmp_*", "reason": "Scratch tables"}]
    if area.id in ("receivables", "stock"):
        exception = {
            "id": "EX-1",
            "owner": area.owner,
            "reason": "The loader leaves the status of archived records empty. Its next release fills it in",
            "ticket": "MIG-204",
            "expires": datetime.now(UTC).date() + timedelta(days=9 if area.id == "receivables" else 120),
            "table": area.notable[0].id,
            "kind": "value_mismatch",
            "columns": ["status"],
            "where": "target.status IS NULL",
            "max_rows": 10,
        }
        contract["exceptions"] = [exception]
    return yaml.safe_dump(contract, sort_keys=False)


def rows_of(table):
    return random_rows(Random(table.id), table.rows, 9_000_000)


def source_text(table):
    lines = (
        f"{row.id},{row.name}{' ' * (row.id % 20 == 0)},{row.day},{row.cents},{row.status[0].upper()}\n"
        for row in rows_of(table)
    )
    return "Id,Descr,BookedOn,AmountCents,StatusCode\n" + "".join(lines)


def target_text(table, fault):
    if fault is UNREADABLE:
        return "The export was cancelled\n"
    rows = rows_of(table)[table.id == "ar_invoices" :]
    rows = filter(None, map(fault, rows)) if fault else rows
    lines = (f"{row.id},{row.name},{row.day},{Decimal(row.cents).scaleb(-2)},{row.status}\n" for row in rows)
    return "id,name,booked_on,amount,status\n" + "".join(lines)


def build(folder, size=TABLES, after_load=lambda project, cycle: None):
    """Return the project and its signers. Each contract has at least one table, so the smallest `size` is 6."""
    project, keyring = demo_project(folder)
    signers = {person: new_key(project, keyring, person, name) for person, name in PEOPLE.items()}

    def write(path, text):
        write_file(project.root / path, text.encode())

    write("signoff.yaml", SETTINGS)
    scratch = {f"tmp_load_{number:02}": 3 for number in range(size * 2 // 5)}
    for name, rows in (UNACCOUNTED | scratch).items():
        write(f"data/legacy/{name}.csv", source_text(Table(name, rows=rows)))
    for area in AREAS:
        write(f"contracts/{area.id}.yaml", contract_text(area, size))
        for table in area.tables(size):
            write(f"data/legacy/{table.id}.csv", source_text(table))
            for cycle, fault in zip(LOADS, table.faults, strict=True):
                write(f"data/{cycle or 'final'}/{table.id}.csv", target_text(table, fault))
    for area in AREAS:
        approve(project, signers[area.owner], area.id)
    project.git.commit("Approve the contracts")

    for cycle in LOADS:
        # The fixed assets have yet to be loaded for real.
        names = [area.id for area in AREAS if cycle or area.id != "assets"]
        for run in list(run_contracts(project, signers["engineer"], *names, options=RunOptions(cycle=cycle))):
            if cycle and run.comparison.verdict == "fail":
                explain(project, signers["engineer"], str(run.id), "The loader dropped and repeated batches", "Mended")
        if cycle != "mock-1":
            sign(project, signers["supply-owner"], "payables", cycle=cycle)
        project.git.commit(f"Compare {cycle or 'the final load'}")
        after_load(project, cycle)
    return project, signers


if __name__ == "__main__":
    began = time.process_time()
    built, _ = build(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    print(f"Built in {time.process_time() - began:,.0f} seconds of CPU. To sign:")
    print(f"export SIGNOFF_HOME={built.private(KEYS)} SIGNOFF_PASSPHRASE={PASSPHRASE}")
