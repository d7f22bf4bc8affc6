"""Divide and sort long rows a few megabytes at a time. DuckDB's own ways to do so hold thousands of rows.

The rows leave the engine through Parquet, whose row groups it can cut by their bytes.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from signoff.engine.budget import blaming_row_groups
from signoff.engine.scan.arrow.arrays import Vector, integers, sliced, whole
from signoff.engine.scan.arrow.batches import RowRun, plain_writer
from signoff.engine.scan.arrow.parts import Arrangement, PartitionedRows
from signoff.engine.shape.typed_table import SideRows
from signoff.sql.duck import UNPACKED
from signoff.sql.session import Session, listed
from signoff.sql.spilled_table import SpilledTable, can_spill, stored_rows

MOST_PARTS = 2**16 - 1
# Each cut is a key in memory, and a key may be as long as a row.
_MOST_CUTS = 24

Batches = Callable[[], Iterator[pa.RecordBatch]]


def repacked(session: Session, side: SideRows, memory: int) -> SideRows:
    """The side's relation reads a copy in small row groups from now on, whatever the user's files look like."""
    stores = session.stores_of(side.relation)
    if not can_spill([store for _, store in stores]):
        return side
    path = session.folder / f"{session.name('repacked')}.parquet"
    with blaming_row_groups(side.files, memory):
        session.write(f"FROM {side.relation}", path, UNPACKED)
    session.run(f"CREATE OR REPLACE VIEW {side.relation} AS {stored_rows([path], stores)}")
    return replace(side, files=(path,), origins={name: name for name, _ in stores})


def in_parts(session: Session, query: str, part: str, count: int) -> Iterator[str]:
    """A relation for each value of the SQL `part` below `count`. It can be read until the next is asked for."""
    assert session.limits
    stores, stem = session.stores(query), session.folder / session.name("part")
    with _written(session, f"SELECT *, ({part})::INTEGER AS part FROM ({query})") as rows:
        schema = pq.read_schema(rows.files[0])
        batches = partial(_read, rows.files)
        parts = _scattered(batches, schema, count, lambda t: integers(whole(t["part"])), stem, session.limits.part)
    path = stem.with_suffix(".parquet")
    with closing(parts):
        for number in range(count):
            # The engine remembers each file's footer by its name.
            path = path.with_stem(f"{stem.name}-{number}")
            with plain_writer(path, schema) as writer:
                for table in RowRun(partial(parts.batches, number)).tables(math.inf, session.limits.part):
                    for group in sliced(table, session.limits.group(len(schema))):
                        writer.write_table(group)
            parts.discard(number)
            yield f"({stored_rows([path], stores)})"
            path.unlink()


def sorted_rows(session: Session, query: str) -> Generator[pa.Table, None, None]:
    """A query's rows in the order of its BLOB `sort_key`, about a batch at a time."""
    assert session.limits
    with _written(session, query) as rows:
        stem = session.folder / session.name("sorting")
        with closing(_sorted(partial(_read, rows.files), rows.size, stem, session.limits.part)) as tables:
            for table in tables:
                yield from sliced(table, session.limits.batch)


def _sorted(batches: Batches, size: int, stem: Path, most: int) -> Generator[pa.Table, None, None]:
    """Cut the rows into ranges of keys, and those again, until each fits in `most` bytes."""
    if size <= most:
        if held := list(batches()):
            yield pa.Table.from_batches(held).sort_by("sort_key")
        return
    cuts = sorted(set(_keys_at_intervals(batches(), max(most // 2, size // _MOST_CUTS))))

    def ranges_of(table: pa.Table) -> Vector:
        # The rows of a cut's own key get a range to themselves, so every other range is smaller than the whole.
        return np.array([bisect_left(cuts, key) + bisect_right(cuts, key) for key in table["sort_key"].to_pylist()])

    count, schema = 2 * len(cuts) + 1, next(batches()).schema
    with closing(_scattered(batches, schema, count, ranges_of, stem, most)) as ranges:
        for number in range(count):
            own = partial(ranges.batches, number)
            if number % 2:
                yield from RowRun(own).tables(math.inf, most)
            else:
                yield from _sorted(own, ranges.bytes_on_disk(number), stem.with_name(f"{stem.name}_{number}"), most)
            ranges.discard(number)


def _keys_at_intervals(batches: Iterable[pa.RecordBatch], interval: int) -> Iterator[bytes]:
    """At least one."""
    due = 0.0
    for batch in batches:
        while due < batch.nbytes:
            yield batch["sort_key"][int(len(batch) * due / batch.nbytes)].as_py()
            due += interval
        due -= batch.nbytes


def _scattered(
    batches: Batches, schema: pa.Schema, count: int, parts_of: Callable[[pa.Table], Vector], stem: Path, most: int
) -> PartitionedRows:
    parts = PartitionedRows(schema, count, 0, stem)
    try:
        for table in RowRun(batches).tables(math.inf, most // 2):
            parts.add(table, Arrangement.by_part(parts_of(table)))
        parts.seal()
    except BaseException:
        parts.close()
        raise
    return parts


@contextmanager
def _written(session: Session, query: str) -> Iterator[SpilledTable]:
    assert session.limits
    name = session.name("long_rows")
    rows = SpilledTable(session.db, name, session.folder / name, session.limits)
    try:
        rows.append(query)
        yield rows
    finally:
        rows.delete()


def _read(files: Sequence[Path]) -> Iterator[pa.RecordBatch]:
    for path in files:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for group in range(file.num_row_groups):
                yield from filter(len, file.read_row_group(group, use_threads=False).to_batches())


def sort_key(order: Sequence[str]) -> str:
    """SQL for bytes that sort as these values do, with NULL first."""
    modified = (f"{value}, 'ASC NULLS FIRST'" for value in order)
    return f"create_sort_key({listed(modified)})"


def order_by(order: Sequence[str]) -> str:
    return f"ORDER BY {listed(f'{value} NULLS FIRST' for value in order)}"


def first_rows(
    session: Session, rows: str, order: Sequence[str], count: int, *, length: str = "0", most_bytes: int = 0
) -> str:
    """A query for the first `count` rows, or up to the one whose `length` takes them past `most_bytes`."""
    if not session.limits:
        first = f"FROM {rows} {order_by(order)} LIMIT {count}"
        before = f"sum({length}) OVER ({order_by(order)} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        return first if length == "0" else f"FROM ({first}) QUALIFY coalesce({before}, 0) <= {most_bytes}"
    # Only keys are sorted. The last one that is taken then picks the rows.
    key = sort_key(order)
    last, copies, used = b"", 0, 0
    with closing(sorted_rows(session, f"SELECT {key} AS sort_key, ({length})::BIGINT AS size FROM {rows}")) as tables:
        keys = (row for table in tables for row in zip(*table.to_pydict().values(), strict=True))
        for _, (own, size) in zip(range(count), keys, strict=False):
            last, copies = own, copies + 1 if own == last else 1
            if (used := used + size) > most_bytes:
                break
    bound = f"unhex('{last.hex()}')"
    return f"FROM {rows} WHERE {key} < {bound} UNION ALL (FROM {rows} WHERE {key} = {bound} LIMIT {copies})"
