"""A table once its columns are typed: what every later step works from."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from signoff.core.contract.base import ColumnType, Side
from signoff.core.contract.columns import NormalisationStep, Tolerance
from signoff.core.contract.names import fold
from signoff.core.contract.tables import Role, Table
from signoff.engine.plan.pairs import Pair
from signoff.engine.shape.composed_side import spill
from signoff.sql.digests import row_text
from signoff.sql.footers import Footers
from signoff.sql.normalisation import normalised
from signoff.sql.session import Session, all_of, any_of, listed
from signoff.sql.values import Typed


@dataclass(frozen=True)
class ComparedColumn:
    """A column that is compared. Every side's relation has it as `v<number>`, in the same store."""

    number: int
    pair: Pair
    type: ColumnType
    value: Typed
    """After transforms and before normalisation."""
    steps: tuple[NormalisationStep, ...]
    tolerance: Tolerance | None

    @property
    def name(self) -> str:
        return self.pair.name

    def raw(self, prefix: str = "v") -> Typed:
        return self.value.at(f"{prefix}{self.number}")

    def normal(self, prefix: str = "v") -> Typed:
        return normalised(self.raw(prefix), self.steps)


@dataclass(frozen=True)
class UnlistedLabels:
    """The source's rows for whose label `pivot` has no column."""

    test: str
    """SQL that is true for them."""
    label: str
    cell: Mapping[str, Typed]
    """Their label and their value, under the source's names."""
    columns: frozenset[str]
    """The compared columns that such a value might have been meant for."""
    is_amount: str
    """SQL that is true for those of them whose value is a number."""


@dataclass(frozen=True)
class SideRows:
    relation: str
    content: Mapping[str, Typed]
    """What its fingerprint covers: each column that is not ignored, under its own type."""
    extras: Mapping[str, Typed]
    """The columns that are not compared but that a check reads."""
    files: tuple[Path, ...] = ()
    footers: Footers = field(default_factory=Footers, compare=False)
    query_for_files: Callable[[Sequence[Path]], str] | None = None
    """The relation's query for some of its files, where these are the user's own and need no work beforehand."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """For the relation's columns that stand in `files` as they are, their names there."""
    unbounded: str | None = None
    """The relation before a watermark left rows out."""
    looked_up_by: Mapping[str, Mapping[str, Typed]] = field(default_factory=dict)
    """For each column with a lookup, the values that were looked up, under the source's names."""
    unanswered: Mapping[str, Typed] = field(default_factory=dict)
    """For the same columns, a boolean that is true where a lookup has no answer. The column is then NULL."""
    carried: Mapping[Hashable, Sequence[Typed]] = field(default_factory=dict)
    """By step, the values that it said it needed."""
    instants: Mapping[str, Typed] = field(default_factory=dict)
    """For a watermark, the instants behind the columns that are compared as local times."""
    unmapped: str | None = None
    """A relation like `relation`, of the rows that an unmapped value keeps from being compared. Each is a finding."""
    set_aside: tuple[str, ...] = ()
    """More such relations, of rows that steps took out and that the side's fingerprint still covers."""
    extracted: "SideRows | None" = None
    """Where steps make new rows: the table's own, whose `content` the fingerprint then covers."""
    detail: "SideRows | None" = None
    """The rows that were summarized."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """For a sample: by the columns that `unpivot` or `pivot` makes, SQL for the words that say where a value stood."""
    unlisted: UnlistedLabels | None = None
    stays_repeated: str = "false"
    """SQL that is true for the rows that `pivot` could not make one. No later step may do so either."""

    def narrowed(self, relation: str, *set_aside: str) -> "SideRows":
        """The side with only the rows in `relation`."""
        return replace(
            self, relation=relation, files=(), query_for_files=None, origins={}, set_aside=(*self.set_aside, *set_aside)
        )

    def with_unmapped(self, session: Session, test: str) -> "SideRows":
        """The side with the rows for which the SQL is true moved to `unmapped`."""
        rows = spill(session, "source_unmapped", f"FROM {self.relation} WHERE {test}")
        if not session.count(rows):
            return self
        if self.unmapped:
            rows = session.view("source_unmapped", f"SELECT * FROM {self.unmapped} UNION ALL FROM {rows}")
        mapped = session.view("source_mapped", f"FROM {self.relation} WHERE NOT ({test})")
        return replace(self.narrowed(mapped), unmapped=rows)


@dataclass(frozen=True)
class Lag:
    """The changes of a live source that the target has yet to apply."""

    position: str | None
    """The target's."""
    keys: str
    """A relation of the keys that the source changed after that."""
    is_recent: str
    """SQL that is true for a source row that did."""


@dataclass(frozen=True)
class TypedTable:
    table: Table
    columns: tuple[ComparedColumn, ...]
    key: tuple[ComparedColumn, ...]
    sides: Mapping[Role, SideRows]
    unpaired: frozenset[str]
    """The folded names of the columns that are unmapped, or whose types are unlike."""
    all_rows: Mapping[Side, "TypedTable"] = field(default_factory=dict)
    """For invariants with `all_rows`: a plan of that side alone, from which no row is left out."""
    lag: Lag | None = None

    def with_side(self, role: Role, rows: SideRows) -> "TypedTable":
        return replace(self, sides={**self.sides, role: rows})

    @cached_property
    def values(self) -> str:
        return listed(column.value.sql for column in self.columns)

    @property
    def identity(self) -> tuple[ComparedColumn, ...]:
        """What tells rows apart: the key, or without one the whole row."""
        return self.key or self.columns

    def visible(self, role: Role) -> dict[str, Typed]:
        """The columns as measures and invariants see them."""
        compared = {column.name: column.normal() for column in self.columns}
        taken = set(map(fold, compared))
        return compared | {name: value for name, value in self.sides[role].extras.items() if fold(name) not in taken}

    def may_be_unmapped(self, column: ComparedColumn) -> bool:
        source = self.sides["source"]
        return column.name in source.looked_up_by or bool(source.unlisted and column.name in source.unlisted.columns)

    def is_unmapped(self, column: ComparedColumn) -> str:
        """SQL that is true for a source row that lacks the column's value, for want of an answer or of a label."""
        source, tests = self.sides["source"], []
        if column.name in source.unanswered:
            tests.append(source.unanswered[column.name].sql)
        if source.unlisted and column.name in source.unlisted.columns:
            tests.append(source.unlisted.is_amount)
        return any_of(tests)

    def has_key(self, prefix: str = "v") -> str:
        """SQL that is true for a row whose key can be looked up."""
        if self.table.null_keys == "match":
            return "true"
        return all_of(f"{column.normal(prefix).sql} IS NOT NULL" for column in self.key)

    @property
    def equals(self) -> str:
        """The operator under which two keys are the same."""
        return "IS NOT DISTINCT FROM" if self.table.null_keys == "match" else "="

    @property
    def row_differs(self) -> str:
        """SQL for two rows joined by key, as `s<n>` and `t<n>`: true unless they are the same in every value."""
        values = (f"s{column.number} IS DISTINCT FROM t{column.number}" for column in self.columns)
        return any_of(["in_s IS NULL", "in_t IS NULL", *values])

    def key_texts(self, prefix: str = "v") -> str:
        """A select list that names keys in the same way, whatever relation they come from."""
        return listed(f"{column.normal(prefix).text} AS key{column.number}" for column in self.key)

    @property
    def key_names(self) -> list[str]:
        """The columns that `key_texts` gives."""
        return [f"key{column.number}" for column in self.key]

    def same_key(self, prefix: str = "v") -> str:
        """SQL to join a row to a relation made with `key_texts`."""
        return all_of(f"key{column.number} IS NOT DISTINCT FROM {column.normal(prefix).text}" for column in self.key)

    def listed_in(self, keys: str, prefix: str = "v") -> str:
        """SQL that is true for a row whose key stands in a relation made with `key_texts`."""
        # For a correlated subquery, DuckDB would first copy all the outer rows.
        listed_keys = row_text(Typed(name, "text") for name in self.key_names)
        return f"({row_text(column.normal(prefix) for column in self.key)} IN (SELECT {listed_keys} FROM {keys}))"
