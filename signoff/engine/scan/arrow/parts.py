"""Divide both sides into parts that fit the processor's caches, so that equal keys always meet in one part."""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from signoff.engine.scan.arrow.arrays import Vector, arrow, flags, integers, whole
from signoff.engine.scan.arrow.batches import RowRun, UnsuitedError

# Neighbouring parts share a file, which is deleted once they are compared.
_FILES = 16


class Arrangement(NamedTuple):
    order: Vector
    """A table's rows, part after part."""
    counts: Sequence[int]

    @staticmethod
    def by_part(parts: Vector) -> "Arrangement":
        """From each row's part."""
        parts = parts.astype(np.uint16)
        return Arrangement(np.argsort(parts, kind="stable"), np.bincount(parts).tolist())


def _sorting(values: Vector) -> Vector:
    """As `argsort`, which takes several times as long as sorting the values with their positions in the low bits."""
    low, bits = values.min(), len(values).bit_length()
    if (int(values.max()) - int(low)).bit_length() + bits > 64:
        return np.argsort(values)
    packed = (values.astype(np.uint64) - low.astype(np.uint64)) << np.uint64(bits)
    packed |= np.arange(len(values), dtype=np.uint64)
    packed.sort()
    positions: Vector = packed & np.uint64(2**bits - 1)
    return positions.view(np.int64)


@dataclass(frozen=True)
class Ranges:
    """By the key's first column, cut where one side's runs end. That side then needs no dividing."""

    column: str
    bounds: Sequence[int]

    @staticmethod
    def between(runs: Sequence[RowRun], column: str) -> "Ranges | None":
        spans = [run.span for run in runs if run.span]
        if len(spans) < max(len(runs), 2) or any(one[1] >= other[0] for one, other in pairwise(spans)):
            return None
        return Ranges(column, [low for low, _ in spans[1:]])

    @property
    def count(self) -> int:
        return len(self.bounds) + 1

    def arrange(self, table: pa.Table) -> Arrangement:
        """In the key's order. A part is then a few sorted runs, and pairing it reads each from end to end."""
        keys = whole(table[self.column])
        values = integers(keys)
        if keys.null_count:
            # A NULL key has no partner, so any part will do.
            values = np.where(flags(keys.is_valid()), values, np.array(self.bounds[0], values.dtype))
        order = _sorting(values)
        ends = np.searchsorted(values[order], np.array(self.bounds, values.dtype))
        return Arrangement(order, np.diff(ends, prepend=0, append=len(values)).tolist())

    def holds(self, part: int, table: pa.Table) -> bool:
        """The files' statistics only suggested it."""
        keys = integers(whole(table[self.column].drop_null()))
        if not len(keys):
            return True
        above = part == 0 or int(keys.min()) >= self.bounds[part - 1]
        return above and (part == len(self.bounds) or int(keys.max()) < self.bounds[part])


@dataclass(frozen=True)
class Hashes:
    """This hash only sends rows to a part, where their values are compared."""

    key: Sequence[str]
    count: int

    def arrange(self, table: pa.Table) -> Arrangement:
        mixed = np.zeros(len(table), np.uint64)
        for name in self.key:
            mixed = (mixed ^ _hashed(whole(table[name]))) * np.uint64(0x9E3779B97F4A7C15)
        return Arrangement.by_part(((mixed >> np.uint64(32)) * np.uint64(self.count)) >> np.uint64(32))


def _hashed(array: pa.Array) -> Vector:
    if pa.types.is_integer(array.type) or pa.types.is_temporal(array.type):
        keys = integers(array).astype(np.uint64)
        if array.null_count:
            # A NULL key has no partner, so it is only kept from piling up in one part.
            return np.where(flags(array.is_valid()), keys, np.arange(len(keys), dtype=np.uint64))
        return keys
    import polars

    return polars.Series(array).hash().to_numpy()


class PartitionedRows:
    """One side's rows by part: in memory while there is room, and then on disk. Several threads add to it."""

    def __init__(self, schema: pa.Schema, count: int, room: int, stem: Path) -> None:
        self._schema, self._room = schema, room
        self._held: list[list[pa.RecordBatch]] = [[] for _ in range(count)]
        self._spilt: list[list[tuple[int, int]]] = [[] for _ in range(count)]
        self._sizes = [0] * count
        self._paths = [stem.with_name(f"{stem.name}-{part * _FILES // count}.arrow") for part in range(count)]
        self._unread = Counter(self._paths)
        self._files: dict[Path, tuple[pa.NativeFile, threading.Lock]] = {}
        self._turn = threading.Lock()

    def add(self, table: pa.Table, arrangement: Arrangement) -> None:
        order, counts = arrangement
        if (order[1:] < order[:-1]).any():
            indices = arrow(order)
            arrays = [pc.take(whole(column), indices, boundscheck=False) for column in table.columns]
        else:
            arrays = [whole(column) for column in table.columns]
        batch = pa.RecordBatch.from_arrays(arrays, schema=self._schema)
        size = batch.get_total_buffer_size()
        with self._turn:
            self._room -= size
            fits = self._room >= 0
            for part, count in enumerate(counts):
                self._sizes[part] += size * count // len(batch)
        start = 0
        for part, count in enumerate(counts):
            if count and fits:
                self._held[part].append(batch.slice(start, count))
            elif count:
                self._spill(part, batch.slice(start, count).serialize())
            start += count

    def _spill(self, part: int, piece: pa.Buffer) -> None:
        path = self._paths[part]
        with self._turn:
            if path not in self._files:
                self._files[path] = pa.OSFile(str(path), "wb"), threading.Lock()
        file, turn = self._files[path]
        with turn:
            self._spilt[part].append((file.tell(), piece.size))
            file.write(piece)

    def seal(self, most: float = math.inf) -> None:
        """Keys can crowd into one part, which would then not fit."""
        for file, _ in self._files.values():
            file.close()
        if max(self._sizes) > most:
            raise UnsuitedError

    def bytes_on_disk(self, part: int) -> int:
        return sum(size for _, size in self._spilt[part])

    def batches(self, part: int) -> Iterator[pa.RecordBatch]:
        yield from self._held[part]
        if self._spilt[part]:
            with pa.OSFile(str(self._paths[part])) as file:
                for start, size in self._spilt[part]:
                    file.seek(start)
                    yield pa.ipc.read_record_batch(file.read_buffer(size), self._schema)

    def take(self, part: int) -> pa.Table:
        table = pa.Table.from_batches(self.batches(part), self._schema)
        self.discard(part)
        return table

    def discard(self, part: int) -> None:
        self._held[part], path = [], self._paths[part]
        with self._turn:
            self._unread[path] -= 1
            done = not self._unread[path]
        if done:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._held.clear()
        for path, (file, _) in self._files.items():
            file.close()
            path.unlink(missing_ok=True)
