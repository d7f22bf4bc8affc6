"""The types under which DuckDB reads a Parquet file's columns.

Asking takes longer than comparing a small table, so its answer for each kind of column is remembered.
"""

from collections.abc import Hashable
from pathlib import Path

import pyarrow.parquet as pq
from duckdb.sqltypes import DuckDBPyType

from signoff.sql.duck import Database, parquet_scan
from signoff.sql.footers import schema_in

_ANSWERS: dict[Hashable, DuckDBPyType] = {}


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
    schema = schema_in(footer)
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
