"""Tell a Delta or Iceberg table from a folder of plain files."""

import os
from pathlib import Path

DELTA_LOG = "_delta_log"
ICEBERG_SUFFIX = ".metadata.json"


def holds_lake_tables(path: Path) -> bool:
    """Whether the path is such a table, or a folder with one directly inside."""
    if path.name.endswith(ICEBERG_SUFFIX):
        return True
    _, folders, _ = next(os.walk(path), ("", [], []))
    return any(_is_table(folder) for folder in (path, *(path / name for name in folders)))


def _is_table(folder: Path) -> bool:
    # A folder that may not be read is no table here. Its reader will name the cause.
    return os.path.isdir(folder / DELTA_LOG) or any(folder.glob(f"metadata/*{ICEBERG_SUFFIX}"))  # noqa: PTH112
