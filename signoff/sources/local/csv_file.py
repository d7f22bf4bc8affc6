"""Read a CSV or TSV file's rows as text, losing none."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice

import pyarrow as pa

from signoff.contract.connection import Connection
from signoff.errors import SignoffError
from signoff.sources.local.csv_layout import SAMPLE_BYTES, find_layout
from signoff.sources.local.csv_parser import STAND_IN, BrokenError, Parser
from signoff.sources.local.csv_syntax import LINE_END, MalformedError
from signoff.sources.local.folders import Part
from signoff.sources.local.text_file import MOST_ROW_BYTES, TextFile, open_text, wrong_encoding
from signoff.sources.source import Column


class CsvFile(TextFile):
    def __init__(self, part: Part, connection: Connection) -> None:
        super().__init__(part, connection)
        with open_text(part, connection.encoding) as stream:
            head = stream.read(SAMPLE_BYTES)
        whole = len(head) < SAMPLE_BYTES
        try:
            text = codecs.getincrementaldecoder("utf-8-sig")().decode(head, whole)
        except UnicodeDecodeError as error:
            raise wrong_encoding(f"{part.name}:{_lines(head[: error.start]) + 1}", connection.encoding) from None
        if re.match(r"[^\r\n]*\0", text):
            raise wrong_encoding(part.name, connection.encoding)
        self._layout = find_layout(text, whole, connection, part.name)
        self.columns = [Column(name, None, "text") for name in self._layout.names.values()] if self._layout else []
        if self._layout:
            self.separator = self._layout.separator
            above = islice(re.finditer(LINE_END + rb"|\Z", head), self._layout.header.last_line)
            self._start = max(match.end() for match in above)

    def batches(self, keyed: bool, size: int) -> Iterator[pa.Table]:
        assert self._layout
        self.skipped_lines = self._layout.header.line - 1
        parser = Parser(self._layout, self.connection, keyed)
        with open_text(self.part, self.connection.encoding) as stream:
            stream.read(self._start)
            try:
                for offset, block in parser.syntax.blocks(self._reader(stream, size, parser)):
                    try:
                        yield from parser.parse(block)
                    except BrokenError as broken:
                        raise self._refusal(parser, offset + broken.offset, broken) from None
            except MalformedError as malformed:
                raise self._refusal(parser, malformed.offset, _malformed(malformed.text)) from None
        self.skipped_lines += parser.skipped

    def _reader(self, stream: pa.NativeFile, size: int, parser: Parser) -> Callable[[], bytes]:
        if not parser.long_separator:
            return lambda: stream.read(size)
        held = b""

        def read() -> bytes:
            nonlocal held
            text = held + (more := stream.read(size))
            if STAND_IN in more:
                cause = "the file holds the control character U+001F, which a long separator cannot be read beside"
                raise SignoffError(cause, "Export it with a separator of one character.", place=self.part.name)
            text = text.replace(parser.long_separator, STAND_IN)
            # The end may be the first half of a separator.
            end = len(text) - (len(parser.long_separator) if more else 0)
            text, held = text[: max(end, 0)], text[max(end, 0) :]
            return text or (read() if more else b"")

        return read

    def _refusal(self, parser: Parser, offset: int, broken: BrokenError) -> SignoffError:
        """Lines are counted only now, by reading the file again."""
        assert self._layout
        line, last = self._layout.header.last_line + 1, b""
        with open_text(self.part, self.connection.encoding) as stream:
            stream.read(self._start)
            read = self._reader(stream, SAMPLE_BYTES, parser)
            while offset > 0 and (text := read()[:offset]):
                line += _lines(last + text) - _lines(last)
                offset, last = offset - len(text), text[-1:]
        place = f"{self.part.name}:{line}"
        if broken.text is None:
            return wrong_encoding(place, self.connection.encoding)
        shown = broken.text[:300].replace(STAND_IN, parser.long_separator or STAND_IN).splitlines() or [b""]
        return SignoffError(broken.cause, broken.remedy, place=place, detail=shown[0].decode(errors="replace"))


def _malformed(text: bytes) -> BrokenError:
    limit = f" within {MOST_ROW_BYTES // 2**20} MiB" * (len(text) > MOST_ROW_BYTES)
    return BrokenError(
        0,
        text,
        f"a quoted field does not end{limit}, or has text after its closing quote",
        "Double each quote inside a field. If the file quotes nothing, set the connection's `quote: none` "
        "(`--quote none` for `diff`).",
    )


def _lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
