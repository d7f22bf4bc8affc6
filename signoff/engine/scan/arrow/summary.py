"""A side's fingerprint and profiles from Arrow tables.

Like another system, Arrow spells only the usual values. Rows with an odd one, such as NaN, go back to the engine.
"""

import binascii
import hashlib
import threading
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from signoff.core.canonical import number_text
from signoff.engine.scan.arrow.arrays import Vector, arrow, flags, integers, octets, rows_at, sliced, text
from signoff.engine.scan.arrow.batches import ParquetSink
from signoff.engine.scan.summaries import Summary, Tally, combined, nothing, row_of, summarize
from signoff.engine.shape.typed_table import ComparedColumn
from signoff.sql.arithmetic import EXACT
from signoff.sql.digests import ESCAPES, LANES, NULL, SEPARATOR
from signoff.sql.session import Session
from signoff.sql.values import Typed

# Below this many rows, loading Polars takes longer than its hashing saves.
MANY_ROWS = 500_000

_STORES = ("DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "VARCHAR", "UUID")
_FIRST_DAY, _END_DAY, _MICROSECONDS_A_DAY = -719_162, 2_932_897, 86_400_000_000
# Outside these sizes, Arrow writes a float with an exponent, or its digits do not fit the sum's type.
_LEAST_FLOAT, _MOST_FLOAT = 1e-4, 1e10
_FLOAT_SUMS = pa.decimal128(38, 21)
# Few enough that their texts stay in the caches, and that their floats add up within `_FLOAT_SUMS`.
_BATCH_ROWS = 32_768
_BATCH_BYTES = 2**23


def _is_spellable(value: Typed) -> bool:
    return bool(value.digits) or value.store in _STORES


class SummaryBuilder:
    """Several threads add to it."""

    def __init__(
        self,
        session: Session,
        columns: Sequence[ComparedColumn],
        content: Mapping[str, Typed],
        rows: int,
        mirror: Mapping[str, Typed] | None = None,
    ) -> None:
        """With a `mirror` it hashes each row twice, which spares the target its own reading and spelling."""
        self._session, self._columns, self._content = session, columns, content
        self._plain = [c for c in columns if not c.steps and not c.value.spelt and _is_spellable(c.value)]
        self._mirror = mirror if mirror and self.takes(mirror) and row_of(mirror) != row_of(content) else {}
        self._rows = row_of(content), row_of(self._mirror)
        self._many = rows >= MANY_ROWS
        needed = (*(column.value for column in self._plain), *content.values(), *self._mirror.values())
        self.values = {value.sql: value for value in needed}
        """What each table must hold."""
        self._odd = ParquetSink(session, "odd", self.values)
        self._summaries: list[Summary] = []
        self._held = 0
        self._turn = threading.Lock()

    @staticmethod
    def takes(content: Mapping[str, Typed]) -> bool:
        return bool(content) and all(map(_is_spellable, content.values()))

    def add(self, table: pa.Table) -> None:
        slices = sliced(table.select(list(self.values)), _BATCH_BYTES)
        for batch in (batch for rows in slices for batch in rows.to_batches(_BATCH_ROWS)):
            if odd := [found for column in batch.columns if (found := _odd(column)) is not None]:
                rows = reduce(np.logical_or, odd)
                self._odd.add(pa.table(rows_at(batch, rows)))
                batch = rows_at(batch, ~rows)
            if len(batch):
                self._keep(self._summary(batch))

    def _keep(self, summary: Summary) -> None:
        """A summary holds each column's least and greatest value, which may be long."""
        with self._turn:
            self._summaries.append(summary)
            self._held += sum(len(end or "") for tally in summary.columns for end in (tally.min, tally.max))
            if self._held > _BATCH_BYTES:
                self._summaries, self._held = [combined(self._plain, self._summaries)], 0

    def result(self, relation: str) -> Summary:
        """The engine reads the relation for the columns that have rules."""
        session, parts = self._session, self._summaries
        if self._odd.count:
            odd = self._odd.relation()
            mirrored = summarize(session, (), self._mirror, odd).lanes if self._mirror else ()
            parts = [
                *parts,
                summarize(session, self._plain, self._content, odd).model_copy(update={"mirrored": mirrored}),
            ]
        summary = parts[0] if len(parts) == 1 else combined(self._plain, [nothing(self._plain), *parts])
        tallies = {column.number: tally for column, tally in zip(self._plain, summary.columns, strict=True)}
        if rest := [column for column in self._columns if column.number not in tallies]:
            tallies |= zip((c.number for c in rest), summarize(session, rest, {}, relation).columns, strict=True)
        return summary.model_copy(update={"columns": tuple(tallies[column.number] for column in self._columns)})

    def close(self) -> None:
        self._odd.close()

    def _summary(self, batch: pa.RecordBatch) -> Summary:
        texts = {name: _spelt(batch.column(name)) for name in {*self._rows[0], *self._rows[1]}}
        tallies = (_tally(batch.column(column.value.sql), texts.get(column.value.sql)) for column in self._plain)
        fields = texts | {name: _escaped(texts[name]) for name in texts if self.values[name].store == "VARCHAR"}
        lanes, mirrored = (self._lanes_of([fields[name] for name in row]) if row else () for row in self._rows)
        return Summary(rows=len(batch), lanes=lanes, mirrored=mirrored, columns=tuple(tallies))

    def _lanes_of(self, fields: Sequence[pa.Array]) -> tuple[int, ...]:
        rows = pc.binary_join_element_wise(*fields, text(SEPARATOR), null_handling="replace", null_replacement=NULL)
        return _lanes(_hashed_by_polars(rows) if self._many else _hashed(rows))


def _odd(array: pa.Array) -> Vector | None:
    kind = array.type
    if pa.types.is_floating(kind):
        sizes = np.abs(integers(array).view(np.float64))
        # A negative zero is written with its sign.
        odd = ~((sizes >= _LEAST_FLOAT) & (sizes < _MOST_FLOAT)) & (integers(array) != 0)
    elif pa.types.is_temporal(kind):
        unit, moments = 1 if pa.types.is_date(kind) else _MICROSECONDS_A_DAY, integers(array)
        odd = (moments < _FIRST_DAY * unit) | (moments >= _END_DAY * unit)
    else:
        return None
    if array.null_count:
        odd &= flags(array.is_valid())
    return odd if odd.any() else None


def _spelt(array: pa.Array) -> pa.Array:
    """The canonical text."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        written = _without_idle_zeros(array.view(pa.timestamp("us")).cast(pa.string()))
        return pc.binary_join_element_wise(written, text("+00"), text("")) if kind.tz else written
    if pa.types.is_decimal(kind) and kind.scale:
        return _without_idle_zeros(_with_point(array))
    return array if kind == pa.string() else array.cast(pa.string())


def _with_point(array: pa.Array) -> pa.Array:
    """Arrow itself writes small decimals with an exponent, so the point is set among their digits."""
    precision, scale = array.type.precision, array.type.scale
    whole = array.view(pa.decimal128(precision, 0))
    digits = (whole.cast(pa.int64(), safe=False) if precision <= 18 else whole).cast(pa.string())
    # Padding keeps a sign in front, but counts it.
    padded = pc.utf8_zero_fill(digits, scale + 1)
    if pc.any(negative := pc.starts_with(digits, "-")).as_py():
        padded = pc.if_else(negative, pc.utf8_zero_fill(digits, scale + 2), padded)
    return pc.binary_replace_slice(padded, -scale, -scale, ".")


def _without_idle_zeros(texts: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")


def _escaped(texts: pa.Array) -> pa.Array:
    data = octets(texts).tobytes()
    for special, escape in ESCAPES.items():
        if special.encode() in data:
            texts = pc.replace_substring(texts, special, escape)
    return texts


def _tally(array: pa.Array, texts: pa.Array | None) -> Tally:
    count, kind = len(array) - array.null_count, array.type
    if not count:
        return Tally()
    ends = pc.min_max(array)
    if pa.types.is_floating(kind):
        low, high = (Decimal(repr(end.as_py())) for end in ends.values())
        amount = pc.sum((_spelt(array) if texts is None else texts).cast(_FLOAT_SUMS)).as_py()
    elif pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        low, high = (Decimal(end.as_py()) for end in ends.values())
        places = kind.scale if pa.types.is_decimal(kind) else 0
        most = EXACT.multiply(max(low.copy_abs(), high.copy_abs()).scaleb(places, EXACT), count)
        fits = most < (10**38 if pa.types.is_decimal(kind) else 2**63)
        amount = Decimal(pc.sum(array if fits else array.cast(pa.decimal256(76, places))).as_py())
    else:
        if pa.types.is_temporal(kind):
            stored = np.array([end.value for end in ends.values()], integers(array).dtype)
            first, last = _spelt(arrow(stored).view(kind)).to_pylist()
        else:
            first, last = (str(end).lower() if isinstance(end, bool) else end for end in ends.as_py().values())
        return Tally(count=count, min=first, max=last)
    return Tally(
        count=count, summed=count, sum=Decimal(number_text(amount)), min=number_text(low), max=number_text(high)
    )


def _hashed(rows: pa.Array) -> bytes:
    sha256 = hashlib.sha256
    return b"".join([sha256(row).digest() for row in rows.view(pa.binary()).to_pylist()])


def _hashed_by_polars(rows: pa.Array) -> bytes:
    import polars
    import polars_hash

    digests = polars.DataFrame({"row": polars.Series(rows)}).select(polars_hash.col("row").chash.sha2_256())["row"]
    # All have one length, so in this layout they stand end to end.
    return binascii.a2b_hex(digests.to_arrow(compat_level=polars.CompatLevel.oldest()).buffers()[2][: 64 * len(rows)])


def _lanes(digests: bytes) -> tuple[int, ...]:
    """Each lane is summed in halves, which leaves room for the carries."""
    halves = np.frombuffer(digests, ">u4")
    sums = [int(halves[n :: 2 * LANES].sum(dtype=np.uint64)) for n in range(2 * LANES)]
    return tuple((high << 32) + low for high, low in zip(sums[::2], sums[1::2], strict=True))
