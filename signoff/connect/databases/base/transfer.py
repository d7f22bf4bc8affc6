"""Copy a scope's rows into Parquet files, partition by partition."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field

import pyarrow as pa

from signoff.connect.databases.base.fields import Field, NeedsTextError, schema_of
from signoff.connect.databases.base.partition_file import PartitionFile
from signoff.connect.databases.base.row_scope import RowScope
from signoff.connect.databases.base.session import DriverSession
from signoff.connect.source import StagedRows, StageRequest
from signoff.core.errors import SignoffError
from signoff.core.results.reading import Partition

_MOST_BATCH_BYTES = 2**24


@dataclass
class Transfer:
    request: StageRequest
    scope: RowScope
    ranges: Sequence[str | None]
    """Conditions of which each row meets exactly one."""
    resume_token: str | None
    """Equal in two runs only where both see the same rows."""
    lend: Callable[[], AbstractContextManager[DriverSession]]
    quote: Callable[[str], str]
    readers: int
    is_small: bool = False
    _failed: threading.Event = field(default_factory=threading.Event)

    def run(self) -> StagedRows:
        fields = self.scope.fields
        try:
            return self._copy(fields, "part")
        except NeedsTextError:
            self._failed.clear()
        # All columns that can give way do so at once, which bounds the work at two readings.
        return self._copy([each.as_text() for each in fields], "text")

    def _copy(self, fields: Sequence[Field], stem: str) -> StagedRows:
        selected = [f"{each.sql} AS {self.quote(each.column.name)}" for each in fields]
        statements = [self.scope.where(condition).select(selected) for condition in self.ranges]
        parts = [
            PartitionFile(self.request.folder / f"{stem}-{number:05}.parquet", f"part {number + 1}", self._content(sql))
            # A range's ends are row values, so they do not name it.
            for number, sql in enumerate(statements)
        ]
        with ThreadPoolExecutor(self.readers) as threads:
            each = threads.map if self.readers > 1 else map
            try:
                done = list(each(lambda part, sql: self._read(part, sql, fields), parts, statements))
            except BaseException:
                self._failed.set()
                raise
        partitions = tuple(partition for partition in done if partition)
        return StagedRows(
            files=tuple(part.file for part in parts),
            columns=tuple(each.column for each in fields),
            rows=sum(partition.rows for partition in partitions),
            decimal=".",
            partitions=partitions,
            sql=(self.scope.select(selected),),
        )

    def _content(self, sql: str) -> str | None:
        return self.resume_token and hashlib.sha256(repr((self.resume_token, sql)).encode()).hexdigest()

    def _read(self, part: PartitionFile, sql: str, fields: Sequence[Field]) -> Partition | None:
        """None where another partition failed, whose error then ends the transfer."""
        if self.request.resume and (earlier := part.finished_earlier()):
            self.request.progress(earlier.rows)
            return earlier
        # A reader holds the driver's batch, its converted copy, a row group, and that group's encoded pages.
        size = min(self.request.memory // (6 * self.readers), _MOST_BATCH_BYTES)
        try:
            self._stop_if_failed()
            with self.lend() as session:
                read = session.batches_of_small if self.is_small else session.batches
                with closing(read(sql, fields, size // 2)) as batches:
                    return part.write(self._watched(batches), schema_of(fields), size, self.request.progress)
        except _Abandoned:
            return None
        except BaseException:
            self._failed.set()
            raise

    def _watched(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self._stop_if_failed()
            yield batch

    def _stop_if_failed(self) -> None:
        if self._failed.is_set():
            raise _Abandoned


class _Abandoned(SignoffError):
    def __init__(self) -> None:
        super().__init__("another partition failed")
