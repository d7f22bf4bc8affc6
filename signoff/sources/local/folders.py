"""Which files make up which table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from signoff.errors import SignoffError

Format = Literal["parquet", "csv", "jsonl", "workbook"]

_SUFFIXES: dict[Format, str] = {
    "parquet": r"(\.(snappy|gz|gzip|zstd|lz4))?\.(parquet|parq|pq)",
    "csv": r"\.(csv|tsv|tab|psv|txt|dat)(\.gz)?",
    "jsonl": r"\.(jsonl|ndjson|json)(\.gz)?",
    "workbook": r"\.xls[xm]",
}
# What file managers, editors and writers' job logs leave beside data.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|(readme|license|manifest)(\.(txt|json))?|.*\.(md|crc|md5|sha256)"
    r"|_(success|temporary|metadata|common_metadata|started_.*|committed_.*)",
    re.IGNORECASE,
)
_PART_NAME = re.compile(r"part[-_.]\d.*|data_\d+\..*|[^=]+=.*")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    path: Path
    """With links resolved."""
    name: str
    """What messages call it."""
    format: Format
    labels: tuple[tuple[str, str | None], ...] = ()
    """The columns that folder names such as `year=2026` give it."""


def split_name(name: str) -> tuple[str, Format | None]:
    """A file's stem, and the format that its suffix stands for."""
    for format, suffix in _SUFFIXES.items():
        if match := re.fullmatch(f"(.+?){suffix}", name, re.IGNORECASE | re.DOTALL):
            return match[1], format
    return name, None


def entries(path: Path) -> list[Path]:
    """The files and folders that are tables of the connection at `path`."""
    if not path.is_dir():
        return [path]
    children = _children(path)
    return [path] if children and all(_PART_NAME.fullmatch(child.name) for child in children) else data_in(path)


def data_in(folder: Path) -> list[Path]:
    return [child for child in _children(folder) if child.is_dir() or split_name(child.name)[1]]


def parts_of(entry: Path) -> list[Part]:
    if not entry.is_dir():
        return [_part(entry, entry)]
    parts = [_part(file, entry) for file in _walk(entry, frozenset())]
    if not parts:
        raise SignoffError("the folder holds no data files", "Check that the export finished.", place=entry.name)
    for part in parts:
        if part.format != parts[0].format:
            raise SignoffError(f"`{parts[0].name}` and `{part.name}` differ in format", "Move one of them away.")
        if dict(part.labels).keys() != dict(parts[0].labels).keys():
            cause = f"`{parts[0].name}` and `{part.name}` are partitioned by different columns"
            raise SignoffError(cause, "Move one of them away.")
    return parts


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not _CLUTTER.fullmatch(child.name))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in above:
        raise SignoffError("the link leads back to a folder above it", "Remove it.", place=str(folder))
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise SignoffError(
            "the folder is a Delta or Iceberg table, whose files include deleted rows",
            "Give it a connection of its own.",
            place=folder.name,
        )
    for child in _children(folder):
        if child.is_dir():
            yield from _walk(child, above | {folder.resolve()})
        else:
            yield child


def _part(file: Path, entry: Path) -> Part:
    name = file.relative_to(entry.parent).as_posix()
    if not file.is_file():
        file.stat()  # Names the cause, if it is missing.
        raise SignoffError("this is not a regular file", "Save the data to a file first.", place=name)
    format = split_name(file.name)[1]
    if format is None:
        # Hive and Trino write Parquet without a suffix.
        with file.open("rb") as content:
            if content.read(4) != b"PAR1":
                remedy = "Save it as .csv, .tsv, .jsonl, .xlsx or .parquet, or move it away if it is not data."
                raise SignoffError("the file's name shows no format that can be read", remedy, place=name)
    pairs = (folder.partition("=") for folder in file.relative_to(entry).parts[:-1] if "=" in folder[1:])
    labels = tuple((unquote(key), None if value == _HIVE_NULL else unquote(value)) for key, _, value in pairs)
    return Part(file.resolve(), name, format or "parquet", labels)
