"""One side's staged files, and the ways to read their columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from signoff.connect.source import Column, StagedRows
from signoff.core.contract.base import ColumnType
from signoff.sql.duck import parquet_scan, quote
from signoff.sql.formats.inference import infer_formats
from signoff.sql.formats.survey import FIRST_ROWS, FormatRequest
from signoff.sql.parquet_types import column_types
from signoff.sql.session import Session, listed
from signoff.sql.values import Typed, convert, from_store, read

Question = TypeVar("Question")


@dataclass(frozen=True)
class ColumnRequest:
    """How to read a column of text."""

    column: str
    type: ColumnType | None = None
    declared: bool = False
    format: str | None = None
    only: str = "true"
    """SQL for the rows that show its spelling."""


class StagedSide:
    def __init__(self, session: Session, role: str, staged: StagedRows, place: str) -> None:
        self.session = session
        self.role = role
        self.staged = staged
        self.place = place
        self.columns: dict[str, Column] = {column.name: column for column in staged.columns}
        self.notes: dict[str, str] = {}
        self.misfits_from: dict[str, set[str]] = {}
        """By computed column, the columns whose misfits stand in it."""
        self.currencies: dict[str, set[str]] = {}
        """The signs that were left out of a column's amounts."""
        self.places = {name: f"r{number}" for number, name in enumerate(self.columns)}
        """Where each column stands in `relation`."""
        self.selection = listed(f"{quote(name)} AS {place}" for name, place in self.places.items())
        query = f"SELECT {self.selection} FROM {parquet_scan(staged.files)}"
        rows, types = _by_footer(session, staged) or (0, {})
        if types and types.keys() >= self.places.keys():
            self.relation = session.defer("VIEW", f"{role}_staged", query, rows)
            stores = [(place, types[name]) for name, place in self.places.items()]
        else:
            self.relation = session.view(f"{role}_staged", query)
            stores = session.stores_of(self.relation)
        self.own = {column.name: _own(column, *found) for column, found in zip(staged.columns, stores, strict=True)}
        """Each column under its own type. A text file's are text."""

    def content(self, ignored: Collection[str]) -> dict[str, Typed]:
        """What its fingerprint covers. A column that only the other side's having it adds is no part of that."""
        held = (name for name, column in self.columns.items() if column.declared != "omitted")
        return {name: self.own[name] for name in held if name not in ignored}

    def is_untyped(self, name: str) -> bool:
        return self.columns[name].type is None

    def is_blank(self, name: str) -> bool:
        return not self.session.count(f"(FROM {self.relation} WHERE {self.own[name].sql} IS NOT NULL LIMIT 1)")

    def answers(self, aggregates: Mapping[Question, str], *, first_rows: bool = False) -> dict[Question, Any]:
        """The values of many aggregates, from one pass over the rows."""
        if not aggregates:
            return {}
        rows = f"(FROM {self.relation} LIMIT {FIRST_ROWS})" if first_rows else self.relation
        return dict(zip(aggregates, self.session.row(f"SELECT {listed(aggregates.values())} FROM {rows}"), strict=True))

    def read_as(self, requests: Mapping[str, ColumnRequest]) -> dict[str, Typed]:
        """Read columns of text in the one spelling that fits each."""
        if not requests:
            return {}
        asks, staged = [], self.staged
        for request in requests.values():
            raw = self.own[request.column].shown
            shown = raw if request.only == "true" else f"CASE WHEN {request.only} THEN {raw} END"
            asks.append(
                FormatRequest(
                    shown,
                    request.column,
                    request.type,
                    request.declared,
                    request.format,
                    staged.binary,
                    staged.years_from,
                )
            )
        spellings = infer_formats(
            self.session.db, self.relation, asks, decimal=staged.decimal, separator=staged.separator, place=self.place
        )
        granted = {}
        for (name, request), spelling in zip(requests.items(), spellings, strict=True):
            raw = self.own[request.column].shown
            granted[name] = read(spelling.plain(raw), spelling.type, raw)
            if spelling.currency:
                self.currencies.setdefault(name, set()).add(spelling.currency)
            if spelling.note:
                self.notes[name] = f"In the {self.role}: {spelling.note}"
        return granted

    def inferred(self, names: list[str]) -> dict[str, Typed]:
        """Columns on their own, with nothing on the other side to take a type from."""
        untyped = self.read_as({name: ColumnRequest(name) for name in names if self.is_untyped(name)})
        return {name: untyped.get(name, self.own[name]) for name in names}


def _by_footer(session: Session, staged: StagedRows) -> tuple[int, dict[str, str]] | None:
    """The rows and the columns' stores of a side that is one file."""
    if len(staged.files) > 1 or (footer := staged.footers.get(staged.files[0])) is None:
        return None
    if footer.num_rows != sum(footer.row_group(number).num_rows for number in range(footer.num_row_groups)):
        return None
    types = column_types(session.engine, staged.files[0], footer)
    return footer.num_rows, {name: str(store) for name, store in types}


def _own(column: Column, sql: str, store: str) -> Typed:
    if store in ("VARCHAR", "JSON"):
        return read(sql if store == "VARCHAR" else f"{sql}::VARCHAR", column.type or "text")
    value = from_store(sql, store)
    if column.type and value.is_number and Typed(sql, column.type).is_number:
        return replace(value, type=column.type)
    return value if column.type in (None, value.type) else convert(value, column.type)
