"""One table's use of the engine: its own cursor, its own names, and a record of the SQL that ran.

The engine's SQL is written as text around names of its own making. Users' words enter it only through `quote`,
`literal`, or a parsed and checked tree.
"""

import re
import threading
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import duckdb

from signoff.sql.duck import Database, connect, literal
from signoff.sql.footers import stored_bytes
from signoff.sql.record import SqlRecord
from signoff.sql.spilled_table import ByteLimits, SpilledTable, can_spill

ENGINE = f"DuckDB {duckdb.__version__}"
_FOOTERS_SHARE = 0.01
_CHANGE = re.compile(r"\s*(?:UPDATE|DELETE FROM|ALTER TABLE) (\w+)")


def open_engine(work: Path, memory: int, readable: Collection[Path] = ()) -> Database:
    db = connect(work, memory, readable)
    # No file is written twice under one name, and the footer of a large one takes longer to read than a part of it.
    # But DuckDB's memory limit misses most of what the cache holds.
    if sum(map(stored_bytes, readable)) < memory * _FOOTERS_SHARE:
        db.execute("SET GLOBAL parquet_metadata_cache = true")
    return db


class Session:
    def __init__(self, db: Database, prefix: str, folder: Path) -> None:
        self.engine = db
        self._opened: Database | None = None
        self._deferred: dict[str, str] = {}
        self._creating = threading.RLock()  # Threads may ask for their branches at once.
        self.folder = folder
        self.record = SqlRecord()
        """It takes each view and table that is made, as those define the comparison."""
        self.sizes: dict[str, int] = {}
        """The rows of those relations that never gain or lose any, where they are known."""
        self.limits: ByteLimits | None = None
        """Set where rows are so long that their number is no bound on memory."""
        self._prefix = prefix
        self._names: set[str] = set()
        self._tables: list[str] = []
        self._spilled: dict[str, SpilledTable] = {}
        self._kept = 0

    @property
    def db(self) -> Database:
        """With every relation that it has named."""
        self.create_deferred()
        return self._cursor

    @property
    def _cursor(self) -> Database:
        if self._opened is None:
            self._opened = self.engine.cursor()
            self._opened.execute("SET enable_progress_bar = false")
        return self._opened

    def interrupt(self) -> None:
        """From another thread."""
        if self._opened is not None:
            self._opened.interrupt()

    def defer(self, kind: Literal["VIEW", "TABLE"], word: str, query: str, rows: int) -> str:
        """A relation that is created once SQL names it. A small table that is equal then needs no SQL at all.

        The query must be one that cannot fail, since its error might never show.
        """
        name = self.name(word)
        self._deferred[name] = f"CREATE {kind} {name} AS {query}"
        self.record.add(self._deferred[name])
        self.sizes[name] = rows
        return name

    def create_deferred(self) -> None:
        """For other sessions that read this one's relations."""
        with self._creating:
            self._having(" ".join(self._deferred))

    def _having(self, sql: str) -> Database:
        """The cursor, with the relations that the SQL names."""
        for name in list(self._deferred):
            if name in self._deferred and re.search(rf"{name}\b", sql):
                creation = self._deferred.pop(name)
                self._having(creation).execute(creation)
        return self._cursor

    @property
    def threads(self) -> int:
        return int(self.row("SELECT current_setting('threads')")[0])

    def branch(self, word: str, folder: Path) -> "Session":
        """A session for another thread."""
        branch = Session(self.db, f"{self._prefix}_{word}", folder)
        if self.limits:
            branch.limit_bytes(self.limits)
        return branch

    def limit_bytes(self, limits: ByteLimits) -> None:
        """From now on, row groups are written by their bytes, and tables of more than one batch lie in files."""
        self.limits = limits
        # Filters and joins would gather the rows of many small row groups into one batch again.
        self.db.execute("SET enable_caching_operators = false")
        self.db.execute("SET disable_parquet_prefetching = true")
        self.db.execute("SET read_ahead_depth = 0")

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return self._having(sql).execute(sql, values or None).fetchall()

    def row(self, sql: str, values: Sequence[Any] = ()) -> tuple[Any, ...]:
        return self.run(sql, values)[0]

    def define(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.record.add(sql)
        if (changed := _CHANGE.match(sql)) and changed[1] in self._spilled:
            assert len(re.findall(rf"\b{changed[1]}\b", sql)) == 1, "it would see only some of the rows"
            self._spilled[changed[1]].change(sql)
        else:
            self.run(sql, values)

    def count(self, relation: str) -> int:
        if relation in self.sizes:
            return self.sizes[relation]
        return int(self.row(f"SELECT count(*) FROM {relation}")[0])

    def size(self, relation: str) -> int:
        """The count of a relation whose rows never change, which is then not asked again."""
        return self.sizes.setdefault(relation, self.count(relation))

    def groups(self, relation: str, grouped: str) -> list[tuple[Any, ...]]:
        """Run a query that groups a relation's rows, unless it is known to have no rows."""
        return [] if self.sizes.get(relation) == 0 else self.run(grouped)

    def stores(self, query: str) -> list[tuple[str, str]]:
        """The name and DuckDB type of each column of a query, without running it."""
        return [(name, store) for name, store, *_ in self.run(f"DESCRIBE {query}")]

    def stores_of(self, view: str) -> list[tuple[str, str]]:
        """As `stores`, in half the time."""
        bound = self._having(view).view(view)
        return list(zip(bound.columns, map(str, bound.types), strict=True))

    def name(self, word: str) -> str:
        name, number = f"{self._prefix}_{word}", 1
        while name in self._names:
            number += 1
            name = f"{self._prefix}_{word}_{number}"
        self._names.add(name)
        return name

    def view(self, word: str, query: str) -> str:
        name = self.name(word)
        self.define(f"CREATE VIEW {name} AS {query}")
        return name

    def table(self, word: str, query: str, values: Sequence[Any] = ()) -> str:
        return self.table_of_parts(word, [query], values)

    def table_of_parts(self, word: str, queries: Iterable[str], values: Sequence[Any] = ()) -> str:
        """The queries differ only in the rows that they read. Each has run before the next is asked for."""
        name, queries = self.name(word), iter(queries)
        first = next(queries)
        self.record.add(f"CREATE TABLE {name} AS {first}")
        if self.limits and not values and can_spill([store for _, store in self.stores(first)]):
            spilled = SpilledTable(self.db, name, self.folder / name, self.limits)
            for query in chain([first], queries):
                spilled.append(query)
            if spilled.size > self.limits.batch:
                spilled.publish()
                self._spilled[name] = spilled
            else:
                self.run(f"CREATE TABLE {name} AS {spilled.rows}")
                spilled.delete()
        else:
            self.run(f"CREATE TABLE {name} AS {first}", values)
            for query in queries:
                self.run(f"INSERT INTO {name} {query}", values)
        self._tables.append(name)
        return name

    def drop(self, table: str) -> None:
        self._tables.remove(table)
        if spilled := self._spilled.pop(table, None):
            self.db.execute(f"DROP VIEW IF EXISTS {table}")
            spilled.delete()
        else:
            self.run(f"DROP TABLE {table}")

    def write(self, query: str, path: Path, options: str = "COMPRESSION snappy") -> None:
        """Write a query's rows as Parquet."""
        if self.limits:
            options += f", ROW_GROUP_SIZE_BYTES {self.limits.group(len(self.stores(query)))}"
        self.run(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, {options})")

    def keep(self) -> None:
        """Let the tables made so far outlive `release`, since other tables' invariants may read through them."""
        self._kept = len(self._tables)

    def release(self) -> None:
        for table in self._tables[self._kept :]:
            self.drop(table)


def listed(parts: Iterable[str]) -> str:
    return ", ".join(parts)


def any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions) or 'false'})"


def all_of(conditions: Iterable[str]) -> str:
    return f"({' AND '.join(conditions) or 'true'})"
