"""The sieve for a table with a key. It sets aside what the sieve in SQL does, or less, in half the time.

A join of a large table waits on memory for each value. Here rows first move to parts that fit the caches.
"""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from signoff.core.contract.base import SIDES, Side
from signoff.core.errors import SignoffError
from signoff.engine.scan.arrow.batches import ArrowRows, RowRun, UnsuitedError
from signoff.engine.scan.arrow.pairing import Mapper, unsettled
from signoff.engine.scan.arrow.parts import Hashes, PartitionedRows, Ranges
from signoff.engine.scan.sieve import SMALL_TABLE

T = TypeVar("T")

PART_ROWS = 2**17
# Each table that is read gives each part a slice. Parts grow with the table, to keep slices about this long.
_USUAL_SLICE, LEAST_SLICE = 1500, 100
# Fewer rows will do where a slice has this much of each column.
_LEAST_SLICE_BYTES = 2**12
_THREAD_BYTES = 2**27
# A thread holds a part of each side, and copies of some of their columns.
_COPIES = 4
# Parts on disk cost hardly more time than in memory, so this only spares the disk.
HELD_SHARE = 0.4


class OutOfRangeError(UnsuitedError):
    """A side is not as sorted as its runs' spans said."""


def threads_for(memory: int, rows: int) -> int:
    return max(min(int(pa.cpu_count()), memory // _THREAD_BYTES), 1) if rows > SMALL_TABLE else 1


def on_threads(work: Callable[[T], None], items: Iterable[T], threads: int) -> None:
    """The first failure ends the work."""
    if threads == 1:
        for item in items:
            work(item)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class Sieve:
    rows: Mapping[Side, ArrowRows]
    key: Sequence[str]
    compared: Sequence[str]
    keep: Callable[[Side, pa.Table], None]
    """Takes the rows that are not set aside."""
    folder: Path
    memory: int
    progress: Callable[[str], None]
    watch: Callable[[pa.Table], None] | None = None
    """Sees each row of the source once, which spares a summary its own reading."""

    def __post_init__(self) -> None:
        self.count = max(side.count for side in self.rows.values())
        self.row_bytes = max(side.row_bytes for side in self.rows.values())
        self.threads = threads_for(self.memory, self.count)
        self.seen = dict.fromkeys(SIDES, 0)
        self.turn = threading.Lock()

    def sift(self) -> None:
        with ExitStack() as self.stack:
            if self.count <= PART_ROWS and self.count * self.row_bytes * _COPIES <= 1.5 * self.memory:
                self._at_once()
            else:
                self._in_parts()
        # A row that is in no part would count as the same on both sides.
        if any(self.seen[side] != self.rows[side].count for side in SIDES):
            raise SignoffError("the table's parts do not add up to it", "Keep other programs out of the work folder.")

    def _at_once(self) -> None:
        self.progress("comparing rows")
        tables: dict[Side, pa.Table] = {}

        def read(side: Side) -> None:
            tables[side] = self._whole(side, self.rows[side].runs(PART_ROWS, 1, self.key[0]), self.memory * 2 // 5)

        on_threads(read, SIDES, self.threads)
        with ThreadPoolExecutor(self.threads) as pool:
            self._compare(tables, pool.map if self.threads > 1 else map)

    def _in_parts(self) -> None:
        held = int(self.memory * HELD_SHARE)
        most = (self.memory - held) // (self.threads * _COPIES)
        wanted = max(PART_ROWS, math.isqrt(_USUAL_SLICE * self.count) if LEAST_SLICE else 0)
        size = max(min(wanted, int(most / self.row_bytes / 1.5)), 1)
        slice_rows = size * size / max(self.count, 1)
        if slice_rows < LEAST_SLICE and slice_rows * self.row_bytes < _LEAST_SLICE_BYTES * len(self.compared):
            raise UnsuitedError
        runs = {side: self.rows[side].runs(size, self.threads, self.key[0]) for side in SIDES}
        ordered, division = self._division(runs, size, most)
        loose = [side for side in SIDES if side != ordered]
        scattered = {}
        for side in loose:
            stem = self.folder / f"{side}-parts"
            scattered[side] = PartitionedRows(self.rows[side].schema, division.count, held // len(loose), stem)
            self.stack.enter_context(closing(scattered[side]))

        def scatter(side: Side, run: RowRun) -> None:
            for table in run.tables(min(size, _USUAL_SLICE * division.count), most):
                self.progress(f"dividing the {side}")
                self._show(side, table)
                scattered[side].add(table, division.arrange(table))

        def compare(part: int) -> None:
            self.progress(f"comparing rows, part {part + 1} of {division.count}")
            tables = {side: scattered[side].take(part) for side in loose}
            if ordered and isinstance(division, Ranges):
                tables[ordered] = self._whole(ordered, [runs[ordered][part]], 2 * most)
                if not division.holds(part, tables[ordered]):
                    raise OutOfRangeError
            self._compare(tables, map)

        for side in loose:
            on_threads(partial(scatter, side), runs[side], self.threads)
            scattered[side].seal(2 * most)
        on_threads(compare, range(division.count), self.threads)

    def _division(
        self, runs: Mapping[Side, Sequence[RowRun]], size: int, most: int
    ) -> tuple[Side | None, Ranges | Hashes]:
        """Also the side whose runs are the parts already."""
        for side in SIDES:
            fits = all(run.rows * self.row_bytes <= 1.5 * most for run in runs[side])
            if fits and len(runs[side]) < 2**16 and (ranges := Ranges.between(runs[side], self.key[0])):
                return side, ranges
        return None, Hashes(self.key, math.ceil(self.count / size) or 1)

    def _whole(self, side: Side, runs: Sequence[RowRun], most: int) -> pa.Table:
        batches, used = [], 0
        for batch in (batch for run in runs for batch in run.steps()):
            batches.append(batch)
            if (used := used + batch.get_total_buffer_size()) > most:
                raise UnsuitedError
        table = pa.Table.from_batches(batches, self.rows[side].schema)
        self._show(side, table)
        return table

    def _show(self, side: Side, table: pa.Table) -> None:
        if side == "source" and self.watch:
            self.watch(table)

    def _compare(self, tables: Mapping[Side, pa.Table], each: Mapper) -> None:
        # Rows that a key of one column has paired agree in it.
        compared = [name for name in self.compared if [name] != list(self.key)]
        left = unsettled(tables["source"], tables["target"], self.key, compared, each)
        for side, table in zip(SIDES, left, strict=True):
            self.keep(side, table)
            with self.turn:
                self.seen[side] += len(tables[side])
