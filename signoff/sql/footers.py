"""Parquet footers. One takes ten times its stored size in memory, and a table may have thousands."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_KEPT_BYTES = 2**16


def schema_in(footer: pq.FileMetaData) -> pq.ParquetSchema:
    """`footer.schema` would tie the two in a cycle, which stays until Python next looks for garbage."""
    return pq.ParquetSchema(footer)


def stored_bytes(file: Path) -> int:
    """Of its footer, by the length that stands before the closing `PAR1`. Whoever reads the file reports a fault."""
    with suppress(OSError), file.open("rb") as opened:
        opened.seek(-8, os.SEEK_END)
        return int.from_bytes(opened.read(4), "little")
    return 0


class Footers:
    """Those of one side's files. A few small ones are kept, and the others are read each time."""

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
            return footer
        return None

    def readable(self, files: Iterable[Path]) -> Iterator[pq.FileMetaData]:
        return (footer for file in files if (footer := self.get(file)) is not None)
