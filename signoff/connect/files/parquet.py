"""Parquet files, read in place wherever DuckDB reads every value whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb.sqltypes import DuckDBPyType

from signoff.connect.duck_types import column_of, is_native
from signoff.connect.files.folders import PartFile
from signoff.connect.files.table import FileTable, LoadedTable, disagreement, refuse_duplicates, refuse_other_columns
from signoff.connect.source import Column, StagedRows, StageRequest
from signoff.core.contract.base import MOST_DIGITS
from signoff.core.errors import SignoffError
from signoff.sql.duck import Database, blaming, literal, parquet_scan, quote
from signoff.sql.footers import schema_in
from signoff.sql.formats import old_calendar
from signoff.sql.parquet_types import column_types

_DAMAGED = "the file is not Parquet, or is damaged", "Check that the export finished."


@dataclass(frozen=True)
class _Field:
    column: Column
    stored: DuckDBPyType
    wide: bool
    """It holds decimals of so many digits that DuckDB reads them as floats."""
    int96: bool
    """It holds Hive's timestamps, which DuckDB cuts to microseconds."""

    @property
    def kind(self) -> str:
        return self.column.declared + (" (INT96)" if self.int96 else "")

    @property
    def nested(self) -> bool:
        return self.column.type == "json"


@dataclass(frozen=True)
class _Survey:
    """What the footers say. They are too large to keep."""

    rows: int
    marks: list[dict[bytes, bytes] | None]
    """Each part's own metadata."""
    layouts: list[tuple[PartFile, dict[str, _Field]]]
    """Each distinct schema among the parts, with the first part that has it."""


class ParquetTable(FileTable):
    def __init__(self, name: str, parts: Sequence[PartFile], db: Database) -> None:
        """`db` is for this module's own SQL. It is not confined, so contract SQL never runs there."""
        super().__init__(name, parts)
        self._db = db

    def columns(self) -> tuple[Column, ...]:
        stored = [field.column for field in self._fields]
        return (*stored, *self.label_columns(column.name for column in stored))

    def load(self, request: StageRequest) -> LoadedTable:
        fields = [field for field in self._fields if field.column.name not in request.skip]
        columns = tuple(column for column in self.columns() if column.name not in request.skip)
        files = tuple(part.path for part in self.parts)
        rows = self._survey.rows
        request.progress(rows)
        staged = StagedRows(files, columns, rows, in_place=True, decimal=".")
        fine = any(self._has_nanoseconds(field) for field in fields if field.int96)
        values = {field.column.name: _value(field, fine, self.name) for field in fields}
        moved = {field.column.name: meant for field in fields if (meant := self._in_our_calendar(field, fine))}
        values |= moved
        for column in columns[len(fields) :]:
            # A stored column of this name would hide DuckDB's own.
            refuse_duplicates(["file_index", *(field.column.name for field in self._fields)], self.name)
            labels = ", ".join(literal(dict(part.labels)[column.name]) for part in self.parts)
            values[column.name] = f"CAST([{labels}][stored.file_index::BIGINT + 1] AS VARCHAR)"
        scan = f"{self._scan(fine)} AS stored"
        if wide := [field.column.name for field in fields if field.wide]:
            digits = self._write_as_text(wide, request.folder / "digits.parquet")
            scan += f" POSITIONAL JOIN {parquet_scan([digits])} AS digits"
            staged = replace(staged, files=(*files, digits))
        selected = ", ".join(f"{value} AS {quote(name)}" for name, value in values.items()) or "NULL"
        converted = fine or wide or moved or not all(is_native(field.stored) for field in fields)
        ready = len(columns) == len(fields) and not converted and not self._padded
        return LoadedTable(staged, f"(SELECT {selected} FROM {scan})", ready)

    @cached_property
    def _survey(self) -> _Survey:
        rows, marks = 0, []
        layouts: dict[tuple[str, bool], tuple[PartFile, dict[str, _Field]]] = {}
        for part in self.parts:
            footer = read_footer(part)
            rows += footer.num_rows
            marks.append(footer.metadata)
            # The first line of the description is the object's address.
            layout = str(schema_in(footer)).partition("\n")[2], old_calendar.by_spark(footer.metadata)
            if layout not in layouts:
                layouts[layout] = part, self._read_fields(part, footer)
        return _Survey(rows, marks, list(layouts.values()))

    @cached_property
    def _fields(self) -> list[_Field]:
        (first, known), *others = self._survey.layouts
        fields = dict(known)
        for part, found in others:
            refuse_other_columns(first, list(fields), part, list(found))
            for name, field in found.items():
                typed = [each for each in (fields[name], field) if each.stored.id != "null"] or [field]
                if typed[0].kind != typed[-1].kind:
                    raise disagreement(first, part, name, typed[0].kind, typed[-1].kind)
                nullable = fields[name].column.nullable or field.column.nullable
                in_utc = all(each.column.in_utc for each in typed)
                fields[name] = replace(typed[0], column=replace(typed[0].column, nullable=nullable, in_utc=in_utc))
        return list(fields.values())

    @property
    def _padded(self) -> bool:
        """Whether some part has no type for a column, as pandas writes one that is all NULL."""
        return any(field.stored.id == "null" for _, fields in self._survey.layouts for field in fields.values())

    def _read_fields(self, part: PartFile, footer: pq.FileMetaData) -> dict[str, _Field]:
        with blaming(*_DAMAGED, place=part.name):
            types = column_types(self._db, part.path, footer)
        schema = schema_in(footer).to_arrow_schema()
        refuse_duplicates(schema.names, part.name)
        leaves = list(schema_in(footer))
        wide = [leaf.path for leaf in leaves if leaf.precision > MOST_DIGITS]
        int96 = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
        fields = {}
        for (name, stored), field in zip(types, schema, strict=True):
            column = column_of(name, stored, field.nullable)
            if _holds(field, wide) and not field.type.num_fields:
                sizes = field.type.precision, field.type.scale
                column = Column(name, "decimal", "DECIMAL({},{})".format(*sizes), field.nullable, None, *sizes)
            elif stored.id == "time with time zone":
                # Parquet stores no offset, and most writers mark every time of day as UTC.
                column = Column(name, "time", "TIME", field.nullable, precision=6)
            # Spark's INT96 timestamps are instants. Hive's and Impala's are local times.
            if _holds(field, int96) and old_calendar.by_spark(footer.metadata):
                column = replace(column, in_utc=True)
            fields[name] = _Field(column, stored, _holds(field, wide), _holds(field, int96))
        return fields

    def _scan(self, fine: bool) -> str:
        options = ", int96_as = 'struct'" * fine + ", union_by_name = true" * self._padded
        return f"{parquet_scan(part.path for part in self.parts).removesuffix(')')}{options})"

    def _has_nanoseconds(self, field: _Field) -> bool:
        name = quote(field.column.name)
        test = (
            rf"regexp_matches({name}::VARCHAR, ':\d\d\.\d{{7}}')" if field.nested else f"epoch_ns({name}.time) % 1000"
        )
        with blaming(*_DAMAGED, place=self.name), self._db.cursor() as cursor:
            return bool(cursor.execute(f"SELECT 1 FROM {self._scan(fine=True)} WHERE {test} LIMIT 1").fetchall())

    def _in_our_calendar(self, field: _Field, fine: bool) -> str | None:
        """SQL for the values that Spark meant, where it stored some in its old calendar."""
        marks = self._survey.marks
        old = [n for n, mark in enumerate(marks) if old_calendar.in_old_calendar(mark, int96=field.int96)]
        kind, name = field.column.type, field.column.name
        if not old or not (kind in ("date", "timestamptz") or field.int96 or field.nested):
            return None
        refuse_duplicates(["file_index", *(each.column.name for each in self._fields)], self.name)
        stored, in_old = f"stored.{quote(name)}", f"stored.file_index IN {old}"
        if field.nested:
            if not re.search(r"\b(DATE|TIMESTAMP)\b", str(field.stored)):
                return None
            early = lost = rf"regexp_matches({stored}::VARCHAR, '(^|\D)(0\d|1[0-8])\d\d-\d\d-\d\d|\(BC\)')"
        else:
            day = f"{stored}::DATE" if kind == "date" or field.int96 else f"make_timestamp(epoch_us({stored}))::DATE"
            early, lost = f"{day} < DATE '{old_calendar.FIRST_SHARED_DAY}'", old_calendar.has_no_equal(day)
            if kind != "date" and (fine or not all(old_calendar.written_in_utc(marks[n]) for n in old)):
                early = lost = f"{day} < DATE '{old_calendar.FIRST_SHARED_MOMENT}'"
        if unsure := any(map(old_calendar.is_unsure, marks)):
            lost = early
        with blaming(*_DAMAGED, place=self.name), self._db.cursor() as cursor:
            query = f"SELECT bool_or({lost}) FROM {self._scan(fine=False)} AS stored WHERE {in_old} AND {early}"
            [(unreadable,)] = cursor.execute(query).fetchall()
        if unreadable and unsure:
            raise SignoffError(
                f"`{name}` has early dates, which may be in the old calendar of Spark and Hive or in today's",
                "Read the table through its own engine, export it with Spark 3.1 or later, or ignore the column.",
                place=self.name,
            )
        if unreadable:
            raise SignoffError(
                f"Spark wrote `{name}` in its old calendar, and some of its values before 1900 cannot be read exactly",
                "Write the file with Spark 3.1 or later and the rebase modes at CORRECTED, or ignore the column.",
                place=self.name,
            )
        if unreadable is None:
            return None
        days = f"if({in_old}, {old_calendar.days_later(day)}, 0)"
        return f"{stored} + {days if kind == 'date' else f'to_hours(24 * {days})'}"

    def _write_as_text(self, names: list[str], file: Path) -> Path:
        schema = pa.schema((name, pa.string()) for name in names)
        with pq.ParquetWriter(file, schema) as writer:
            for part in self.parts:
                try:
                    with pq.ParquetFile(part.path) as stored:
                        for batch in stored.iter_batches(columns=names):
                            writer.write(batch.select(names).cast(schema))
                except pa.ArrowException as error:
                    raise SignoffError(*_DAMAGED, place=part.name, detail=str(error)) from None
        return file


def read_footer(part: PartFile) -> pq.FileMetaData:
    with part.path.open("rb") as file:
        try:
            return pq.read_metadata(file)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise SignoffError(*_DAMAGED, place=part.name, detail=str(error)) from None


def _holds(field: pa.Field, leaves: list[str]) -> bool:
    return any(leaf.startswith(f"{field.name}.") if field.type.num_fields else leaf == field.name for leaf in leaves)


def _value(field: _Field, fine: bool, table: str) -> str:
    name = quote(field.column.name)
    if field.nested and (field.wide or (field.int96 and fine)):
        raise SignoffError(
            f"the nested column `{field.column.name}` holds decimals of more than {MOST_DIGITS} digits or INT96 "
            "nanoseconds, which cannot be read whole",
            "Export it as JSON text, or ignore it.",
            place=table,
        )
    if field.wide:
        return f"lower(digits.{name})"
    if field.int96 and fine:
        return f"stored.{name}.date || ' ' || stored.{name}.time"
    is_zoned_time = field.column.type == "time" and not is_native(field.stored)
    return f"CAST(stored.{name} AS TIME)" if is_zoned_time else f"stored.{name}"
