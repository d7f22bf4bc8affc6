"""Set aside the rows that are the same on both sides, value for value.

This is the one step that touches every value of a large table, so it knows no rule but the key. What it leaves,
the *residue*, gives the same findings as the whole table. No hash stands in for a value here.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from signoff.core.errors import SignoffError
from signoff.engine.scan.long_rows import MOST_PARTS
from signoff.engine.scan.ranges import WIDE_ROW, divide
from signoff.engine.shape.row_sizes import TextSizes, length_of, limit_if_long, text_sizes
from signoff.engine.shape.typed_table import TypedTable
from signoff.sql.repeats import has_repeats
from signoff.sql.session import Session, all_of, listed
from signoff.sql.values import Typed

# Below this, the extra statements cost more than they save.
SMALL_TABLE = 20_000

# The share of the engine's memory that one range's hash table may fill, and what each row adds to its values.
_FILL = 0.8
_ROW_OVERHEAD = 56
_WIDTHS = {"BOOLEAN": 1, "INTEGER": 4, "DATE": 4, "VARCHAR": 16, "BLOB": 16, "UUID": 16}


@dataclass(frozen=True)
class Residue:
    source: str
    target: str
    most_bytes: float = field(default=math.inf, kw_only=True)
    """Of all their values together."""


def sift(
    session: Session, typed: TypedTable, source: str, target: str, memory: int, progress: Callable[[str], None]
) -> Residue:
    parts = [
        _keyed(session, typed, *sides, surplus) if typed.key else _keyless(session, typed, *sides)
        for sides, surplus in _parts(session, typed, source, target, memory, progress)
    ]
    sources, targets = (" UNION ALL ".join(queries) for queries in zip(*parts, strict=True))
    return Residue(session.view("source_residue", sources), session.view("target_residue", targets))


def residue_parts(session: Session, typed: TypedTable, residue: Residue) -> Iterator[Residue]:
    """Long rows in parts that can each be joined. A part can be read until the next is asked for."""
    if not session.limits:
        return iter([residue])
    parts = _parts(session, typed, residue.source, residue.target, 0, lambda step: None)
    return (Residue(*sides) for sides, _ in parts)


def _parts(
    session: Session, typed: TypedTable, source: str, target: str, memory: int, progress: Callable[[str], None]
) -> Iterator[tuple[tuple[str, str], int]]:
    """Each with how many more rows its source has."""
    sizes = session.count(source), session.count(target)
    values = [column.value for column in typed.columns]
    texts = sizes_of(session, values, memory, source, target)
    if not session.limits:
        limit_if_long(session, texts, memory)
    width = row_bytes(values, texts)
    if session.limits:
        count = min(parts_needed(sum(sizes) * width, session.limits.part), MOST_PARTS)
    else:
        # Long values take more room on their way into a hash table, and cannot be spilt meanwhile.
        count = parts_needed(max(sizes) * width, memory // 3 if width > WIDE_ROW else memory)
    seen = []
    for number, sides in enumerate(divide(session, typed, source, target, count, width, memory), 1):
        progress(f"comparing rows, part {number} of {count}")
        rows = sizes if count == 1 else (session.count(sides[0]), session.count(sides[1]))
        yield sides, rows[0] - rows[1]
        seen.append(rows)
    # A row that is in no part would count as the same on both sides.
    if tuple(map(sum, zip(*seen, strict=True))) != sizes:
        raise SignoffError("the table's parts do not add up to it", "Keep other programs out of the work folder.")


def parts_needed(size: float, memory: int) -> int:
    return max(math.ceil(size / (memory * _FILL)), 1)


def sizes_of(session: Session, values: Iterable[Typed], memory: int, *sides: str) -> TextSizes:
    return text_sizes(session, length_of((value.sql, value.store) for value in values), sides, memory)


def row_bytes(values: Iterable[Typed], texts: TextSizes) -> float:
    """On average."""
    fixed = sum(16 if value.digits and sum(value.digits) > 19 else _WIDTHS.get(value.store, 8) for value in values)
    return _ROW_OVERHEAD + fixed + texts.mean


def _keyed(session: Session, typed: TypedTable, source: str, target: str, surplus: int) -> tuple[str, str]:
    """`surplus` is how many more rows the source has."""
    # With no key twice in the source, the join cannot multiply rows.
    if not has_repeats(session, [column.normal() for column in typed.key], f"(FROM {source} WHERE {typed.has_key()})"):
        changed = session.table("changed", _changed_rows(typed, source, target))
        if _pairs_were_unique(session, typed, changed, surplus):
            return _side_of(typed, changed, "s"), _side_of(typed, changed, "t")
        session.drop(changed)
    return _with_repeats(session, typed, source, target)


def _selection(typed: TypedTable, side: str, prefix: str) -> str:
    return (
        f"SELECT true AS in_{prefix}, {listed(f'v{c.number} AS {prefix}{c.number}' for c in typed.columns)} FROM {side}"
    )


def _changed_rows(typed: TypedTable, source: str, target: str) -> str:
    same_key = all_of(f"{column.normal('s').sql} {typed.equals} {column.normal('t').sql}" for column in typed.key)
    sides = f"({_selection(typed, source, 's')}) FULL JOIN ({_selection(typed, target, 't')})"
    return f"SELECT * FROM {sides} ON {same_key} WHERE {typed.row_differs}"


def _pairs_were_unique(session: Session, typed: TypedTable, changed: str, surplus: int) -> bool:
    """Each paired target row had one partner. If as many source rows were paired, none of them had two."""
    lone = session.row(f"SELECT count_if(in_t IS NULL), count_if(in_s IS NULL) FROM {changed}")
    return bool((lone[0] or 0) - (lone[1] or 0) == surplus)


def _side_of(typed: TypedTable, changed: str, prefix: str) -> str:
    return (
        f"SELECT {listed(f'{prefix}{c.number} AS v{c.number}' for c in typed.columns)} FROM {changed} WHERE in_{prefix}"
    )


def _with_repeats(session: Session, typed: TypedTable, source: str, target: str) -> tuple[str, str]:
    """Hand on every row of a repeated key, and sift the rest."""
    is_repeated = typed.listed_in(repeated_keys(session, typed, source, target))
    rests = (f"(FROM {side} WHERE NOT {is_repeated})" for side in (source, target))
    changed = session.table("changed", _changed_rows(typed, *rests))
    handed = (
        session.table("repeats", f"SELECT {typed.values} FROM {side} WHERE {is_repeated}") for side in (source, target)
    )
    first, second = (
        f"{_side_of(typed, changed, prefix)} UNION ALL FROM {rows}" for prefix, rows in zip("st", handed, strict=True)
    )
    return first, second


def repeated_keys(session: Session, typed: TypedTable, *sides: str) -> str:
    """A table of the keys that stand twice on some side."""
    keys = listed(column.normal().sql for column in typed.key)
    texts = listed(
        f"{column.normal().at(f'any_value({column.normal().sql})').text} AS key{column.number}" for column in typed.key
    )
    repeats = (
        f"SELECT {texts} FROM {side} WHERE {typed.has_key()} GROUP BY {keys} HAVING count(*) > 1" for side in sides
    )
    return session.table("repeated", " UNION ".join(repeats))


def _keyless(session: Session, typed: TypedTable, source: str, target: str) -> tuple[str, str]:
    both = f"SELECT {typed.values}, 1 AS copies FROM {source} UNION ALL SELECT {typed.values}, -1 FROM {target}"
    query = f"SELECT {typed.values}, sum(copies)::BIGINT AS surplus FROM ({both}) GROUP BY ALL HAVING surplus <> 0"
    changed = session.table("changed", query)
    first, second = (
        f"SELECT {typed.values} FROM (SELECT *, unnest(range({sign}surplus)) FROM {changed} WHERE {sign}surplus > 0)"
        for sign in ("", "-")
    )
    return first, second
