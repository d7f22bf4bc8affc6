"""Plain files in a store of tables."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pyarrow.parquet as pq
from pyarrow import fs

from signoff.errors import SignoffError
from signoff.evidence.reading import Partition
from signoff.sources.lakes.lake import LakeTable
from signoff.sources.local.folders import parts_of
from signoff.sources.source import Request


class LocalTable(LakeTable):
    """A file or folder that lies beside a Delta or Iceberg table."""

    position = None

    def __init__(self, path: Path) -> None:
        self._path = path
        files = (part.path.stat() for part in parts_of(path))
        self.origins = frozenset(f"file:{file.st_dev}:{file.st_ino}" for file in files)

    def outline(self, stem: Path) -> None:
        stem.with_name(self._path.name).symlink_to(self._path)

    def copy(self, stem: Path, request: Request, receipts: Path) -> list[Partition]:
        self.outline(stem)
        return []


class Objects(LakeTable):
    """One Parquet object, or all those under a prefix, as they were listed when a run first named them."""

    def __init__(self, store: fs.FileSystem, path: str, server: str) -> None:
        self._store = store
        self._path = PurePosixPath(path)
        self._listing = self._list()
        digest = hashlib.sha256(repr(self._listing).encode()).hexdigest()
        self.position = f"{len(self._listing)} objects, listing {digest[:16]}"
        self.origins = frozenset(f"s3:{server}:{key}" for key, _, _ in self._listing)

    def outline(self, stem: Path) -> None:
        for _, file in self._places(stem):
            file.touch()
        first, *others = parts_of(stem.with_name(self._path.name))
        for other in others:
            other.path.unlink()
        if first.format != "parquet":
            raise SignoffError(f"`{first.name}` is not Parquet", "Download it, and compare the file.")
        key = next(key for key, file in self._places(stem) if file.resolve() == first.path)
        schema = pq.read_schema(key, filesystem=self._store)
        pq.write_table(schema.empty_table(), first.path, store_schema=False)

    def copy(self, stem: Path, request: Request, receipts: Path) -> list[Partition]:
        for key, file in self._places(stem):
            with self._store.open_input_stream(key, compression=None) as remote, file.open("wb") as local:
                shutil.copyfileobj(remote, local, 2**23)
            request.progress(0)
        if self._list() != self._listing:
            raise SignoffError(f"the objects of `{self._path.name}` changed during the run", "Run again.")
        return []

    def _list(self) -> list[tuple[str, int, int]]:
        found = self._store.get_file_info(str(self._path))
        inside = [found] if found.is_file else self._store.get_file_info(fs.FileSelector(found.path, recursive=True))
        return sorted((each.path, each.size, each.mtime_ns) for each in inside if each.is_file)

    def _places(self, stem: Path) -> Iterator[tuple[str, Path]]:
        """Each object, and the local file that stands for it."""
        for key, _, _ in self._listing:
            inner = PurePosixPath(key).relative_to(self._path.parent)
            if ".." in inner.parts:
                raise SignoffError(f"the object `{key}` has a name that leads out of its table", "Rename it.")
            file = stem.parent / inner
            file.parent.mkdir(parents=True, exist_ok=True)
            yield key, file
