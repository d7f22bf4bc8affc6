"""Find out whether a table's rows are so long that its work has to be divided by bytes.

DuckDB passes 2,048 rows at a time through each expression, and its memory limit does not count their copies.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from signoff.connect.source import StagedRows
from signoff.engine.budget import VECTOR_ROWS, batch_bytes, blaming_row_groups, byte_limits
from signoff.sql.duck import UNPACKED, parquet_scan, quote
from signoff.sql.footers import schema_in
from signoff.sql.session import Session, listed

_READ_BYTES = 2**16
_LENGTHS = {"VARCHAR": "strlen", "JSON": "strlen", "BLOB": "octet_length"}


@dataclass(frozen=True)
class TextSizes:
    """Of each row's texts and BLOBs together, in bytes."""

    mean: float
    in_long_rows: int
    """The sum over the rows that have more than their share of a batch."""


def length_of(columns: Iterable[tuple[str, str]]) -> str:
    """SQL for the bytes of a row's texts and BLOBs, from each column's SQL and store."""
    lengths = [f"coalesce({_LENGTHS[store]}({sql}), 0)" for sql, store in columns if store in _LENGTHS]
    return f"list_sum([{', '.join(lengths)}])" if len(lengths) > 100 else " + ".join(lengths) or "0"


def text_sizes(session: Session, length: str, relations: Iterable[str], memory: int) -> TextSizes:
    """Of all rows, since long texts often gather at one end of a table."""
    rows = " UNION ALL ".join(f"SELECT {length} AS size FROM {relation}" for relation in relations)
    long = f"sum(size) FILTER (size > {batch_bytes(memory) // VECTOR_ROWS})"
    mean, in_long_rows = session.row(f"SELECT avg(size), {long} FROM ({rows})")
    return TextSizes(mean or 0, in_long_rows or 0)


def limit_if_long(session: Session, sizes: TextSizes, memory: int) -> None:
    """A join or a sort may bring any rows into one batch, so it counts that the long ones would fill it."""
    if sizes.in_long_rows > batch_bytes(memory):
        session.limit_bytes(byte_limits(memory, session.threads))


def limit_for_files(session: Session, sides: Iterable[StagedRows], memory: int) -> None:
    """Values are read only where the files' footers and dictionaries leave room for long ones."""
    for side in sides:
        names, most = {column.name for column in side.columns}, batch_bytes(memory)
        if session.limits or not any(_may_be_long(file, side.footers.get(file), names, most) for file in side.files):
            continue
        rows = parquet_scan(side.files)
        length = length_of((quote(name), store) for name, store in session.stores(f"FROM {rows}") if name in names)
        with blaming_row_groups(side.files, memory):
            limit_if_long(session, text_sizes(session, length, [rows], memory), memory)


def with_json_in_batches(session: Session, side: StagedRows, memory: int) -> StagedRows:
    """Reading JSON copies each value dozens of times, so long values are first put into small row groups."""
    if not session.limits or all(column.type != "json" for column in side.columns):
        return side
    query = f"SELECT {listed(quote(column.name) for column in side.columns)} FROM {parquet_scan(side.files)}"
    path = session.folder / f"{session.name('repacked')}.parquet"
    with blaming_row_groups(side.files, memory):
        session.write(query, path, UNPACKED)
    alike = session.stores(query) == session.stores(f"FROM {parquet_scan([path])}")
    return replace(side, files=(path,), in_place=False) if alike else side


def _may_be_long(path: Path, footer: pq.FileMetaData | None, names: Collection[str], most: int) -> bool:
    """Whether the rows that DuckDB reads at once may hold more than `most` bytes."""
    if footer is None:
        return True
    with suppress(OSError, pa.ArrowException):
        leaves = dict(enumerate(schema_in(footer)))
        texts = [
            n
            for n, leaf in leaves.items()
            if leaf.physical_type.endswith("BYTE_ARRAY") and leaf.logical_type.type != "DECIMAL" and leaf.path in names
        ]
        with pa.OSFile(str(path)) as opened:
            file = pq.ParquetFile(
                opened, metadata=footer, read_dictionary=texts, buffer_size=_READ_BYTES, pre_buffer=False
            )
            return any(size > most for group in range(footer.num_row_groups) for size in _bounds(file, group, texts))
    # Arrow cannot read all that DuckDB can.
    return True


def _bounds(file: pq.ParquetFile, number: int, columns: Collection[int]) -> Iterator[float]:
    """Rising estimates for one batch of a row group. The first needs no page to be read, which may be huge."""
    group = file.metadata.row_group(number)
    share = min(VECTOR_ROWS / max(group.num_rows, 1), 1)
    chunks = {column: group.column(column) for column in columns}
    sizes = {column: chunk.total_uncompressed_size for column, chunk in chunks.items()}
    yield share * sum(sizes.values())
    for column, chunk in chunks.items():
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            # Each value may repeat all of the one before it.
            sizes[column] *= chunk.num_values
        elif chunk.has_dictionary_page and chunk.num_values:
            sizes[column] = max(sizes[column], chunk.num_values * _longest_entry(file, number, column))
        yield share * sum(sizes.values())


def _longest_entry(file: pq.ParquetFile, group: int, column: int) -> int:
    """Of a column's dictionary, which comes whole with its first row."""
    if length := schema_in(file.metadata).column(column).length:
        return int(length)
    values = next(file.reader.iter_batches(1, [group], [column], use_threads=False)).column(0)
    if not pa.types.is_dictionary(values.type):
        # Arrow keeps no dictionary for some types, so any one value may take up the whole column.
        return int(file.metadata.row_group(group).column(column).total_uncompressed_size)
    return int(pc.max(pc.binary_length(values.dictionary)).as_py() or 0)
