"""Pass between Arrow and NumPy by buffers. Arrow's own conversions load pandas wherever it is installed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Vector = NDArray[Any]


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def integers(array: pa.Array) -> Vector:
    """The place of a NULL holds anything."""
    kind = f"{'u' if pa.types.is_unsigned_integer(array.type) else 'i'}{array.type.byte_width}"
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * array.type.byte_width)


def flags(array: pa.Array) -> Vector:
    """Of booleans without NULL."""
    bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def octets(array: pa.Array) -> Vector:
    """The bytes of an array's texts, end to end."""
    _, offsets, data = array.buffers()
    if not len(array) or data is None:
        return np.empty(0, np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(array) + 1, array.offset * 4)
    return np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]


def arrow(vector: Vector) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(vector.dtype), len(vector), [None, pa.py_buffer(vector)])


def text(value: str) -> pa.Scalar:
    data = value.encode()
    offsets = np.array([0, len(data)], np.int32)
    return pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])[0]


def spans(data: bytes, starts: Vector, ends: Vector) -> pa.Array:
    """The bytes from each start to its end, which rise."""
    offsets = np.stack([starts, ends], axis=1).astype(np.int32).ravel()
    # Every second element is the gap up to the next.
    spaced = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return spaced.take(arrow(np.arange(0, len(offsets), 2)))


def rows_at(table: pa.Table, mask: Vector) -> pa.Table:
    """Of a table or a batch."""
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return table.filter(pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits]))


def sliced(table: pa.Table, size: int) -> Iterator[pa.Table]:
    """Slices of a table or a batch, each of at most that many bytes or of one row."""
    if len(table) <= 1 or table.nbytes <= size:
        yield table
    else:
        yield from sliced(table.slice(0, len(table) // 2), size)
        yield from sliced(table.slice(len(table) // 2), size)
