"""Delta Lake tables."""

from collections.abc import Iterable

import pyarrow as pa
from deltalake import DeltaTable

from signoff.errors import SignoffError
from signoff.sources.lakes.lake import ArrowTable
from signoff.sources.versions import read_version


class Delta(ArrowTable):
    def __init__(self, uri: str, options: dict[str, str], origin: str, version: str | None) -> None:
        self._table = table = DeltaTable(uri, storage_options=options)
        if version:
            pin, latest = read_version(version), table.version()
            if isinstance(pin, int) and pin > latest:
                raise SignoffError(f"there is no version {pin} of the table", f"Its latest is {latest}.")
            table.load_as_version(pin)
            # Asked for a time before the table's first version, the library would deliver that version.
            if not isinstance(pin, int) and self._committed() > pin.timestamp() * 1000:
                raise SignoffError(f"the table has no version as old as {version}", "Give its number instead.")
        self.schema = pa.schema(table.schema().to_arrow())
        self.position = f"version {table.version()}"
        self.origins = frozenset({f"delta:{origin}:{table.metadata().id}@{table.version()}"})

    def _committed(self) -> int:
        commits = (each for each in self._table.history() if each["version"] == self._table.version())
        return int(next(commits)["timestamp"])

    def batches(self) -> Iterable[pa.RecordBatch]:
        # Unlike the PyArrow reader, this one applies deletion vectors and column mapping.
        with pa.RecordBatchReader.from_stream(self._table.scan()) as reader:
            yield from reader
