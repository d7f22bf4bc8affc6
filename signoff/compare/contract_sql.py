"""Bind a contract's SQL to the engine's columns, keeping its arithmetic exact."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Context, Decimal, DecimalException, DivisionByZero, Inexact

import duckdb
from sqlglot import ErrorLevel, exp

from signoff.compare.arithmetic import constant
from signoff.compare.narrowing import Survey, survey
from signoff.compare.session import Session, any_of
from signoff.compare.values import Typed, from_store
from signoff.contract.base import MOST_DIGITS
from signoff.contract.names import require
from signoff.errors import SignoffError
from signoff.sources.statements import parse_expression

QUOTIENT_SCALE = 12
# Long fractions can leave no room for a product, and some functions take no wide integer. SQL that is refused with
# one of these is bound again *loosely*: floats stay floats, and integers keep their width.
TOO_WIDE = (duckdb.OutOfRangeException, duckdb.BinderException)

_WIDER = {**dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER"), "BIGINT"), "BIGINT": "HUGEINT"}

# Each would let one contract give different answers on the same data.
_UNSTEADY = (exp.Rand, exp.Uuid, exp.TableSample)


def parse(sql: str, what: str, *, subqueries: bool = False) -> exp.Expr:
    tree = parse_expression(sql, "duckdb", what)
    if not subqueries and tree.find(exp.Query):
        raise SignoffError(f"{what} holds a subquery", "It can read only the row's own columns.")
    if tree.find(*_UNSTEADY):
        raise SignoffError(f"{what} draws random values", "A check must give the same answer each time.")
    return tree


def columns_of(tree: exp.Expr) -> Iterator[exp.Column]:
    return (column for column in tree.find_all(exp.Column) if not column.is_star)


def written(tree: exp.Expr) -> str:
    return tree.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE)


@dataclass(frozen=True)
class Exposed:
    """A column as contract SQL sees it."""

    sql: str
    unfit: str | None = None
    """SQL that is true for the rows whose value `sql` cannot carry, where there are such rows."""


def expose(
    session: Session, relation: str, values: Sequence[tuple[str, Typed]], *, floats: bool = False
) -> list[Exposed]:
    """Give each named column a type that SQL can compute with. Floats become decimals, unless `floats` keeps them."""
    unsure = list({value: None for _, value in values if value.spelt or (value.store == "DOUBLE" and not floats)})
    surveys = dict(zip(unsure, survey(session, relation, unsure), strict=True))
    return [
        _surveyed(name, value, surveys[value], floats) if value in surveys else Exposed(_widened(value))
        for name, value in values
    ]


def _widened(value: Typed) -> str:
    # DuckDB computes in the operands' own width, where ordinary products overflow.
    if value.digits and value.store.startswith("DECIMAL"):
        return value.cast(f"DECIMAL({MOST_DIGITS},{value.digits[1]})").sql
    return value.sql


def _surveyed(name: str, value: Typed, found: Survey, floats: bool) -> Exposed:
    text, store = value.text, found.store(value)
    unfit = f"is_misfit({text})" if found.misfits else None
    if value.type == "float" and (floats or found.special or not store):
        store = "DOUBLE"
    elif found.special:
        unfit = f"NOT is_finite_text({text})"
    elif value.type == "timestamp" and not store:
        store = "TIMESTAMP_NS"
    if not store and value.is_number:
        cause = f"`{name}` has numbers of more than {MOST_DIGITS} digits, with which SQL cannot compute exactly"
        raise SignoffError(cause, "Round the column, or use it only in `sum`.")
    fit = f"CASE WHEN NOT {unfit} THEN {text} END" if unfit else text
    if value.type == "binary":
        return Exposed(f"unhex(substr({fit}, 3))", unfit)
    if value.type == "timestamptz" and not store:
        store = "TIMESTAMPTZ_NS"
    return Exposed(_widened(Typed(fit, value.type).cast(store or "VARCHAR")), unfit)


@dataclass(frozen=True)
class Bound:
    """Contract SQL that is ready to run on a relation."""

    sql: str
    store: str
    unfit: str
    """SQL that is true for the rows in which a column that it reads has a misfit."""

    @property
    def value(self) -> Typed:
        return from_store(f"({self.sql})", self.store)


def by_name(values: Mapping[str, Typed], what: str) -> Callable[[exp.Column], Typed]:
    return lambda column: values[require(column.name, values, what)]


def bind(session: Session, relation: str, tree: exp.Expr, look_up: Callable[[exp.Column], Typed]) -> Bound:
    """Put the engine's columns in place of the names that `tree` uses."""
    values = [(column.name, look_up(column)) for column in columns_of(tree)]
    with suppress(*TOO_WIDE):
        return _bind(session, relation, tree, expose(session, relation, values), loose=False)
    return _bind(session, relation, tree, expose(session, relation, values, floats=True), loose=True)


def _bind(session: Session, relation: str, tree: exp.Expr, exposed: Sequence[Exposed], *, loose: bool) -> Bound:
    root = exp.Paren(this=tree.unalias().copy())
    for column, value in zip(list(columns_of(root)), exposed, strict=True):
        column.replace(_verbatim(value.sql))
    compute_exactly(root, lambda part, _: session.stores(f"SELECT {written(part)} FROM {relation}")[0][1], loose=loose)
    sql = written(root.this)
    ((_, store),) = session.stores(f"SELECT {sql} FROM {relation}")
    return Bound(sql, store, f"coalesce({any_of(value.unfit for value in exposed if value.unfit)}, false)")


def _verbatim(sql: str) -> exp.Expr:
    return exp.Paren(this=exp.Var(this=sql))


def compute_exactly(root: exp.Expr, store_of: Callable[[exp.Expr, exp.Expr], str], *, loose: bool) -> None:
    """Rewrite `/` and `avg`, which in DuckDB turn decimals into floats, and products, which overflow.

    `store_of` gives the type that an expression would have in the place of a node.
    """

    def exact(part: exp.Expr) -> Typed | None:
        store = store_of(part, node)
        value = Typed(f"({written(part)})", "decimal", store)
        digits = (MOST_DIGITS, 0) if store == "HUGEINT" else value.digits
        return value.cast(f"DECIMAL({MOST_DIGITS},{digits[1]})") if digits else None

    for node in reversed(list(root.walk())):
        if isinstance(node, exp.Div) and (top := exact(node.left)):
            if reciprocal := _reciprocal(node.right):
                node.replace(_verbatim(f"{top.sql} * {constant(reciprocal).sql}"))
            elif bottom := exact(node.right):
                node.replace(_quotient(top, bottom))
        elif isinstance(node, exp.Mul) and not loose and (wider := _WIDER.get(store_of(node, node))):
            node.set("this", _verbatim(f"({written(node.left)})::{wider}"))
        elif isinstance(node, exp.Avg):
            whole = node.parent if isinstance(node.parent, exp.Filter) else node
            if not isinstance(whole.parent, exp.Window) and store_of(whole, node) == "DOUBLE":
                top, bottom = (exact(_with_aggregate(whole, kind)) for kind in (exp.Sum, exp.Count))
                if top and bottom:
                    whole.replace(_quotient(top, bottom))


def _quotient(top: Typed, bottom: Typed) -> exp.Expr:
    """DuckDB wants room for the largest quotient that the types allow. A larger dividend is an error."""
    assert top.digits and bottom.digits
    whole = max(MOST_DIGITS - QUOTIENT_SCALE - bottom.digits[1], 1)
    top = top.cast(f"DECIMAL({min(whole + top.digits[1], MOST_DIGITS)},{top.digits[1]})")
    return _verbatim(f"decimal_division({top.sql}, nullif({bottom.sql}, 0), {QUOTIENT_SCALE})")


def _with_aggregate(average: exp.Expr, kind: type[exp.AggFunc]) -> exp.Expr:
    copy = average.copy()
    if isinstance(copy, exp.Filter):
        copy.set("this", kind(this=copy.this.this))
        return copy
    return kind(this=copy.this)


def _reciprocal(divisor: exp.Expr) -> Decimal | None:
    """For a literal such as 100, by which one divides without any rounding."""
    if not (isinstance(divisor, exp.Literal) and divisor.is_number):
        return None
    try:
        return Context(prec=18, traps=[Inexact, DivisionByZero]).divide(1, Decimal(divisor.name))
    except DecimalException:
        return None


def label_of(sql: str, what: str) -> tuple[str, exp.Expr]:
    """The name and the expression of an item of `by`."""
    tree = parse(sql, what)
    return tree.output_name if isinstance(tree, exp.Alias | exp.Column) else sql, tree.unalias()
