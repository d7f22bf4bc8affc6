"""A column's `expression`. A text file's columns have no type, so the way the SQL uses each one decides."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb
from sqlglot import exp

from signoff.compare.contract_sql import bind, columns_of
from signoff.compare.pairing import Pair
from signoff.compare.staged_side import StagedSide, Wish
from signoff.compare.values import Typed
from signoff.contract.names import require
from signoff.sources.duck import blaming

_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs)
_COMPUTES = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)
_WEIGHS = (exp.Predicate, exp.Coalesce, exp.Nullif, exp.Case, exp.If)
_UNFIT = ("is_misfit({})", "{} IN ('NaN', 'Infinity', '-Infinity')")


def expression_values(pairs: Iterable[Pair], source: StagedSide) -> dict[str, Typed]:
    values = {}
    for pair in pairs:
        if pair.expression is not None:
            with blaming(f"the expression of `{pair.name}` does not work on the source's columns"):
                values[pair.name] = _value(pair, pair.expression, source)
    return values


def _value(pair: Pair, tree: exp.Expr, source: StagedSide) -> Typed:
    untyped = [name for name in pair.reads if source.is_untyped(name)]
    guessed = source.grant({name: Wish(name, format=pair.rule.format) for name in untyped})

    def name_of(column: exp.Column) -> str:
        return require(column.name, pair.reads, "source column")

    def as_written(column: exp.Column) -> Typed:
        return source.own[name_of(column)]

    def as_used(column: exp.Column) -> Typed:
        value = guessed.get(name_of(column), as_written(column))
        return as_written(column) if _is_used_as_text(column, value) else value

    def as_number(column: exp.Column) -> Typed:
        # One bad value has made the column text, though the SQL computes with it.
        name = name_of(column)
        if name in untyped and guessed[name].type == "text" and isinstance(_user(column), _COMPUTES):
            return source.grant({name: Wish(name, "decimal")})[name]
        return as_used(column)

    for look_up in (as_used, as_number) if untyped else ():
        with suppress(duckdb.BinderException):
            return _computed(source, tree, look_up)
    return _computed(source, tree, as_written)


def _user(node: exp.Expr) -> exp.Expr | None:
    return _user(node.parent) if isinstance(node.parent, exp.Paren) else node.parent


def _is_used_as_text(column: exp.Column, guessed: Typed) -> bool:
    """Then `1.10` must stay `1.10`."""
    user = _user(column)
    if isinstance(user, _JOINS_TEXT) or (isinstance(user, exp.Cast) and user.to.is_type(*exp.DataType.TEXT_TYPES)):
        return True
    if not (guessed.is_number and isinstance(user, _WEIGHS)):
        return False
    beside = (
        [branch.this for branch in user.args["ifs"]]
        if column.arg_key == "this" and isinstance(user, exp.Case)
        else user.iter_expressions()
    )
    return any(other.is_string for other in beside)


def _computed(source: StagedSide, tree: exp.Expr, look_up: Callable[[exp.Column], Typed]) -> Typed:
    """A row in which the expression would read a misfit gets that misfit instead."""
    bound = bind(source.session, source.relation, tree, look_up)
    spelt = [value.sql for value in map(look_up, columns_of(tree)) if value.spelt]
    if not spelt or not source.session.count(f"(FROM {source.relation} WHERE {bound.unfit} LIMIT 1)"):
        return bound.value
    unfit = [f"CASE WHEN {test.format(sql)} THEN {sql} END" for test in _UNFIT for sql in spelt]
    raw = f"raw_text(coalesce({', '.join(unfit)}))"
    misfit = raw if bound.value.type == "text" else f"'!' || {raw}"
    return Typed(f"CASE WHEN {bound.unfit} THEN {misfit} ELSE {bound.value.text} END", bound.value.type)
