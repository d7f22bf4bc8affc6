"""Share out the process's memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from signoff.core.errors import SignoffError
from signoff.sql.duck import Database, literal, unglobbed
from signoff.sql.footers import Footers
from signoff.sql.spilled_table import ByteLimits

# Python, the libraries and DuckDB's own untracked buffers need room beside the engine's limit.
_RESERVE = 200 * 2**20
_ENGINE_SHARE = 0.85
# Of the engine's memory, what reading may take, and what the sieve's own margin allows for.
_MOST_FOR_READING, _USUAL_FOR_READING = 0.4, 0.1
_MOST_AT_ONCE = 8
VECTOR_ROWS = 2048
"""DuckDB works on this many rows at a time, or on a row group if that has fewer."""
# Diagnosing a text column makes some thirty copies of a batch, and a part is copied a few times.
_BATCHES, _PARTS = 256, 16
_LEAST_BATCH = 2**18
_SMALL_ROW_GROUP = 2**23


def engine_memory(process: int) -> int:
    return int(max(process - _RESERVE, _RESERVE) * _ENGINE_SHARE)


def batch_bytes(memory: int) -> int:
    """Rows are long if one batch of them holds more."""
    return max(memory // _BATCHES, _LEAST_BATCH)


def byte_limits(memory: int, threads: int) -> ByteLimits:
    """Each thread has a batch of its own, and all share one part."""
    return ByteLimits(batch_bytes(memory * 2 // max(threads, 2)), memory // _PARTS)


def tables_at_once(memory: int, queries: int = 0) -> int:
    """For small tables. Waiting takes no core, so a server that runs `queries` at once gets one table more."""
    return max(min(max(os.cpu_count() or 1, queries + 1), _MOST_AT_ONCE, memory // _RESERVE), 1)


def _largest_row_group(footers: Iterable[pq.FileMetaData]) -> int:
    """Its bytes once unpacked."""
    groups = (footer.row_group(number) for footer in footers for number in range(footer.num_row_groups))
    return max((group.total_byte_size for group in groups), default=0)


def has_large_row_groups(footers: Iterable[pq.FileMetaData]) -> bool:
    """Then a table needs `fitted_to`, however few rows it has."""
    return _largest_row_group(footers) > _SMALL_ROW_GROUP


@contextmanager
def blaming_row_groups(files: Sequence[Path], memory: int) -> Iterator[None]:
    """For reading files as they come. DuckDB cannot read less of a row group than one batch."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        if (size := _largest_row_group(Footers().readable(files))) < memory * _MOST_FOR_READING:
            raise
        raise SignoffError(
            f"a Parquet row group of {size // 2**20:,} MiB has rows too long to be read within the memory",
            "Write the file with fewer rows in each row group, or raise `--memory`.",
        ) from None


@contextmanager
def fitted_to(db: Database, files: Sequence[Path], memory: int) -> Iterator[int]:
    """Yield the memory that reading these files leaves, with no more threads than it has room for.

    Each thread holds a whole row group, packed and unpacked, which for 300 columns is over half a gigabyte.
    """
    paths = ", ".join(literal(unglobbed(file)) for file in files)
    sizes = f"SELECT sum(total_compressed_size + total_uncompressed_size) AS size FROM parquet_metadata([{paths}])"
    query = f"SELECT coalesce(max(size), 1), current_setting('threads') FROM ({sizes} GROUP BY file_name, row_group_id)"
    [(largest, most)] = db.execute(query).fetchall()
    threads = max(min(most, int(memory * _MOST_FOR_READING / largest)), 1)
    db.execute(f"SET threads = {threads}")
    try:
        yield max(memory - max(threads * largest - int(memory * _USUAL_FOR_READING), 0), memory // 4)
    finally:
        db.execute(f"SET threads = {most}")
