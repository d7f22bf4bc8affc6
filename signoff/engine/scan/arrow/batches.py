"""Take a side's rows out of the engine as Arrow tables, and hand chosen rows back."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from signoff.engine.scan.arrow.arrays import octets, sliced, whole
from signoff.engine.shape.typed_table import SideRows
from signoff.sql.duck import parquet_scan
from signoff.sql.footers import schema_in
from signoff.sql.session import Session, listed
from signoff.sql.values import Typed

# The stores whose values pass through Arrow and Parquet unchanged.
_TYPES = {
    "TINYINT": pa.int8(), "SMALLINT": pa.int16(), "INTEGER": pa.int32(), "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(), "USMALLINT": pa.uint16(), "UINTEGER": pa.uint32(), "UBIGINT": pa.uint64(),
    "DOUBLE": pa.float64(), "BOOLEAN": pa.bool_(), "DATE": pa.date32(), "TIME": pa.time64("us"),
    "TIMESTAMP": pa.timestamp("us"), "TIMESTAMP_NS": pa.timestamp("ns"),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"), "VARCHAR": pa.string(), "UUID": pa.string(),
    "BLOB": pa.binary(),
}  # fmt: skip
# Sizes are only known once rows are read, since a dictionary hides them. So few are read at a time.
_STEP_ROWS, _STEP_COLUMNS = 16_384, 24
_TEXT_BYTES, _LAST_ASCII = 16, 0x7F
_GROUP_BYTES, _GROUP_TABLES = 2**23, 128


class UnsuitedError(Exception):
    """SQL has to do this work. It gives the same result, or the error that the user should see."""


@dataclass(frozen=True)
class RowRun:
    """Some of a side's rows, which one thread reads."""

    steps: Callable[[], Iterator[pa.RecordBatch]]
    rows: int = 0
    span: tuple[int, int] | None = None
    """The least and greatest value of the leading column, if that is an integer. It is a guess, which is checked."""

    def tables(self, rows: float, size: int) -> Iterator[pa.Table]:
        """Tables that end once they have that many rows, or bytes."""
        held: list[pa.RecordBatch] = []
        count = used = 0
        for batch in self.steps():
            held.append(batch)
            count, used = count + len(batch), used + batch.get_total_buffer_size()
            if count >= rows or used >= size:
                yield pa.Table.from_batches(held)
                held, count, used = [], 0, 0
        if count:
            yield pa.Table.from_batches(held)


class ArrowRows(Protocol):
    """One side."""

    schema: pa.Schema
    count: int
    """Exact once all runs are read."""
    row_bytes: float

    def runs(self, rows: int, threads: int, leading: str) -> list[RowRun]:
        """All rows, for that many threads, best in runs of that many rows. `RowRun.span` is of the column `leading`."""

    def close(self) -> None: ...


def arrow_schema(values: Mapping[str, Typed]) -> pa.Schema:
    def arrow_type(value: Typed) -> pa.DataType:
        if value.store in _TYPES:
            return _TYPES[value.store]
        if value.digits is None:
            raise UnsuitedError
        return pa.decimal128(sum(value.digits), value.digits[1])

    return pa.schema([(name, arrow_type(value)) for name, value in values.items()])


class EngineRows:
    """Rows that the engine has to work out."""

    def __init__(self, session: Session, relation: str, values: Mapping[str, Typed], row_bytes: float) -> None:
        self.schema, self.count, self.row_bytes = arrow_schema(values), session.size(relation), row_bytes
        self._session = session
        self._query = f"SELECT {listed(f'{value.sql} AS {name}' for name, value in values.items())} FROM {relation}"
        self._cursor: duckdb.DuckDBPyConnection | None = None

    def runs(self, rows: int, threads: int, leading: str) -> list[RowRun]:
        """They all draw on one result."""
        self._cursor = self._session.branch("arrow", self._session.folder).db
        turn, cursor = threading.Lock(), self._cursor
        cursor.execute("SET streaming_buffer_size = '32MB'")
        reader: pa.RecordBatchReader = cursor.sql(self._query).to_arrow_reader(min(rows, _STEP_ROWS))

        def steps() -> Iterator[pa.RecordBatch]:
            while True:
                with turn:
                    try:
                        batch = next(reader, None)
                    except (OSError, pa.ArrowException):
                        raise UnsuitedError from None
                if batch is None:
                    return
                yield batch if batch.schema == self.schema else batch.cast(self.schema)

        return [RowRun(steps)] * threads

    def close(self) -> None:
        if self._cursor:
            self._cursor.close()


class FileRows:
    """Rows that stand in Parquet files as they are compared, or only narrower."""

    def __init__(self, footers: Mapping[Path, pq.FileMetaData], origins: Mapping[str, str], schema: pa.Schema) -> None:
        self.schema, self.count = schema, sum(footer.num_rows for footer in footers.values())
        self._footers, self._origins = footers, origins
        self.room = 0
        """The bytes that one run may hold."""
        self.by_group = False
        """Whether each row group is read by itself, since its rows are long."""
        self.checked = [field.name for field in schema if field.type == pa.string()]
        """The engine refuses text that is not UTF-8, which Arrow does not look for by itself."""
        groups = [footer.row_group(n) for footer in footers.values() for n in range(footer.num_row_groups)]
        self.largest_group = max((group.total_byte_size for group in groups), default=0)
        widths = (_TEXT_BYTES if kind in (pa.string(), pa.binary()) else kind.bit_width / 8 for kind in schema.types)
        self.row_bytes = max(sum(widths), sum(group.total_byte_size for group in groups) / max(self.count, 1))

    @staticmethod
    def of(side: SideRows, values: Mapping[str, Typed], count: int) -> "FileRows | None":
        """`count` is the relation's, which tells whether it leaves rows out."""
        if not side.files or any(value.sql not in side.origins or value.store == "UUID" for value in values.values()):
            return None
        schema, origins = arrow_schema(values), {name: side.origins[value.sql] for name, value in values.items()}
        footers = {file: side.footers.get(file) for file in side.files}
        if any(footer is None for footer in footers.values()):
            return None
        with suppress(OSError, KeyError, pa.ArrowException):
            rows = FileRows(footers, origins, schema)
            if rows.count == count and all(map(rows._reads_alike, footers.values())):
                return rows
        return None

    def _reads_alike(self, footer: pq.FileMetaData) -> bool:
        """Whether Arrow and the engine are sure to find the same values."""
        stored = schema_in(footer).to_arrow_schema()
        if any(leaf.physical_type == "INT96" for leaf in schema_in(footer)):
            return False
        return all(_holds(field.type, stored.field(self._origins[field.name]).type) for field in self.schema)

    def runs(self, rows: int, threads: int, leading: str) -> list[RowRun]:
        """Neighbouring row groups, of about that many rows together."""
        runs, step = [], min(rows, _STEP_ROWS * (2 if threads <= 4 else 1))
        for file, footer in self._footers.items():
            paths = [leaf.path for leaf in schema_in(footer)]
            # A column `a.b` has the path of a struct's field.
            known = pa.types.is_integer(self.schema.field(leading).type) and paths.count(self._origins[leading]) == 1
            position = paths.index(self._origins[leading]) if known else None
            for numbers, count in _grouped([footer.row_group(n).num_rows for n in range(footer.num_row_groups)], rows):
                span = None if position is None else _span(footer.row_group(n).column(position) for n in numbers)
                runs.append(RowRun(partial(self._read, file, numbers, step), count, span))
        return runs

    def _read(self, path: Path, groups: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys(self._origins.values()))
        try:
            with pa.OSFile(str(path)) as opened:
                file = pq.ParquetFile(opened, metadata=self._footers[path], pre_buffer=False)
                together = [[group] for group in groups] if self.by_group else [groups]
                for stored in (each for some in together for each in self._columns(file, some, rows, names)):
                    arrays = [whole(_as(stored[self._origins[field.name]], field.type)) for field in self.schema]
                    batch = pa.RecordBatch.from_arrays(arrays, schema=self.schema)
                    for name in self.checked:
                        if octets(batch.column(name)).max(initial=0) > _LAST_ASCII:
                            batch.column(name).validate(full=True)
                    yield batch
        except (OSError, pa.ArrowException):
            raise UnsuitedError from None

    def _columns(
        self, file: pq.ParquetFile, groups: Sequence[int], rows: int, names: Sequence[str]
    ) -> Iterator[dict[str, pa.ChunkedArray]]:
        """A reader holds a page of each of its columns, so those of a wide table take turns."""
        *turns, last = (names[n : n + _STEP_COLUMNS] for n in range(0, len(names), _STEP_COLUMNS))
        earlier, size, start = [], 0, 0
        for turn in turns:
            batches = []
            for batch in file.iter_batches(rows, groups, turn, use_threads=False):
                batches.append(batch)
                if (size := size + batch.get_total_buffer_size()) > self.room:
                    raise UnsuitedError
            earlier.append(pa.Table.from_batches(batches))
        for batch in file.iter_batches(rows, groups, last, use_threads=False):
            # A turn with a dictionary ends a batch with each row group, so the turns' batches need not line up.
            parts = [*(table.slice(start, len(batch)) for table in earlier), pa.Table.from_batches([batch])]
            start += len(batch)
            yield {name: column for part in parts for name, column in zip(part.schema.names, part.columns, strict=True)}

    def close(self) -> None:
        """Each run closes its own file."""


def _holds(wanted: pa.DataType, stored: pa.DataType) -> bool:
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if pa.types.is_integer(stored) or pa.types.is_decimal(stored):
        return bool(pa.types.is_integer(wanted) or pa.types.is_decimal(wanted))
    if pa.types.is_timestamp(stored) and stored.tz:
        stored = pa.timestamp(stored.unit, "UTC")
    return bool(wanted == (pa.string() if stored in (pa.large_string(), pa.string_view()) else stored))


def _as(array: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if array.type == wanted:
        return array
    if pa.types.is_integer(array.type) and pa.types.is_decimal(wanted):
        # Arrow asks for room for the type's digits, and the plan has made room for the column's.
        array = array.cast(pa.decimal128(20, 0))
    return array.cast(wanted)


def _grouped(sizes: Sequence[int], rows: int) -> Iterator[tuple[list[int], int]]:
    numbers: list[int] = []
    count = 0
    for number, size in enumerate(sizes):
        if count and count + size > rows:
            yield numbers, count
            numbers, count = [], 0
        numbers.append(number)
        count += size
    if count:
        yield numbers, count


def _span(chunks: Iterable[Any]) -> tuple[int, int] | None:
    known = [chunk.statistics for chunk in chunks]
    if not all(each is not None and each.has_min_max for each in known):
        return None
    return min(each.min for each in known), max(each.max for each in known)


def plain_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """For a file that is soon deleted."""
    return pq.ParquetWriter(
        path, schema, compression="none", use_dictionary=False, write_statistics=False, store_schema=False,
        store_decimal_as_integer=True,
    )  # fmt: skip


class ParquetSink:
    """Rows on their way back to the engine. Several threads add to them."""

    def __init__(self, session: Session, word: str, values: Mapping[str, Typed]) -> None:
        self.count = self.bytes = 0
        self._session, self._word, self._values = session, word, values
        self._path = session.folder / f"{session.name(f'{word}_rows')}.parquet"
        self._writer: pq.ParquetWriter | None = None
        self._held: list[pa.Table] = []
        self._size = 0
        self._turn = threading.Lock()

    def add(self, table: pa.Table) -> None:
        if not len(table):
            return
        with self._turn:
            self.count += len(table)
            self._held.append(table.select(list(self._values)))
            self._size += (size := table.get_total_buffer_size())
            self.bytes += size
            if self._size >= _GROUP_BYTES or len(self._held) >= _GROUP_TABLES:
                self._write()

    def _write(self) -> None:
        table, self._held, self._size = pa.concat_tables(self._held).combine_chunks(), [], 0
        self._writer = self._writer or plain_writer(self._path, table.schema)
        limits = self._session.limits
        for group in sliced(table, limits.group(table.num_columns) if limits else 2 * _GROUP_BYTES):
            self._writer.write_table(group, row_group_size=122_880)

    def relation(self) -> str:
        """Their columns have the names and stores that they left with."""
        if self._held:
            self._write()
        self.close()
        stored = listed(f"{name if self.count else 'NULL'}::{v.store} AS {name}" for name, v in self._values.items())
        if self.count:
            relation = self._session.view(self._word, f"SELECT {stored} FROM {parquet_scan([self._path])}")
        else:
            relation = f"(SELECT {stored} WHERE false)"
        self._session.sizes[relation] = self.count
        return relation

    def close(self) -> None:
        if self._writer:
            self._writer.close()
