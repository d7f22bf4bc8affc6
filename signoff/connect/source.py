"""What every kind of connection offers the engine.

A side's rows reach the engine as Parquet files: the user's own where they are Parquet already, else a copy in the
work folder. So the engine knows no driver, and contract SQL can be confined to exactly those files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from signoff.config.connection import BinarySpelling
from signoff.connect.row_slice import RowSlice
from signoff.connect.structure import NoStructureError, Structure
from signoff.core.contract.base import ColumnType
from signoff.core.contract.names import require
from signoff.core.contract.tables import Exclusion, Relation
from signoff.core.errors import SignoffError
from signoff.core.results.reading import Identity, Partition
from signoff.sql.dialect import ServerDialect, ServerValue
from signoff.sql.footers import Footers

if TYPE_CHECKING:
    from sqlglot import exp

# How many times `StageRequest.memory` a query may take that runs alone.
QUERY_SHARES = 5


@dataclass(frozen=True)
class DataLocation:
    """Where rows may lie: a database, a server or a kind of system. None stands for any."""

    system: str | None = None
    server: str | None = None
    database: str | None = None

    def may_be(self, other: "DataLocation") -> bool:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(mine.casefold() == theirs.casefold() for mine, theirs in pairs if mine and theirs)


ANYWHERE = DataLocation()
FILES = DataLocation("files")


@dataclass(frozen=True)
class UntracedRead:
    """Something that a side reads whose tables cannot be traced, and which could return the other side's rows."""

    what: str
    """Such as "the function `totals`"."""
    location: DataLocation
    """Where that table could be."""


@dataclass(frozen=True)
class Column:
    """A column of one side.

    It is staged in a Parquet type that holds each value exactly, or else as text. Text for a column that has a
    type is spelt plainly: `-12.50`, `1e-7`, `NaN`, `Infinity`; ISO dates and times, with an offset if and only if
    the type is `timestamptz`; `infinity`; `true`, `1`; binary as `\\x` and hex digits. Any other text is a misfit,
    which the engine compares as it stands.
    """

    name: str
    type: ColumnType | None
    """None for a text file's column, which takes the other side's type in whatever spelling the file uses."""
    declared: str
    """The type in the side's own words, such as `character varying(40)`."""
    nullable: bool | None = None
    """None where the side has no such constraints."""
    length: int | None = None
    precision: int | None = None
    """Digits of a decimal or integer, bits of a float, or fractional digits of a time."""
    scale: int | None = None
    loose: bool = False
    """A text file's JSON, whose inner values take the types of the other side's lists and structs."""
    in_utc: bool = False
    """Its timestamps are instants, though they are stored without a zone."""


@dataclass(frozen=True)
class HeaderGuess:
    """A line of a file that is taken for the names of its columns, though no setting says so."""

    place: str
    line: int


@dataclass(frozen=True)
class TableSchema:
    name: str
    """The table as the side names it, or "query"."""
    columns: tuple[Column, ...]
    origins: frozenset[str]
    """The physical data behind it, such as files by inode or tables by server and id, however it was reached.

    Two sides that share an origin are `same_source`. A query has the origins of the tables that it reads.
    """
    primary_key: tuple[str, ...] = ()
    locations: frozenset[DataLocation] = frozenset({FILES})
    """Where its origins lie."""
    untraced: frozenset[UntracedRead] = frozenset()
    """What it reads beyond them."""
    guesses: tuple[HeaderGuess, ...] = ()
    headerless: bool = False
    """Whether it is a file without a header, whose columns only have numbers. An empty one has none."""
    spare: int = 0
    """How many of such a file's last columns may be no more than a separator at the end of each line."""
    labels: int = 0
    """How many columns, at the end, come from the names of folders."""
    omits_nulls: bool = False
    """Whether it may lack a column that holds only NULLs."""
    view: bool = False


@dataclass(frozen=True)
class StageRequest:
    """What to stage."""

    relation: Relation
    folder: Path
    """An existing folder for this request alone. With `resume`, it may hold the work of a run that crashed."""
    skip: Collection[str] = ()
    """Ignored columns, by their exact names. They need not be staged, and their type may be unsupported."""
    exclusions: Sequence[Exclusion] = ()
    keyed: bool = True
    """In a table without a key, a text file's row of empty fields is a row of NULLs."""
    resume: bool = False
    memory: int = 2**28
    """Bytes that staging may hold at once."""
    progress: Callable[[int], None] = lambda rows: None
    """Takes the number of rows just read."""
    columns: Sequence[Column] = ()
    """For a side that is `headerless` or `omits_nulls`: the columns to stage it under, in its own order."""
    against: Sequence[Column] = ()
    """The other side's columns."""
    slice: RowSlice | None = None
    """Only the rows for which it is true are read and counted."""

    @property
    def predicates(self) -> list[str]:
        """Those of the slice and of the exclusions."""
        return [*([self.slice.where] if self.slice else []), *(exclusion.where for exclusion in self.exclusions)]

    def until(self, is_closed: Callable[[], bool]) -> "StageRequest":
        """The same request, whose reading stops at its next progress report once the source is closed."""

        def progress(rows: int) -> None:
            if is_closed():
                raise SignoffError("reading was stopped")
            self.progress(rows)

        return replace(self, progress=progress)


@dataclass(frozen=True)
class StagedRows:
    """One side of one table, read to its end, less the excluded rows."""

    files: tuple[Path, ...]
    """At least one, all with the same column names and types."""
    columns: tuple[Column, ...]
    """Those not skipped, in the files' order. The files may hold skipped ones too."""
    rows: int
    """Those of the slice, before exclusions."""
    excluded: dict[str, int] = field(default_factory=dict)
    """By exclusion id. A row counts under the first exclusion whose predicate is true."""
    in_place: bool = False
    """Whether the files are the user's own."""
    skipped_lines: int = 0
    notes: tuple[str, ...] = ()
    """What of its data is not read, for the table's result."""
    decimal: Literal[".", ","] | None = None
    """For columns without a type: the decimal mark, where the connection or the file's form settles it."""
    separator: str | None = None
    """Between a text file's fields."""
    binary: BinarySpelling | None = None
    years_from: int | None = None
    marked_text: frozenset[str] = frozenset()
    """The columns without a type in which the file itself marks some value as text."""
    position: str | None = None
    partitions: tuple[Partition, ...] = ()
    sql: tuple[str, ...] = ()

    @cached_property
    def footers(self) -> Footers:
        return Footers()


@dataclass(frozen=True)
class CatalogTable:
    name: str
    """As a contract would write it."""
    schema: str | None = None
    bare: bool = True
    """Whether the name needs no schema."""
    view: bool = False

    @property
    def home(self) -> str | None:
        return self.schema if self.bare else None


@dataclass(frozen=True)
class CsvLines:
    """A side that is one file of ordinary CSV in UTF-8, with a value for each name on each line."""

    path: Path
    start: int
    """The offset of its first row."""
    separator: str
    names: tuple[str, ...]
    stage: Callable[[Path], StagedRows]
    """Reads a file that holds some of its lines, as it would read them in their place."""


class Digester(ABC):
    """One side's rows, left in a server that computes their digests. What it cannot do raises `NotPushableError`."""

    dialect: ClassVar[ServerDialect]

    @abstractmethod
    def estimated_rows(self) -> int:
        """From the server's statistics, which cost nothing. It chooses the way, never the result."""

    @abstractmethod
    def value(self, name: str) -> ServerValue:
        """A column, as the text that the engine would make of it once staged."""

    @abstractmethod
    def multiplied(self, name: str, factor: Decimal) -> ServerValue: ...

    @abstractmethod
    def select(self, expressions: Sequence[str], where: str | None = None) -> str:
        """A SELECT over the rows that no exclusion removes."""

    @abstractmethod
    def count(self) -> tuple[int, dict[str, int], str]:
        """The rows that are kept, those that each exclusion removes, and the SQL that counted them."""

    @abstractmethod
    def row(self, sql: str) -> tuple[Any, ...]: ...

    @abstractmethod
    def write(self, sql: str, columns: Sequence[str], folder: Path, counts: Collection[str] = ()) -> tuple[Path, ...]:
        """Bring a query's columns into the folder, as Parquet. All are text but for the `counts`."""

    @abstractmethod
    def stage(self, where: str, folder: Path | None = None) -> StagedRows:
        """Only the rows that meet a condition, which are all that its `rows` counts. By default, where requested."""

    @abstractmethod
    def position(self) -> tuple[str | None, bool]:
        """Where the rows were read, and whether all statements are sure to have seen the same. Asked afterwards."""


Selection = tuple[Relation, RowSlice | None, Sequence[Exclusion]]
"""A table or a query, and the slice and the exclusions that it is read with."""

SliceCounts = dict[tuple[bool, ...], int]
"""Numbers of rows, by which of some predicates are true for them."""


class Source(ABC):
    """One connection, held open in one read-only snapshot for all of a run's tables.

    Several threads call it at once; it keeps to its own load budget. Whatever goes wrong is a `SignoffError`
    without secrets, and never a short table.
    """

    plain_files: ClassVar[bool] = False
    """Whether its tables are bare files, so that no view can stand between a name and the data."""
    dialect: ClassVar[str] = "duckdb"
    """sqlglot's name for the SQL of its queries."""

    def __init_subclass__(cls) -> None:
        # Left alone, sqlglot loads a dialect at its first use, and meanwhile hands it to other threads half set up,
        # with another system's quotes and escapes. An import makes them wait.
        for dialect in (Source.dialect, cls.dialect):
            import_module(f"sqlglot.dialects.{dialect}")

    @property
    @abstractmethod
    def identity(self) -> Identity: ...

    @property
    @abstractmethod
    def runs_sql(self) -> bool:
        """Whether a contract's SQL goes to it as written. Else that is typed, and run in DuckDB."""

    def take_snapshot(self, selections: Sequence[Selection]) -> None:
        """Called first, with what will be compared. Most systems need not know that, and take it as they connect."""
        return

    @abstractmethod
    def tables(self) -> list[str]:
        """The names of its tables, as a contract would write them."""

    @abstractmethod
    def describe(self, relation: Relation) -> TableSchema:
        """Find a table by the rules of `contract.names`, or prepare a query, without reading all its rows."""

    @abstractmethod
    def stage(self, request: StageRequest) -> StagedRows: ...

    @abstractmethod
    def count_slices(self, request: StageRequest, predicates: Sequence[str]) -> SliceCounts:
        """Of all the relation's rows, whatever the request's own slice and exclusions."""

    def catalog(self, read: Collection[str]) -> list[CatalogTable]:
        """Its tables and views. `read` are names from `listed_as`, which show where a folder serves as a schema."""
        return [CatalogTable(name) for name in self.tables()]

    def listed_as(self, written: str) -> list[str]:
        """What `catalog` calls the table that a contract spells so. A folder may stand for several."""
        return [require(written, self.tables(), "table")]

    @abstractmethod
    def guessed_headers(self) -> list[tuple[str, ...]]:
        """The first rows that it has so far taken for names, though no setting says so. They may be row values."""

    def beneath(self, view: str) -> list[str]:
        """The tables that a view is known to read."""
        return []

    def count_rows(self, table: str, work: Path) -> int:
        with TemporaryDirectory(dir=work) as folder:
            return self.stage(StageRequest(Relation(table=table), Path(folder))).rows

    def structure(self, relation: Relation) -> Structure:
        raise NoStructureError(
            "a file" if self.plain_files else f"in {self.identity.system}, whose catalog is not read"
        )

    def query_behind(self, relation: Relation) -> "exp.Query | None":
        """A query's or a view's SQL. None for a stored table, and where it cannot be told."""
        from signoff.sql.parsing.statements import parse_query

        return parse_query(relation.query, "duckdb", "the query") if relation.query else None

    def lines(self, request: StageRequest) -> CsvLines | None:
        """The way to compare these rows as they are written, if they have one."""
        return None

    def digester(self, request: StageRequest) -> Digester | None:
        """The way to compare these rows where they lie, if this system has one."""
        return None

    @abstractmethod
    def close(self) -> None:
        """End the snapshot, and stop whatever it is still reading."""


def read_version(version: str) -> int | datetime:
    """A number, or else a time, in UTC."""
    if version.isdecimal():
        return int(version)
    return read_moment(version)


def read_moment(version: str) -> datetime:
    try:
        moment = datetime.fromisoformat(version)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise SignoffError(f"there is no version `{version}`", "Write a time with its zone: `2026-11-30T23:00:00Z`.")
    return moment.astimezone(UTC)
