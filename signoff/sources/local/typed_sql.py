"""Give text its types where contract SQL computes with it, and nowhere else.

A text file's column is typed only when it meets the other side. So `SELECT zip` must deliver the text as it stands,
while `sum(amount)` and `IsTest = 1` need numbers. Each such use is wrapped in an exact conversion.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from signoff.contract.base import MOST_DIGITS
from signoff.errors import SignoffError
from signoff.sources.duck import Database, blaming, quote
from signoff.sources.source import Column
from signoff.sources.spelling import Ask, Doubt, choose_spellings

_TAKE_TEXT = (
    exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch,
    exp.RegexpExtract, exp.RegexpReplace, exp.DPipe, exp.Concat, exp.ConcatWs, exp.Trim, exp.Upper, exp.Lower,
    exp.Length, exp.Substring, exp.Left, exp.Right, exp.Pad, exp.Replace, exp.Translate, exp.Reverse, exp.StartsWith,
    exp.EndsWith, exp.Contains, exp.StrPosition, exp.Split, exp.SplitPart, exp.StrToTime, exp.StrToDate, exp.MD5,
    exp.SHA2, exp.GroupConcat, exp.JSONExtract, exp.JSONExtractScalar, exp.Is, exp.Count,
)  # fmt: skip
_PASS_ON = (exp.Select, exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Window, exp.Star)
_MATCH = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Coalesce, exp.Nullif, exp.Case)
_MOMENTS = {"date": "DATE", "timestamp": "TIMESTAMP", "timestamptz": "TIMESTAMPTZ"}
_VALUE = "signoff_value"


@dataclass(frozen=True, eq=False)
class View:
    """Rows in the database, and what is known of how their text is spelt."""

    sql: str
    name: str
    columns: tuple[Column, ...]
    decimal: Literal[".", ","] | None
    separator: str | None

    @classmethod
    def over(cls, views: Sequence["View"], sql: str, columns: tuple[Column, ...]) -> Self:
        """Rows drawn from several views keep only what holds for all of them."""
        marks, separators = {view.decimal for view in views}, {view.separator for view in views}
        name = ", ".join(dict.fromkeys(view.name for view in views))
        return cls(sql, name, columns, *(each.pop() if len(each) == 1 else None for each in (marks, separators)))


Origins = tuple[tuple[View, str], ...]
"""The columns of text whose values an expression hands on unchanged."""
Views = Mapping[tuple[str, str], View]
"""By schema and name as the query writes them, in lower case."""


def type_query(db: Database, tree: exp.Query, views: Views) -> tuple[str, dict[int, list[View]]] | None:
    """The query's new SQL, and for each result column that is still a file's text, where it comes from."""
    if all(column.type for view in views.values() for column in view.columns):
        return None
    names = [column.name for view in views.values() for column in view.columns]
    names += [alias.alias for alias in tree.find_all(exp.Alias)]
    typed, passed = _Typing(db, views).rewrite(tree)
    # Resolving names has put them in lower case.
    written = {name.lower(): name for name in names}
    outputs = ", ".join(quote(written.get(name.lower(), name)) for name in typed.named_selects)
    aliases = "" if typed.is_star else f" AS result({outputs})"
    return f"SELECT * FROM ({typed.sql('duckdb')}){aliases}", passed


def type_predicate(db: Database, predicate: str, view: View) -> str:
    if all(column.type for column in view.columns):
        return predicate
    table = exp.to_table(view.sql, dialect="duckdb")
    table = exp.table_(table.name, quoted=True)
    query = exp.select("1").from_(table).where(sqlglot.condition(predicate.rstrip().rstrip(";"), dialect="duckdb"))
    typed, _ = _Typing(db, {("", table.name.lower()): view}).rewrite(query)
    return str(typed.args["where"].this.sql("duckdb"))


class _Typing:
    def __init__(self, db: Database, views: Views) -> None:
        self._db = db
        self._views = views
        self._conversions: dict[Origins, exp.Expr | None] = {}

    def rewrite(self, query: exp.Query) -> tuple[exp.Query, dict[int, list[View]]]:
        tree = query.copy()
        schema: dict[str, dict[str, dict[str, str]]] = {}
        for (folder, name), view in self._views.items():
            schema.setdefault(folder or "main", {})[name] = {quote(each.name): "UNKNOWN" for each in view.columns}
        try:
            quoted = {quote(db): {quote(name): each for name, each in tables.items()} for db, tables in schema.items()}
            tree = qualify(tree, dialect="duckdb", db="main", schema={**quoted}, validate_qualify_columns=False)
            scopes = traverse_scope(tree)
        except sqlglot.errors.SqlglotError as error:
            raise SignoffError(f"the names in the SQL cannot be resolved: {error}", "Correct it.") from None
        for scope in scopes:
            self._rewrite_scope(scope)
        outputs = (self._output(scopes[-1], position) for position in range(len(tree.selects)))
        return tree, {position: [view for view, _ in origins] for position, origins in enumerate(outputs) if origins}

    def _rewrite_scope(self, scope: Scope) -> None:
        for column in list(scope.find_all(exp.Column)):
            if _computes(column):
                self._convert(column, self._origins(column, scope))
        branches = _branches(scope)
        for position in range(min(len(_selects(branch)) for branch in branches)):
            found = [self._origins(_selects(branch)[position], branch) for branch in branches]
            # Text that is united with typed values, or is the value of a subquery, cannot wait for its type.
            if not all(found) or scope.is_subquery:
                for branch, origins in zip(branches, found, strict=True):
                    self._convert(_selects(branch)[position].unalias(), origins)

    def _origins(self, node: exp.Expr, scope: Scope) -> Origins:
        node = node.unalias().unnest()
        if not isinstance(node, exp.Column):
            return ()
        if not node.table:
            # ORDER BY names a column of the result.
            named = node.find_ancestor(exp.Order, exp.Distinct, exp.Query)
            return () if isinstance(named, exp.Query) else self._named_output(scope, node.name)
        source = scope.sources.get(node.table)
        if isinstance(source, Scope):
            return self._named_output(source, node.name)
        if source is None:
            return self._origins(node, scope.parent) if scope.parent else ()
        name = source.name.lower()
        view = self._views.get((source.db.lower(), name)) or self._views.get(("", name))
        columns = view.columns if view else ()
        return tuple((view, each.name) for each in columns if view and not each.type and _same(each.name, node.name))

    def _named_output(self, scope: Scope, name: str) -> Origins:
        names = [select.alias_or_name for select in _selects(scope)]
        return self._output(scope, names.index(name)) if name in names else ()

    def _output(self, scope: Scope, position: int) -> Origins:
        found = [
            self._origins(_selects(branch)[position], branch) if position < len(_selects(branch)) else ()
            for branch in _branches(scope)
        ]
        return tuple(origin for origins in found for origin in origins) if all(found) else ()

    def _convert(self, node: exp.Expr, origins: Origins) -> None:
        if not origins:
            return
        if origins not in self._conversions:
            sql = _conversion(self._db, origins)
            self._conversions[origins] = sqlglot.parse_one(sql, dialect="duckdb") if sql else None
        if conversion := self._conversions[origins]:
            node.replace(exp.replace_placeholders(conversion, **{_VALUE: node.copy()}))


def _same(name: str, other: str) -> bool:
    return name.lower() == other.lower()


def _selects(scope: Scope) -> list[exp.Expr]:
    return scope.expression.selects if isinstance(scope.expression, exp.Query) else []


def _branches(scope: Scope) -> list[Scope]:
    return [leaf for branch in scope.union_scopes for leaf in _branches(branch)] or [scope]


def _computes(column: exp.Column) -> bool:
    user = column.parent
    while isinstance(user, exp.Paren | exp.Alias | exp.Distinct | exp.Tuple):
        user = user.parent
    if isinstance(user, exp.Cast):
        return not user.to.is_type(*exp.DataType.TEXT_TYPES, "json")
    if isinstance(user, exp.Anonymous):
        return user.name.lower() != "try_strptime"
    if isinstance(user, exp.If) and isinstance(user.parent, exp.Case):
        user = user.parent
    if isinstance(user, _MATCH):
        return not any(_is_plain_text(value) for value in _operands(user))
    return not isinstance(user, _TAKE_TEXT + _PASS_ON)


def _operands(node: exp.Expr) -> Iterable[exp.Expr]:
    for operand in node.iter_expressions():
        yield from operand.iter_expressions() if isinstance(operand, exp.If) else [operand]


def _is_plain_text(node: exp.Expr) -> bool:
    return node.is_string and not re.match(r"\d{4}-\d\d-\d\d", node.name)


def _conversion(db: Database, origins: Origins) -> str | None:
    """SQL that reads a placeholder as the type that all the text fits, if there is one that holds it exactly."""
    union = " UNION ALL ".join(f"SELECT {quote(name)}::VARCHAR AS text FROM {view.sql}" for view, name in origins)
    view, name = View.over([view for view, _ in origins], f"({union})", ()), origins[0][1]
    try:
        [spelling] = choose_spellings(
            db, view.sql, [Ask("text", name, None)], decimal=view.decimal, separator=view.separator, place=view.name
        )
    except Doubt as doubt:
        if doubt.setting != "format":
            raise
        remedy = f"Say which in the SQL, as in `strptime({name}, '%d/%m/%Y')`."
        raise SignoffError(doubt.cause, remedy, place=doubt.place, detail=doubt.detail) from None
    plain = spelling.plain("text")
    with blaming(f"column `{name}` cannot be read", place=view.name):
        [(filled, whole, scale, endless)] = db.execute(rf"""
            SELECT count(plain), max(len(regexp_extract(plain, '\d+')) + exponent),
                max(greatest(len(regexp_extract(plain, '\.(\d+)', 1)) - exponent, 0)), bool_or(plain ILIKE '%n%')
            FROM (SELECT {plain} AS plain, coalesce(TRY_CAST(split_part(lower(plain), 'e', 2) AS INT), 0) AS exponent
                  FROM {view.sql})
        """).fetchall()
    value = spelling.plain(f"${_VALUE}")
    if not filled:
        return "NULL"
    if spelling.type in _MOMENTS:
        return f"CAST({value} AS {_MOMENTS[spelling.type]}{'_NS' * (scale > 6)})" if scale <= 9 else None
    if spelling.type == "text" or endless or whole + scale > MOST_DIGITS:
        return None
    return f"CAST({value} AS {'BIGINT' if scale == 0 and whole <= 18 else f'DECIMAL({MOST_DIGITS}, {scale})'})"
