"""Check the SQL of a contract as far as that can be done without data."""

from collections.abc import Iterator

from sqlglot import exp

from signoff.compare.contract_sql import parse
from signoff.compare.invariants import parsed
from signoff.compare.measures import Formula
from signoff.contract.model import Contract
from signoff.contract.names import require
from signoff.sources.statements import tables_read


def check_trees(contract: Contract) -> Iterator[exp.Expr]:
    """The SQL of every measure and invariant."""
    for table in contract.tables:
        for formula in map(Formula, table.measures):
            yield formula.value
            yield from formula.labels.values()
        yield from filter(None, map(parsed, table.invariants))


def check_sql(contract: Contract) -> None:
    for tree in check_trees(contract):
        for read in tables_read(tree):
            require(read.name, (table.id for table in contract.tables), "table in this contract named")
    for table in contract.tables:
        for name, rule in table.columns.items():
            if rule.expression:
                parse(rule.expression, f"the expression of `{name}`")
    for exception in contract.exceptions:
        if exception.where:
            parse(exception.where, f"the `where` of exception `{exception.id}`")
