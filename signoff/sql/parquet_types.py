"""The types under which DuckDB reads a Parquet file's columns.

Asking takes longer than comparing a small table, so its answer for each kind of column is remembered.
"""

import gc
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb.sqltypes import DuckDBPyType

from signoff.sql.duck import Database, parquet_scan

_ANSWERS: dict[Hashable, DuckDBPyType] = {}
# A footer takes ten times its stored size in memory, and each side's are held until the run ends.
_KEPT_BYTES, _GARBAGE_BYTES = 2**16, 2**23


class Footers:
    """Those of one side's files. Only a few small ones are kept, and the others are read each time."""

    _dropped = 0
    """The bytes of those that no side has kept, since the last collection."""

    def __init__(self) -> None:
        self._kept: dict[Path, pq.FileMetaData] = {}
        self._room = _KEPT_BYTES

    def get(self, file: Path) -> pq.FileMetaData | None:
        """None for some files that DuckDB can read, but Arrow cannot."""
        if file in self._kept:
            return self._kept[file]
        with suppress(OSError, UnicodeError, pa.ArrowException), pa.OSFile(str(file)) as opened:
            footer = pq.read_metadata(opened)
            if footer.serialized_size <= self._room:
                self._room -= footer.serialized_size
                self._kept[file] = footer
            elif (dropped := Footers._dropped + footer.serialized_size) < _GARBAGE_BYTES:
                Footers._dropped = dropped
            else:
                # A footer and its schema refer to each other, and Python does not see how large they are.
                Footers._dropped = 0
                gc.collect()
            return footer
        return None

    def readable(self, files: Iterable[Path]) -> Iterator[pq.FileMetaData]:
        return (footer for file in files if (footer := self.get(file)) is not None)


def column_types(db: Database, path: Path, footer: pq.FileMetaData) -> list[tuple[str, DuckDBPyType]]:
    """With the names that DuckDB gives them."""
    kinds = _kinds(footer)
    if kinds and all(kind in _ANSWERS for kind in kinds.values()):
        return [(name, _ANSWERS[kind]) for name, kind in kinds.items()]
    with db.cursor() as cursor:
        relation = cursor.sql(f"FROM {parquet_scan([path])}")
        found = list(zip(relation.columns, relation.types, strict=True))
    if list(kinds) == [name for name, _ in found]:
        _ANSWERS.update((kinds[name], stored) for name, stored in found)
    return found


def _kinds(footer: pq.FileMetaData) -> dict[str, Hashable]:
    """By name, all that the footer says of each column's type. Nothing, if DuckDB might read more into the file."""
    schema = footer.schema
    leaves = [schema.column(number) for number in range(footer.num_columns)]
    # DuckDB renames an empty or repeated name, and takes geometries from the file's own metadata.
    if len({leaf.name.lower() for leaf in leaves}) < len(leaves) or b"geo" in (footer.metadata or ()):
        return {}
    kinds: dict[str, Hashable] = {}
    for leaf in leaves:
        logical = leaf.logical_type
        if leaf.path != leaf.name or leaf.max_repetition_level or not leaf.name.isidentifier():
            return {}
        # Arrow shows an old writer's time as one in UTC, but DuckDB gives only the latter a zone.
        if logical.type in ("UNKNOWN", "UNDEFINED", "TIME"):
            return {}
        kinds[leaf.name] = leaf.physical_type, leaf.length, logical.to_json(), leaf.converted_type
    return kinds
