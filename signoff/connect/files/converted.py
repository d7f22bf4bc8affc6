"""Typed files that DuckDB cannot read where they lie, copied into Parquet first."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from signoff.connect.files.containers import compression_of, open_content
from signoff.connect.files.folders import PartFile
from signoff.connect.files.parquet import ParquetTable, read_footer
from signoff.connect.files.table import FileTable, LoadedTable
from signoff.connect.source import Column, StageRequest
from signoff.core.errors import SignoffError
from signoff.sql.duck import Database
from signoff.sql.footers import schema_in
from signoff.sql.formats.old_calendar import OLD_MARKS, UNSURE_MARKS, by_spark

_SPARK_TYPE = b"spark.sql.catalyst.type"


def needs_converting(parts: Sequence[PartFile]) -> bool:
    return parts[0].format != "parquet" or any(compression_of(part.name) or _has_split_bytes(part) for part in parts)


def _has_split_bytes(part: PartFile) -> bool:
    """DuckDB reads this encoding of numbers, but not of decimals and other strings of bytes."""
    footer = read_footer(part)
    fixed = [at for at, leaf in enumerate(schema_in(footer)) if leaf.physical_type.startswith("FIXED")]
    groups = (footer.row_group(at) for at in range(footer.num_row_groups))
    return any("BYTE_STREAM_SPLIT" in group.column(at).encodings for group in groups for at in fixed)


class ConvertedTable(FileTable):
    def __init__(self, name: str, parts: Sequence[PartFile], db: Database) -> None:
        super().__init__(name, parts)
        self._db = db

    def columns(self) -> tuple[Column, ...]:
        return self._columns

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        with TemporaryDirectory(prefix="signoff-") as folder:
            return self._copy(Path(folder), None).columns()

    def load(self, request: StageRequest) -> LoadedTable:
        loaded = self._copy(request.folder, request).load(request)
        return replace(loaded, staged=replace(loaded.staged, in_place=False))

    def _copy(self, folder: Path, request: StageRequest | None) -> ParquetTable:
        """Without a request, the copies may hold no rows."""
        copies = []
        for number, part in enumerate(self.parts):
            path = folder / f"part-{number}.parquet"
            _convert(part, path, request)
            copies.append(replace(part, path=path, format="parquet"))
        return ParquetTable(self.name, copies, self._db)


def _convert(part: PartFile, path: Path, request: StageRequest | None) -> None:
    if compression_of(part.name):
        unpacked = path.with_suffix(".unpacked")
        with open_content(part.path, part.name) as content, unpacked.open("wb") as file:
            shutil.copyfileobj(content, file)
        part = replace(part, path=unpacked)
    if part.format == "parquet" and not _has_split_bytes(part):
        (shutil.move if compression_of(part.name) else shutil.copyfile)(part.path, path)
        return
    with _blaming(part):
        schema, batches = _read(part, request)
        with pq.ParquetWriter(path, schema) as writer:
            for batch in batches if request else ():
                writer.write(batch)
                if request:
                    request.progress(0)


def _read(part: PartFile, request: StageRequest | None) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    if part.format == "avro":
        from signoff.connect.files.avro import read_avro

        return read_avro(part, request.skip if request else ())
    return _read_orc(part, request) if part.format == "orc" else _read_parquet(part)


def _read_parquet(part: PartFile) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    file = pq.ParquetFile(part.path)
    if any(file.schema.column(at).physical_type == "INT96" for at in range(file.metadata.num_columns)):
        cause = "the file has both INT96 timestamps and decimals in the encoding BYTE_STREAM_SPLIT"
        raise SignoffError(cause, "Export it again without one of them.", place=part.name)
    return file.schema_arrow, file.iter_batches()


def _read_orc(part: PartFile, request: StageRequest | None) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    from pyarrow import orc

    file = orc.ORCFile(part.path)
    if file.schema.names[:3] == ["operation", "originalTransaction", "bucket"]:
        cause = "the file belongs to a transactional table of Hive, whose files include deleted rows"
        raise SignoffError(cause, "Read the table through Trino, or export it.", place=part.name)
    # An ignored column may hold what cannot be read. A file with no other is read all the same, for its rows.
    fields = [field for field in file.schema if not request or field.name not in request.skip] or list(file.schema)
    # Every Spark writes ORC in its old calendar. Hive and others on the same library have a setting, which Arrow hides.
    marks = OLD_MARKS if by_spark(file.metadata) else UNSURE_MARKS if file.writer == "ORC_JAVA" else None
    for field in fields if request else ():
        if _has_union(field.type):
            cause = f"column `{field.name}` has a union of several types, which cannot be read"
            raise SignoffError(cause, "Export it as text, or `ignore` it with a reason.", place=part.name)
    schema = pa.schema(map(_as_meant, fields), marks)
    stripes = (file.read_stripe(at, schema.names) for at in range(file.nstripes))
    return schema, (stripe.select(schema.names).cast(schema) for stripe in stripes)


def _has_union(kind: pa.DataType) -> bool:
    return pa.types.is_union(kind) or any(_has_union(kind.field(at).type) for at in range(kind.num_fields))


def _as_meant(field: pa.Field) -> pa.Field:
    """Spark stores a timestamp without a zone as a number, and says so beside it."""
    if (field.metadata or {}).get(_SPARK_TYPE) == b"timestamp_ntz":
        return pa.field(field.name, pa.timestamp("us"))
    # Parquet has no union. This lets the column be described, so that it can be ignored.
    return pa.field(field.name, pa.string()) if _has_union(field.type) else field


@contextmanager
def _blaming(part: PartFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        cause = f"the file is not {'ORC' if part.format == 'orc' else part.format.title()}, or is damaged"
        remedy = "Check that the export finished."
        if "out of range for nanosecond" in str(error):
            cause = "the file holds a timestamp outside the years 1678 to 2261, which cannot be read from ORC"
            remedy = "Export it as Parquet, or `ignore` that column."
        raise SignoffError(cause, remedy, place=part.name, detail=str(error)) from None
