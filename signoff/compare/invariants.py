"""What must be true of one side on its own."""

from collections.abc import Mapping
from contextlib import suppress

import duckdb
from sqlglot import exp

from signoff.compare.contract_sql import TOO_WIDE, by_name, columns_of, expose, parse, refuse_long_products, vetted
from signoff.compare.exact_sql import compute_exactly, written
from signoff.compare.found import Elsewhere, Found, KeyPart, stated
from signoff.compare.plan import Plan
from signoff.compare.session import Session, all_of, any_of, listed
from signoff.compare.values import Typed, convert, from_store, unify
from signoff.contract.base import SIDES, Side
from signoff.contract.checks import Invariant, Reference
from signoff.contract.names import find, require
from signoff.errors import SignoffError
from signoff.evidence.findings import Finding
from signoff.sources.duck import literal, quote
from signoff.sources.statements import parse_query, tables_read

_KIND = "'invariant_violation' AS kind"


def parsed(invariant: Invariant) -> exp.Expr | None:
    what = f"invariant `{invariant.id}`"
    if invariant.holds:
        return parse(invariant.holds, what, subqueries=True)
    return vetted(parse_query(invariant.query, "duckdb", what), what) if invariant.query else None


def violations(
    session: Session, plan: Plan, invariant: Invariant, side: Side, plans: Mapping[str, Plan | None]
) -> Found:
    """`plans` holds the contract's tables by id: None for one that could not be read."""
    tree = parsed(invariant)
    if tree is None:
        assert invariant.references
        return _of_rows(session, plan, invariant, side, _orphans(plan, invariant.references, side, plans))
    with suppress(*TOO_WIDE):
        return _run(session, plan, invariant, side, plans, tree.copy(), loose=False)
    return _run(session, plan, invariant, side, plans, tree.copy(), loose=True)


def _other(plans: Mapping[str, Plan | None], name: str) -> Plan:
    plan = plans[require(name, plans, "table in this contract named")]
    if plan is None:
        raise SignoffError(f"an invariant reads table `{name}`, which could not be compared", "Mend that table first.")
    return plan


def _run(
    session: Session,
    plan: Plan,
    invariant: Invariant,
    side: Side,
    plans: Mapping[str, Plan | None],
    tree: exp.Expr,
    *,
    loose: bool,
) -> Found:
    root = exp.Paren(this=tree)
    tables = [(table, _other(plans, table.name)) for table in tables_read(root)]
    mentioned = {column.name for column in columns_of(root)} | {
        name.name for join in root.find_all(exp.Join) for name in join.args.get("using") or []
    }
    everything = _reads_unnamed_columns(root)

    def named(of: Plan) -> tuple[str, str]:
        """A select list of the columns under the names that the SQL uses, and a test for misfits among them."""
        visible = of.visible(side)
        values = dict(visible) if everything else {}
        for name in mentioned:
            if (found := find(name, visible, "column")) and name.lower() not in map(str.lower, values):
                values[name] = visible[found]
        exposed = dict(
            zip(values, expose(session, of.sides[side].relation, list(values.items()), floats=loose), strict=True)
        )
        refuse_long_products(root, exposed.values(), loose=loose)
        selection = listed(f"{value.sql} AS {quote(name)}" for name, value in exposed.items())
        return selection or "1", any_of(value.unfit for value in exposed.values() if value.unfit)

    for table, other in tables:
        selection, unfit = named(other)
        if session.count(f"(FROM {other.sides[side].relation} WHERE {unfit} LIMIT 1)"):
            detail = f"It reads values of `{other.table.id}` that do not fit their type, so it cannot be shown to hold."
            return stated(session, [Finding(kind="invariant_violation", check=invariant.id, side=side, detail=detail)])
        view = session.view("named", f"SELECT {selection} FROM {other.sides[side].relation}")
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name, True)))
        for part, name in (("this", exp.to_identifier(view)), ("db", None), ("catalog", None)):
            table.set(part, name)
    if invariant.query:
        _compute_within(session, root, None, loose=loose)
        return _of_query(session, invariant, side, written(root.this))
    selection, unfit = named(plan)
    carried = listed(f'{value.sql} AS "#{number}"' for number, value in enumerate(plan.visible(side).values()))
    rows = f'(SELECT {selection}, {unfit} AS "#unfit", {carried} FROM {plan.sides[side].relation})'
    rows += f" AS {quote(plan.table.id)}"
    _compute_within(session, root, rows, loose=loose)
    if session.stores(f"SELECT {written(root)} FROM {rows}")[0][1] != "BOOLEAN":
        raise SignoffError(f"`holds` of invariant `{invariant.id}` is not true or false", "Make it a condition.")
    columns = listed(f'"#{number}" AS c{number}' for number in range(len(plan.visible(side))))
    query = f'SELECT {columns} FROM {rows} WHERE CASE WHEN "#unfit" THEN true ELSE {written(root)} IS NOT TRUE END'
    return _of_rows(session, plan, invariant, side, query)


def _reads_unnamed_columns(root: exp.Expr) -> bool:
    tables = {table.alias_or_name.lower() for table in root.find_all(exp.Table)}
    return (
        any(not isinstance(star.parent, exp.Count) for star in root.find_all(exp.Star))
        or any(join.method for join in root.find_all(exp.Join))
        or any(table.alias_column_names for table in root.find_all(exp.Table))
        or any(column.name.lower() in tables for column in columns_of(root))
        or bool(root.find(exp.Columns))
    )


def _compute_within(session: Session, root: exp.Expr, rows: str | None, *, loose: bool) -> None:
    def store_of(part: exp.Expr, near: exp.Expr) -> str:
        select = near.find_ancestor(exp.Select)
        if select is None:
            return session.stores(f"SELECT {written(part)} FROM {rows}")[0][1]
        probe = exp.Select(
            expressions=[part.copy()], **{name: select.args.get(name) for name in ("from_", "joins")}
        ).copy()
        scopes = [node for node in root.find_all(exp.Query) if node.ctes and node.args.get("with_")]
        if scopes:
            probe.set("with_", scopes[0].args["with_"].copy())
        try:
            return session.stores(f"{written(probe)} GROUP BY ALL")[0][1]
        except duckdb.Error:
            # It reads an alias or an outer row, whose type only the whole query knows.
            return "DOUBLE"

    compute_exactly(root, store_of, loose=loose)


def _orphans(plan: Plan, reference: Reference, side: Side, plans: Mapping[str, Plan | None]) -> str:
    parent = _other(plans, reference.table)
    ours, theirs = plan.visible(side), parent.visible(side)
    pairs = []
    for child, name in zip(reference.columns, reference.to or parent.table.key, strict=True):
        one = ours[require(child, ours, f"{side} column")]
        other = theirs[require(name, theirs, f"column of `{parent.table.id}`")]
        if {one.type, other.type} == {"date", "timestamp"}:
            one, other = convert(one, "timestamp"), convert(other, "timestamp")
        pairs.append(unify([one, other]))
    keys = listed(f"{value.sql} AS p{number}" for number, (_, value) in enumerate(pairs))
    # A parent that changed after the boundary is still a parent.
    parents = f"SELECT {keys} FROM {parent.sides[side].unbounded or parent.sides[side].relation}"
    columns = listed(f"{value.sql} AS c{number}" for number, value in enumerate(ours.values()))
    same = all_of(f"{value.sql} = p{number}" for number, (value, _) in enumerate(pairs))
    filled = all_of(f"{value.sql} IS NOT NULL" for value, _ in pairs)
    return f"SELECT {columns} FROM {plan.sides[side].relation} ANTI JOIN ({parents}) ON {same} WHERE {filled}"


def _of_rows(session: Session, plan: Plan, invariant: Invariant, side: Side, query: str) -> Found:
    values = {name: value.at(f"c{number}") for number, (name, value) in enumerate(plan.visible(side).items())}
    key = [KeyPart(column.name, values[column.name], steps=column.steps) for column in plan.identity]
    return _found(session.table("violations", f"SELECT {_KIND}, * FROM ({query})"), key, values, invariant, side)


def _of_query(session: Session, invariant: Invariant, side: Side, query: str) -> Found:
    stores = session.stores(query)
    names = listed(f"c{number}" for number in range(len(stores)))
    values: dict[str, Typed] = {}
    for number, (name, store) in enumerate(stores):
        values[f"{name}_{number + 1}" if name in values else name] = from_store(f"c{number}", store)
    relation = session.table("violations", f"SELECT {_KIND}, * FROM ({query}) AS returned({names})")
    return _found(relation, [KeyPart(name, value) for name, value in values.items()], values, invariant, side)


def _found(relation: str, key: list[KeyPart], values: Mapping[str, Typed], invariant: Invariant, side: Side) -> Found:
    named = by_name(values, f"column of invariant `{invariant.id}`")

    def look_up(column: exp.Column, kind: str) -> Typed:
        value = named(column)
        if column.table.lower() in set(SIDES) - {side}:
            raise Elsewhere
        return value

    return Found(relation, key, look_up, ("invariant_violation",), invariant.id, side=literal(side))
