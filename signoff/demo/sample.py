"""The contracts and the made-up rows of the demo's programme."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from random import Random

SETTINGS = """\
project: ERP migration
url: http://localhost:8400
connections:
  legacy: data/legacy
  warehouse: data/warehouse
cycles:
  mock-1: {title: First mock load, connections: {warehouse: data/mock-1}}
  mock-2: {title: Dress rehearsal, connections: {warehouse: data/mock-2}}
  monitoring: {title: After cut-over}
"""


@dataclass(frozen=True)
class Sample:
    id: str
    title: str
    module: str
    wave: int
    owner: str
    tables: tuple[str, ...]


CONTRACTS = {
    each.id: each
    for each in (
        Sample("journal", "General ledger", "Finance", 1, "finance-owner", ("journal_lines", "balances")),
        Sample("receivables", "Receivables", "Finance", 1, "finance-owner", ("invoices",)),
        Sample("customers", "Customer accounts", "Sales", 1, "sales-owner", ("customers",)),
        Sample("suppliers", "Supplier accounts", "Purchasing", 1, "supply-owner", ("suppliers",)),
        Sample("assets", "Fixed assets", "Finance", 2, "finance-owner", ("assets",)),
        Sample("orders", "Sales orders", "Sales", 2, "sales-owner", ("orders",)),
        Sample("purchases", "Purchase orders", "Purchasing", 2, "supply-owner", ("purchase_orders",)),
        Sample("stock", "Stock valuation", "Inventory", 2, "supply-owner", ("movements", "stock_levels")),
        Sample("payroll", "Payroll history", "People", 3, "people-owner", ("payslips",)),
        Sample("shipments", "Shipments", "Inventory", 3, "logistics-owner", ("shipments",)),
    )
}

_HEAD = """\
version: 1
id: {0.id}
title: {0.title}
owners: [{0.owner}]
module: {0.module}
wave: {0.wave}
source: legacy
target: warehouse
snapshot: {{kind: frozen, label: first half-year closed}}

tables:
"""
_TABLE = """\
  - id: {table}
    key: [id]
    columns:
      name: {{normalize: [trim_end]}}
      amount: {{source: AmountCents, scale: 0.01{rule}}}
      status: {{source: StatusCode, map: {{O: open, C: closed}}}}
    reveal: [id, booked_on, amount, status]
    measures:
      - id: value
        value: sum(amount)
        by: ["date_trunc('month', booked_on) AS month"]
        unit: EUR
        tolerance: {{absolute: 1}}
        reveal: groups
    invariants:
      - {{id: positive, holds: amount > 0}}
"""
_EXCEPTION = """
exceptions:
  - id: EX-1
    owner: {0.owner}
    reason: The loader leaves the status of archived records empty. Its next release fills it in
    expires: {1}
    table: {0.tables[0]}
    kind: value_mismatch
    columns: [status]
    where: target.status IS NULL
    max_rows: 20
"""


def contract_text(sample: Sample, rule: str, expires: date | None) -> str:
    """`rule` adds to that for the amounts."""
    tables = "".join(_TABLE.format(table=table, rule=rule) for table in sample.tables)
    return _HEAD.format(sample) + tables + (_EXCEPTION.format(sample, expires) if expires else "")


@dataclass(frozen=True)
class DemoRow:
    id: int
    name: str
    day: date
    cents: int
    status: str


Fault = Callable[[DemoRow], DemoRow | None]
"""What a faulty load makes of a row."""


def lose_rows(row: DemoRow) -> DemoRow | None:
    return None if 200 < row.id <= 212 else row


def shout(row: DemoRow) -> DemoRow:
    return replace(row, name=row.name.upper()) if row.id % 9 == 0 else row


def shift_cents(row: DemoRow) -> DemoRow:
    return replace(row, cents=row.cents - 1) if row.id % 11 == 0 else row


def blank_status(row: DemoRow) -> DemoRow:
    return replace(row, status="") if row.id % 60 == 0 else row


def muddle(row: DemoRow) -> DemoRow | None:
    if row.id % 97 == 0:
        return None
    return replace(row, cents=row.cents * 2) if row.day.month == 4 and row.id % 8 == 0 else shout(row)


def random_rows(random: Random, count: int, cents_below: int) -> list[DemoRow]:
    return [
        DemoRow(
            number,
            f"{random.choice(('North', 'South', 'East', 'West'))} {random.choice(('depot', 'office', 'plant'))}",
            date(2026, 1, 1) + timedelta(days=random.randrange(181)),
            random.randrange(500, cents_below),
            random.choice(("open", "closed")),
        )
        for number in range(1, count + 1)
    ]


def _rows(table: str) -> list[DemoRow]:
    random = Random(table)
    return random_rows(random, random.randrange(299, 699), 900_000)


def source_rows(table: str) -> str:
    """The legacy system pads some names, counts in cents and abbreviates."""
    lines = (
        f"{row.id},{row.name}{' ' * (row.id % 25 == 0)},{row.day},{row.cents},{row.status[0].upper()}\n"
        for row in _rows(table)
    )
    return "Id,Name,BookedOn,AmountCents,StatusCode\n" + "".join(lines)


def target_rows(table: str, fault: Fault | None) -> str:
    rows = filter(None, map(fault, _rows(table))) if fault else _rows(table)
    lines = (f"{row.id},{row.name},{row.day},{Decimal(row.cents).scaleb(-2)},{row.status}\n" for row in rows)
    return "id,name,booked_on,amount,status\n" + "".join(lines)
