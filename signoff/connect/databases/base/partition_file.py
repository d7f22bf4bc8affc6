"""A partition's Parquet file, and the receipt that says it was read to its end."""

import errno
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from signoff.core.errors import SignoffError
from signoff.core.results.reading import Partition

_GROUP_ROWS = 120_000


@dataclass(frozen=True)
class PartitionFile:
    file: Path
    name: str
    content: str | None
    """Stands for the snapshot and the SQL, where the same again is sure to give the same rows."""

    def finished_earlier(self) -> Partition | None:
        if self.content is None:
            return None
        try:
            receipt = Partition.model_validate_json(self._receipt.read_bytes())
            intact = receipt.content == self.content and receipt.result == self._digest()
        except (OSError, ValidationError):
            return None
        return receipt.model_copy(update={"reused": True}) if intact else None

    def write(
        self, batches: Iterable[pa.RecordBatch], schema: pa.Schema, size: int, progress: Callable[[int], None]
    ) -> Partition:
        """Hold about `size` bytes at once. The schema's metadata go into the footer."""
        rows = 0
        # Rows often come in the order of an integer key. Statistics show it, and the sieve then need not divide them.
        integers = [field.name for field in schema if pa.types.is_integer(field.type)]
        # The file is read a few times and then deleted, so encoding it would cost more than it saves.
        with _writing(), pq.ParquetWriter(
            self.file, schema, compression="none", use_dictionary=False, write_statistics=integers, store_schema=False,
            store_decimal_as_integer=True,
        ) as writer:  # fmt: skip
            if schema.metadata:
                writer.add_key_value_metadata(schema.metadata)
            for group in _grouped(batches, size):
                writer.write_table(group)
                rows += group.num_rows
                progress(group.num_rows)
        if self.content is None:
            return Partition(name=self.name, rows=rows)
        receipt = Partition(name=self.name, rows=rows, content=self.content, result=self._digest())
        with _writing():
            self._receipt.write_text(receipt.model_dump_json(), encoding="utf-8")
        return receipt

    @property
    def _receipt(self) -> Path:
        return self.file.with_suffix(".json")

    def _digest(self) -> str:
        with self.file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def _grouped(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = used = 0
    for batch in batches:
        held.append(batch)
        rows, used = rows + batch.num_rows, used + batch.nbytes
        if rows >= _GROUP_ROWS or used >= size:
            yield pa.Table.from_batches(held)
            held, rows, used = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise SignoffError("the disk that holds the work folder is full", "Free some space.") from None
