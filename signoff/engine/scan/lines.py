"""Compare two CSV files line by line, so that only the lines that differ are split into values and typed.

A line is set aside only with a partner of the same bytes, where its key stands once on each side, and where every
line of both files has the form of its file's first lines. Those always stay, and give the columns their types.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from signoff.connect.source import CsvLines, StageRequest
from signoff.core.contract.base import SIDES, Side
from signoff.core.contract.names import fold
from signoff.core.errors import SignoffError
from signoff.engine.job import Job
from signoff.engine.scan.arrow.arrays import Vector, arrow, integers, spans
from signoff.engine.scan.arrow.batches import RowRun, UnsuitedError
from signoff.engine.scan.arrow.sieve import OutOfRangeError, Sieve
from signoff.engine.scan.line_forms import LineForm, line_form
from signoff.engine.scan.result import MatchedUnstaged
from signoff.engine.stage.paired_table import PairedTable
from signoff.engine.stage.sources import Sources
from signoff.engine.stage.staging import StagedInputs
from signoff.sql.duck import connect

# A smaller file is sooner read in the usual way.
LEAST_BYTES = 2**22
FIRST_LINES = 512
BLOCK_BYTES = 2**23
_MOST_LINE_BYTES = 2**16
# The pattern for more columns outgrows what its automaton can keep.
_MOST_COLUMNS = 100
_NEWLINE, _QUOTE = b'\n"'


def by_lines(
    job: Job, sources: Sources, paired: PairedTable, wanted: Mapping[str, StageRequest], progress: Callable[[str], None]
) -> tuple[StagedInputs, MatchedUnstaged] | None:
    """None where all rows have to be read."""
    if not _compares_as_written(job, paired):
        return None
    files = {side: found for side in SIDES if (found := sources.of(wanted[side].relation).lines(wanted[side]))}
    if len(files) < len(SIDES) or any(each.path.stat().st_size < LEAST_BYTES for each in files.values()):
        return None
    source, target = files.values()
    if source.separator != target.separator or list(map(fold, source.names)) != list(map(fold, target.names)):
        return None
    with suppress(UnsuitedError):
        with suppress(OutOfRangeError):
            return _sifted(job, paired, files, progress, guess_order=True)
        return _sifted(job, paired, files, progress, guess_order=False)
    return None


def _compares_as_written(job: Job, paired: PairedTable) -> bool:
    pairs = paired.pairing.pairs
    if job.summarize or not paired.pairing.key or job.contract.by_type or paired.table.by_type:
        return False
    whole = all(len(paired.descriptions[side].columns) == len(pairs) <= _MOST_COLUMNS for side in SIDES)
    return whole and all(
        list(map(fold, pair.reads)) == [fold(pair.name)] and not pair.rule.leeway.normalize for pair in pairs
    )


def _sifted(
    job: Job, paired: PairedTable, files: Mapping[Side, CsvLines], progress: Callable[[str], None], *, guess_order: bool
) -> tuple[StagedInputs, MatchedUnstaged]:
    key = [files["target"].names.index(name) for name in paired.pairing.key]
    heads = {side: _first_lines(lines) for side, lines in files.items()}
    with connect(paired.folder, job.memory // 8) as db:
        forms = {s: line_form(db, heads[s], files[s].separator, len(files[s].names), key) for s in SIDES}
    numeric = [all(form.columns[position] == "integer" for form in forms.values()) for position in key]
    paths = {side: paired.folder / f"{side}-lines.csv" for side in SIDES}
    kept, turn = dict.fromkeys(SIDES, 0), threading.Lock()
    rows = {
        side: _LineRows(files[side], heads[side], forms[side], key, numeric, mark, guess_order=guess_order)
        for mark, side in enumerate(SIDES, 1)
    }
    # Each of its lines either equals one of the source's, which has the form, or is kept.
    rows["target"].checks_all = forms["target"] != forms["source"]
    with ExitStack() as stack:
        outputs = {side: stack.enter_context(path.open("wb")) for side, path in paths.items()}

        def keep(side: Side, table: pa.Table) -> None:
            lines = b"".join(table["line"].to_pylist())
            if not rows[side].checks_all:
                rows[side].check(lines)
            with turn:
                kept[side] += len(table)
                outputs[side].write(lines)

        names = rows["source"].schema.names
        Sieve(rows, names[: len(key)], names[len(key) :], keep, paired.folder, job.memory // 2, progress).sift()
    try:
        staged = {side: files[side].stage(paths[side]) for side in SIDES}
    except SignoffError:
        # Out of its place a line may read otherwise, such as a last one that looks like a footer.
        raise UnsuitedError from None
    if any(staged[side].rows != kept[side] for side in SIDES):
        raise UnsuitedError
    same = rows["source"].count - kept["source"]
    return StagedInputs({s: replace(staged[s], rows=rows[s].count) for s in SIDES}, {}), MatchedUnstaged(
        same, {}, {}, frozenset()
    )


def _first_lines(lines: CsvLines) -> bytes:
    with lines.path.open("rb") as file:
        file.seek(lines.start)
        found = list(islice(iter(lambda: file.readline(_MOST_LINE_BYTES), b""), FIRST_LINES))
    if not all(line.endswith(b"\n") for line in found):
        raise UnsuitedError
    return b"".join(found)


class _LineRows:
    """Each line with its key. The first lines have a mark that only their side has, so they are never set aside."""

    def __init__(
        self,
        lines: CsvLines,
        head: bytes,
        form: LineForm,
        key: Sequence[int],
        numeric: Sequence[bool],
        mark: int,
        *,
        guess_order: bool,
    ) -> None:
        keys = [(f"key{n}", pa.int64() if integer else pa.binary()) for n, integer in enumerate(numeric)]
        self.schema = pa.schema([*keys, ("line", pa.binary()), ("mark", pa.int8())])
        line_bytes = len(head) / head.count(b"\n")
        self.row_bytes = line_bytes + 16 * len(key)
        self.count = int(lines.path.stat().st_size / line_bytes)
        self._lines, self._form, self._key, self._mark = lines, form, key, mark
        self._head, self._read, self._line_bytes = head, 0, line_bytes
        self._guesses_order = guess_order and numeric[0]
        self.checks_all = True
        self._turn = threading.Lock()

    def runs(self, rows: int, threads: int, leading: str) -> list[RowRun]:
        """Stretches of the file. If their first keys rise, as those of the first lines do, it is probably sorted."""
        starts, firsts, size = [self._lines.start], [self._head], self._lines.path.stat().st_size
        with self._lines.path.open("rb") as file:
            step = math.ceil(rows * self._line_bytes)
            while (start := _line_start(file, starts[-1] + max(step, len(firsts[-1])))) < size:
                starts.append(start)
                firsts.append(file.readline(_MOST_LINE_BYTES).removesuffix(b"\n") + b"\n")
        runs = [RowRun(partial(self._steps, start, end), rows) for start, end in pairwise([*starts, size])]
        if not self._guesses_order:
            return runs
        keys = integers(self._batch(b"".join(firsts), 0).column(leading))
        if (keys[1:] < keys[:-1]).any():
            return runs
        lows = [int(keys[0]), *keys[self._head.count(b"\n") :].tolist()]
        return [replace(run, span=(low, low)) for run, low in zip(runs, lows, strict=True)]

    def close(self) -> None:
        """Each run closes its own file."""

    def _steps(self, start: int, end: int) -> Iterator[pa.RecordBatch]:
        with self._lines.path.open("rb") as file:
            while start < end:
                is_head = start == self._lines.start
                stop = start + len(self._head) if is_head else _line_start(file, min(start + BLOCK_BYTES, end))
                file.seek(start)
                block = file.read(stop - start)
                if not block or stop > end:
                    raise UnsuitedError  # The file has changed.
                batch = self._batch(block if block.endswith(b"\n") else block + b"\n", self._mark * is_head)
                with self._turn:
                    self.count = self._read = self._read + len(batch)
                yield batch
                start = stop

    def check(self, lines: bytes) -> None:
        """That they have this file's form."""
        whole = _between(lines, np.array([0, len(lines)]))
        try:
            whole.cast(pa.string())
        except pa.ArrowInvalid:
            raise UnsuitedError from None
        # The reader has to see what may be the NULL marker of a tool that writes escapes.
        if not pc.match_substring_regex(whole, self._form.pattern)[0].as_py() or (b"\\" in lines and b"\\N" in lines):
            raise UnsuitedError

    def _batch(self, block: bytes, mark: int) -> pa.RecordBatch:
        block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
        if self.checks_all:
            self.check(block)
        octets = np.frombuffer(block, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(octets == _NEWLINE) + 1])
        keys = []
        for (first, end), kind in zip(self._key_fields(block, starts), self.schema.types, strict=False):
            quoted = (octets[first] == _QUOTE) & (end - first > 1)
            text = spans(block, first + quoted, end - quoted)
            try:
                keys.append(text if kind == pa.binary() else text.view(pa.string()).cast(kind))
            except (pa.ArrowInvalid, UnicodeError):
                raise UnsuitedError from None
        marks = arrow(np.full(len(starts) - 1, mark, np.int8))
        return pa.RecordBatch.from_arrays([*keys, _between(block, starts), marks], schema=self.schema)

    def _key_fields(self, block: bytes, starts: Vector) -> list[tuple[Vector, Vector]]:
        """Where each starts and ends in each line."""
        octets, separator, width = np.frombuffer(block, np.uint8), self._lines.separator, len(self._lines.names)
        firsts, newlines = starts[:-1], starts[1:] - 1
        if list(self._key) == [0] and not (octets[firsts] == _QUOTE).any():
            lengths = integers(pc.find_substring(_between(block, starts), separator))
            return [(firsts, np.where(lengths < 0, newlines, firsts + lengths))]
        ends: Vector = np.flatnonzero((octets == ord(separator)) | (octets == _NEWLINE))
        if _QUOTE in block:
            ends = ends[np.searchsorted(np.flatnonzero(octets == _QUOTE), ends) % 2 == 0]
        if not np.array_equal(ends[width - 1 :: width], newlines):
            raise UnsuitedError
        return [(ends[at - 1 :: width] + 1 if at else firsts, ends[at::width]) for at in self._key]


def _line_start(file: BinaryIO, position: int) -> int:
    """Move to the first from that position on, or to the end of the file."""
    file.seek(position - 1)
    if not file.readline(_MOST_LINE_BYTES).endswith(b"\n") and file.read(1):
        raise UnsuitedError
    return file.tell()


def _between(block: bytes, offsets: Vector) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
