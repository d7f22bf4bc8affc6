"""Compare a table file by file, and reuse the result for each pair of files whose bytes are unchanged.

A stored result counts only if the previous run's signed record names its digest, so editing the store can cost
time but never change an answer.
"""

import hashlib
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from pydantic import ValidationError

from signoff.core.canonical import canonical_json, sha256
from signoff.core.contract.base import SIDES, Model, Side
from signoff.core.contract.tables import Role
from signoff.core.results.reading import Partition
from signoff.core.version import __version__
from signoff.engine.scan import sieve
from signoff.engine.scan.local import limit_for_residue, sift_rows
from signoff.engine.scan.result import ScanResult
from signoff.engine.scan.sieve import Residue, repeated_keys
from signoff.engine.scan.summaries import Summary, combined, mirror_of, order_of
from signoff.engine.shape.typed_table import SideRows, TypedTable
from signoff.sql.duck import parquet_scan
from signoff.sql.session import ENGINE, Session

# Parts with fewer rows than this run side by side.
_SMALL_PART = 300_000
# A result is worth keeping while at most one row in this many differs.
_SPARSE = 10
_SUMMARY = "summary.json"


class _StoredSummary(Model):
    salt: str
    """Keeps the digest in the ledger from giving the rows away."""
    method: str
    """A digest of all but the files that the source's summary depends on."""
    files: tuple[str, ...]
    """The digests of the source's files."""
    same: int
    source: Summary
    target: Summary


@dataclass(frozen=True)
class _PartitionResult:
    record: Partition
    folder: Path
    stored: _StoredSummary


class _TooManyDifferencesError(Exception):
    """So much differs that the files evidently hold other rows than their partners."""

    def __init__(self, scan: ScanResult) -> None:
        self.scan = scan


@dataclass(frozen=True)
class StoredComparison:
    session: Session
    typed: TypedTable
    auxiliary: Mapping[str, str]
    """The fingerprints of its auxiliary inputs."""
    store: Path
    """This table's own folder of results."""
    earlier: Sequence[Partition]
    keyed: Callable[[str], str]
    """Gives a digest the form that those of `earlier` have."""
    memory: int
    progress: Callable[[str], None]

    @staticmethod
    def suits(session: Session, typed: TypedTable) -> bool:
        sides = [typed.sides[side] for side in SIDES]
        return all(side.query_for_files for side in sides) and session.size(sides[0].relation) > sieve.SMALL_TABLE

    def sift(self) -> ScanResult:
        self.progress("taking the files' digests")
        files = {side: self.typed.sides[side].files for side in SIDES}
        every = [file for side in SIDES for file in files[side]]
        with ThreadPoolExecutor(self.session.threads) as pool:
            digests = dict(zip(every, pool.map(_digest, every), strict=True))
        if len(files["source"]) == len(files["target"]) > 1:
            pairs = [{side: (files[side][number],) for side in SIDES} for number in range(len(files["source"]))]
            with suppress(_TooManyDifferencesError):
                parts = self._parts(pairs, digests)
                if self._keys_stay_apart(parts):
                    return self._joined(parts)
        try:
            return self._joined(self._parts([files], digests))
        except _TooManyDifferencesError as dense:
            return replace(dense.scan, partitions=(self._keep_source(dense.scan, files["source"], digests),))

    def _method(self, *sides: Side) -> str:
        typed = self.typed
        method = [__version__, ENGINE, repr(typed.columns), repr(typed.key), typed.table.null_keys]
        method += [repr(mirror_of(typed))]
        method += [
            f"{rows.content!r} {rows.query_for_files(())}"
            for side in sides
            if (rows := typed.sides[side]).query_for_files
        ]
        return sha256(canonical_json([*method, *sorted(self.auxiliary.values())]))

    @cached_property
    def _sources(self) -> dict[tuple[str, ...], Summary]:
        """The summaries that the previous run took of the source, by their files' digests."""
        found: dict[tuple[str, ...], Summary] = {}
        method = self._method("source")
        vouched = {partition.result for partition in self.earlier} - {None}
        for file in self.store.glob(f"*/{_SUMMARY}") if vouched else ():
            with suppress(OSError, ValidationError):
                # Read once, so nothing can change between the check and the use.
                if self.keyed(_result_digest(file.parent, text := file.read_bytes()) or "") in vouched:
                    stored = _StoredSummary.model_validate_json(text)
                    found |= {stored.files: stored.source} if stored.method == method else {}
        return found

    def _known(self, files: tuple[str, ...]) -> Summary | None:
        """Also where the files were parts, and the target has since been loaded into another number of them."""
        if files in self._sources or not all((file,) in self._sources for file in files):
            return self._sources.get(files)
        return combined(self.typed.columns, [self._sources[file,] for file in files])

    def _parts(
        self, pairs: Sequence[Mapping[Side, tuple[Path, ...]]], digests: Mapping[Path, str]
    ) -> list[_PartitionResult]:
        vouched = {part.content: part.result for part in self.earlier}
        method = self._method(*SIDES)
        small = self.session.size(self.typed.sides["source"].relation) < _SMALL_PART * len(pairs)
        at_once = self.session.threads if small and len(pairs) > 1 else 1

        def part(number: int, files: Mapping[Side, tuple[Path, ...]]) -> _PartitionResult:
            content = sha256(canonical_json([method, *([digests[file] for file in files[side]] for side in SIDES)]))
            folder = self.session.folder / f"part-{number}-of-{len(pairs)}"
            shutil.rmtree(folder, ignore_errors=True)
            # The copy is what gets checked, so nothing can change between the check and the use.
            with suppress(OSError):
                shutil.copytree(self.store / content, folder)
            found = _result_digest(folder) if self.keyed(content) in vouched else None
            reused = found is not None and self.keyed(found) == vouched[self.keyed(content)]
            if not reused:
                self.progress(f"comparing files, part {number} of {len(pairs)}")
                sources = tuple(digests[file] for file in files["source"])
                scan = self._work_out(number, files, self._known(sources), folder, self.memory // at_once)
                self._write_summary(scan, sources, folder)
            stored = _StoredSummary.model_validate_json((folder / _SUMMARY).read_bytes())
            record = Partition(
                name=f"part {number}",
                rows=stored.source.rows,
                content=content,
                result=_result_digest(folder),
                reused=reused,
            )
            return _PartitionResult(record, folder, stored)

        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(part, range(1, len(pairs) + 1), pairs))

    def _work_out(
        self, number: int, files: Mapping[Side, tuple[Path, ...]], known: Summary | None, folder: Path, memory: int
    ) -> ScanResult:
        """Leave the residue in the folder."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        typed = self.typed
        alone = files["source"] == typed.sides["source"].files
        session, progress = self.session, self.progress
        if not alone:
            (scratch := folder.with_name(f"{folder.name}-work")).mkdir(exist_ok=True)
            session, progress = session.branch(f"part{number}", scratch), lambda step: None
            sides: dict[Role, SideRows] = {
                side: replace(rows, relation=session.view(side, rows.query_for_files(files[side])), files=files[side])
                for side in SIDES
                if (rows := typed.sides[side]).query_for_files
            }
            typed = replace(typed, sides=sides)
        try:
            scan = sift_rows(session, typed, memory, progress, summaries=True, always=True, known=known)
            rows_left = max(summary.rows for summary in scan.summaries.values()) - scan.same
            if rows_left * _SPARSE > max(scan.same, sieve.SMALL_TABLE):
                raise _TooManyDifferencesError(scan)
            for side, relation in zip(SIDES, (scan.residue.source, scan.residue.target), strict=True):
                session.write(f"SELECT {typed.values} FROM {relation}", folder / f"{side}.parquet")
        finally:
            if not alone:
                session.release()
        if number == 1 and not alone:
            self.session.record.extend(session.record)
        return scan

    def _write_summary(self, scan: ScanResult, sources: tuple[str, ...], folder: Path) -> None:
        stored = _StoredSummary(
            salt=secrets.token_hex(32),
            method=self._method("source"),
            files=sources,
            same=scan.same,
            source=scan.summaries["source"],
            target=scan.summaries["target"],
        )
        (folder / _SUMMARY).write_text(stored.model_dump_json(), encoding="utf-8")

    def _keep_source(self, scan: ScanResult, files: Sequence[Path], digests: Mapping[Path, str]) -> Partition:
        """A target that is far off will be loaded again, and then the source's summary is all that still holds."""
        sources = tuple(digests[file] for file in files)
        content = sha256(canonical_json([self._method("source"), list(sources)]))
        shutil.rmtree(self.store, ignore_errors=True)
        (folder := self.store / content).mkdir(parents=True)
        self._write_summary(scan, sources, folder)
        rows = scan.summaries["source"].rows
        return Partition(name="the source's summary", rows=rows, content=content, result=_result_digest(folder))

    def _keys_stay_apart(self, partitions: Sequence[_PartitionResult]) -> bool:
        """A pair that one part set aside must not share its key with a row of another part."""
        typed = self.typed
        if not typed.key:
            return True
        first, spans = typed.key[0], []
        for part in partitions:
            tallies = [side.columns[first.number] for side in (part.stored.source, part.stored.target)]
            if ends := [order_of(first)(end) for tally in tallies for end in (tally.min, tally.max) if end is not None]:
                spans.append((min(ends), max(ends)))
        # A span leaves out NULL and misfits, and is ordered as the engine orders only for these stores.
        sure = typed.table.null_keys == "report" and (first.value.digits or first.value.type == "text")
        if sure and all(one[1] < other[0] for one, other in pairwise(sorted(spans))):
            return True
        sides = (typed.sides[side].relation for side in SIDES)
        return not self.session.count(repeated_keys(self.session, typed, *sides))

    def _joined(self, partitions: Sequence[_PartitionResult]) -> ScanResult:
        self._keep(partitions)
        stored = [parquet_scan(partition.folder / f"{side}.parquet" for partition in partitions) for side in SIDES]
        limit_for_residue(self.session, self.typed, Residue(*stored), self.memory)
        source, target = (
            self.session.table(f"{side}_residue", f"FROM {rows}") for side, rows in zip(SIDES, stored, strict=True)
        )
        summaries: dict[Role, Summary] = {
            side: combined(self.typed.columns, [getattr(partition.stored, side) for partition in partitions])
            for side in SIDES
        }
        return ScanResult(
            Residue(source, target),
            sum(partition.stored.same for partition in partitions),
            summaries,
            tuple(partition.record for partition in partitions),
        )

    def _keep(self, partitions: Sequence[_PartitionResult]) -> None:
        self.store.mkdir(exist_ok=True)
        current = {partition.record.content for partition in partitions if partition.record.reused}
        for stale in self.store.iterdir():
            if stale.name not in current:
                shutil.rmtree(stale, ignore_errors=True)
        for partition in partitions:
            if not partition.record.reused:
                shutil.copytree(partition.folder, self.store / str(partition.record.content), dirs_exist_ok=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _result_digest(folder: Path, summary: bytes | None = None) -> str | None:
    try:
        residues = [_digest(path) if (path := folder / f"{side}.parquet").exists() else None for side in SIDES]
        return sha256(
            canonical_json([sha256((folder / _SUMMARY).read_bytes() if summary is None else summary), residues])
        )
    except OSError:
        return None
