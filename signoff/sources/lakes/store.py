"""A folder or an S3 prefix that holds Delta tables, Iceberg tables and plain files."""

import re
from abc import abstractmethod
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pyarrow import fs

from signoff.contract.connection import Connection
from signoff.errors import SignoffError
from signoff.evidence.reading import Identity
from signoff.sources.databases.address import Address
from signoff.sources.drivers import import_driver
from signoff.sources.lakes.lake import Lake, LakeTable
from signoff.sources.lakes.layout import DELTA_LOG, ICEBERG_SUFFIX
from signoff.sources.lakes.objects import LocalTable, Objects
from signoff.sources.local.folders import entries, split_name


class _Store(Lake):
    _files: fs.FileSystem
    _root: PurePosixPath

    @abstractmethod
    def _plain(self, path: str) -> LakeTable: ...

    @abstractmethod
    def _delta(self, path: str, version: str | None) -> LakeTable: ...

    @abstractmethod
    def _iceberg(self, metadata: str, version: str | None) -> LakeTable: ...

    def tables(self) -> list[str]:
        return sorted(self._paths)

    @cached_property
    def _paths(self) -> dict[str, list[PurePosixPath]]:
        root = self._root
        with self._blaming("cannot list the tables", public=True):
            found = self._files.get_file_info(str(root))
            if found.type == fs.FileType.NotFound:
                raise SignoffError(f"there is nothing at {self.identity.location}", "Check the path.")
            if root.name.endswith(ICEBERG_SUFFIX):
                return {root.parent.parent.name: [root]}
            whole = found.is_file or self._has(root / DELTA_LOG) or self._metadata(root)
            tables = [root] if whole else self._tables_in(root)
        paths = defaultdict(list)
        for path in tables:
            paths[split_name(path.name)[0]].append(path)
        return dict(paths)

    def _tables_in(self, folder: PurePosixPath) -> list[PurePosixPath]:
        """Apply the rules for a local folder to an empty likeness of this one."""
        with TemporaryDirectory(prefix="signoff-") as name:
            likeness = Path(name)
            for child in self._children(folder):
                (likeness / child.base_name).touch() if child.is_file else (likeness / child.base_name).mkdir()
            return [folder / entry.relative_to(likeness) for entry in entries(likeness)]

    def _open(self, name: str, version: str | None) -> LakeTable:
        path, *others = self._paths[name]
        if others:
            raise SignoffError(f"`{name}` fits both `{path.name}` and `{others[0].name}`", "Rename one of them.")
        if path.name.endswith(ICEBERG_SUFFIX):
            return self._iceberg(str(path), version)
        if self._has(path / DELTA_LOG):
            return self._delta(str(path), version)
        if self._metadata(path):
            return self._iceberg(self._current_metadata(path), version)
        if version:
            raise SignoffError("plain files keep no history", "Remove `version`.")
        return self._plain(str(path))

    def _has(self, path: PurePosixPath) -> bool:
        return bool(self._files.get_file_info(str(path)).type != fs.FileType.NotFound)

    def _children(self, folder: PurePosixPath) -> list[fs.FileInfo]:
        return list(self._files.get_file_info(fs.FileSelector(str(folder), allow_not_found=True)))

    def _metadata(self, table: PurePosixPath) -> list[str]:
        return [each.path for each in self._children(table / "metadata") if each.path.endswith(ICEBERG_SUFFIX)]

    def _current_metadata(self, table: PurePosixPath) -> str:
        numbered = defaultdict(list)
        for file in self._metadata(table):
            number = re.match(r"v?(\d+)[-.]", PurePosixPath(file).name)
            numbered[int(number[1]) if number else -1].append(file)
        newest, *rivals = numbered[max(numbered)]
        if rivals:
            raise SignoffError(
                f"only its catalog knows which metadata file of `{table.name}` is current",
                f"Connect to the catalog, or to one of its `{ICEBERG_SUFFIX}` files.",
            )
        return newest


class Folder(_Store):
    def __init__(self, name: str, connection: Connection, path: Path) -> None:
        super().__init__(name, connection)
        self._files = fs.LocalFileSystem()
        self._root = PurePosixPath(path.resolve().as_posix())

    @property
    def identity(self) -> Identity:
        return Identity(system="lake", location=str(self._root))

    def _plain(self, path: str) -> LakeTable:
        return LocalTable(Path(path))

    def _delta(self, path: str, version: str | None) -> LakeTable:
        log = Path(path, DELTA_LOG).stat()
        return _delta(path, {}, f"{log.st_dev}:{log.st_ino}", version)

    def _iceberg(self, metadata: str, version: str | None) -> LakeTable:
        return _iceberg(metadata, {}, version)


class Bucket(_Store):
    """`s3://key:secret@bucket/prefix`. Without a key, the AWS libraries find their own credentials."""

    def __init__(self, name: str, connection: Connection, address: Address) -> None:
        address.allow_options(("endpoint", "region", "session_token"))
        super().__init__(name, connection, address.scrubbed)
        self._address = address
        self._root = PurePosixPath(address.host, address.path.strip("/"))
        self._endpoint = address.options.get("endpoint")
        self._server = urlsplit(self._endpoint).netloc.replace("localhost", "127.0.0.1") if self._endpoint else "aws"
        names = "access_key", "secret_key", "session_token", "region", "endpoint_override"
        with self._blaming("cannot connect", public=True):
            self._files = fs.S3FileSystem(**self._settings(*names))

    @property
    def identity(self) -> Identity:
        at = f" at {self._endpoint}" if self._endpoint else ""
        return Identity(system="s3", location=f"s3://{self._root}{at}")

    def _settings(self, *names: str) -> dict[str, str]:
        """The key, secret, session token, region and endpoint, under one library's names for them."""
        address, options = self._address, self._address.options
        values = address.user, address.password, options.get("session_token"), options.get("region"), self._endpoint
        return {name: value for name, value in zip(names, values, strict=True) if value}

    def _plain(self, path: str) -> LakeTable:
        return Objects(self._files, path, self._server)

    def _delta(self, path: str, version: str | None) -> LakeTable:
        options = self._settings("access_key_id", "secret_access_key", "session_token", "region", "endpoint_url")
        options = {f"AWS_{name.upper()}": value for name, value in options.items()}
        options["AWS_ALLOW_HTTP"] = str((self._endpoint or "").startswith("http://")).lower()
        return _delta(f"s3://{path}", options, f"{self._server}:{path}", version)

    def _iceberg(self, metadata: str, version: str | None) -> LakeTable:
        names = "access-key-id", "secret-access-key", "session-token", "region", "endpoint"
        return _iceberg(f"s3://{metadata}", self._settings(*(f"s3.{name}" for name in names)), version)


def _delta(uri: str, options: dict[str, str], origin: str, version: str | None) -> LakeTable:
    table: LakeTable = import_driver("lakes.delta", "delta").Delta(uri, options, origin, version)
    return table


def _iceberg(uri: str, properties: dict[str, str], version: str | None) -> LakeTable:
    table: LakeTable = import_driver("lakes.iceberg", "iceberg").from_metadata(uri, properties, version)
    return table
