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
            table.load_as_version(_number(table, version))
        self.schema = pa.schema(table.schema().to_arrow())
        self.position = f"version {table.version()}"
        self.origins = frozenset({f"delta:{origin}:{table.metadata().id}@{table.version()}"})

    def batches(self) -> Iterable[pa.RecordBatch]:
        # Unlike the PyArrow reader, this one applies deletion vectors and column mapping.
        with pa.RecordBatchReader.from_stream(self._table.scan()) as reader:
            yield from reader


def _number(table: DeltaTable, version: str) -> int:
    pin = read_version(version)
    if isinstance(pin, int):
        fitting = [pin] if pin <= table.version() else []
    else:
        # Asked for a time before the table's first version, the library would deliver that version.
        fitting = [commit["version"] for commit in table.history() if commit["timestamp"] <= pin.timestamp() * 1000]
    if not fitting:
        raise SignoffError(f"the table has no version `{version}`", f"Its latest is {table.version()}.")
    return max(fitting)
