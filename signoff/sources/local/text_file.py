"""A file whose values are read as text: what CSV, JSON Lines and sheets have in common."""

import codecs
import gzip
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import pyarrow as pa

from signoff.contract.connection import Connection
from signoff.errors import SignoffError
from signoff.sources.local.folders import Part
from signoff.sources.source import Column

MOST_ROW_BYTES = 64 * 2**20
MOST_COLUMNS = 16_384

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Number(str):
    """The digits of a value that the file itself marks as a number."""


Cell = str | None


class TextFile(ABC):
    columns: Sequence[Column]
    """None at all if the file is empty."""
    separator: str | None = None

    def __init__(self, part: Part, connection: Connection) -> None:
        self.part = part
        self.connection = connection
        self.skipped_lines = 0
        self.decimal: Literal[".", ","] | None = connection.decimal
        self._version = _version(part)

    @abstractmethod
    def batches(self, keyed: bool, size: int) -> Iterator[pa.Table]:
        """All rows, in tables of about `size` bytes. `skipped_lines` and `decimal` are final after the last."""

    def refuse_if_changed(self) -> None:
        """The columns were found earlier than the rows were read, and an export may still be running."""
        if _version(self.part) != self._version:
            raise SignoffError("the file changed while it was read", "Run again.", place=self.part.name)

    def gather(self, rows: Iterable[Sequence[Cell]], size: int) -> Iterator[pa.Table]:
        """Batch the rows of a format that is read cell by cell."""
        batch: list[list[Cell]] = []
        held = 0
        for row in rows:
            batch.append([self._text(cell) for cell in row])
            held += sum(map(len, filter(None, row))) + 64 * len(row)
            if held > size:
                yield self._table(batch)
                batch, held = [], 0
        if batch:
            yield self._table(batch)

    def _text(self, cell: Cell) -> Cell:
        if not isinstance(cell, Number):
            return None if cell == self.connection.null else cell
        # A marked number shares its column's spelling with the numbers that are stored as text.
        if self.decimal is None and _LIKE_THOUSANDS.fullmatch(cell):
            self.decimal = "."
        return cell.replace(".", ",") if self.decimal == "," else cell

    def _table(self, rows: list[list[Cell]]) -> pa.Table:
        try:
            arrays = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]
        except UnicodeError:
            raise half_a_character(self.part) from None
        return pa.table(arrays, [column.name for column in self.columns])


def _version(part: Part) -> tuple[int, ...]:
    status = part.path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def open_text(part: Part, encoding: str) -> Iterator[pa.NativeFile]:
    """The file's text in UTF-8. The caller skips a byte order mark, and decodes the bytes or checks them."""
    try:
        "".encode(encoding)
    except LookupError:
        raise SignoffError(f"unknown encoding `{encoding}`", "Use a name such as `utf-8` or `cp1252`.") from None
    with gzip.open(part.path) if part.name.lower().endswith(".gz") else part.path.open("rb") as file:
        try:
            yield pa.transcoding_input_stream(pa.PythonFile(file, "r"), codecs.lookup(encoding).name, "utf-8")
        except UnicodeError:
            raise wrong_encoding(part.name, encoding) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            cause = "the file is not in gzip form, or is damaged or cut short"
            raise SignoffError(cause, "Copy or export it again.", place=part.name) from None


def half_a_character(part: Part) -> SignoffError:
    return SignoffError("the text holds half of a surrogate pair", "Export the file again.", place=part.name)


def wrong_encoding(place: str, encoding: str) -> SignoffError:
    return SignoffError(
        f"the text is not in the {encoding} encoding",
        "Name the file's own with the connection's `encoding`, such as `cp1252` or `utf-16` (`--encoding` for `diff`).",
        place=place,
    )
