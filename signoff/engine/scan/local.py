"""The work that reads every row: the sieve and the summaries. Below the critical tier, profiles stand in for rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa

from signoff.core.canonical import number_text
from signoff.core.contract.base import SIDES
from signoff.core.contract.tables import DEFAULT_SAMPLE, Role, Table
from signoff.core.results.figures import Profile
from signoff.core.results.findings import Difference, Finding
from signoff.engine.budget import VECTOR_ROWS, batch_bytes, byte_limits
from signoff.engine.scan import sieve
from signoff.engine.scan.arrow import scanner as arrow
from signoff.engine.scan.long_rows import repacked
from signoff.engine.scan.result import ScanResult
from signoff.engine.scan.sieve import Residue, repeated_keys
from signoff.engine.scan.summaries import Summary, derived, distinct_counts, summarize
from signoff.engine.shape.row_sizes import limit_if_long
from signoff.engine.shape.typed_table import ComparedColumn, SideRows, TypedTable
from signoff.sql.digests import sampled
from signoff.sql.session import Session, any_of

# Arrow's sieve counts the rows that it holds. Its allocator keeps about twice as much again of large buffers.
_LONG_ROWS_MARGIN = 3


def sift_rows(
    session: Session,
    typed: TypedTable,
    memory: int,
    progress: Callable[[str], None],
    *,
    summaries: bool,
    always: bool = False,
    known: Summary | None = None,
) -> ScanResult:
    """A small table skips the sieve in SQL, unless it is `always` wanted.

    `known` is the source's summary, where an earlier run took it of the same bytes.
    """
    if session.limits:
        session.limit_bytes(byte_limits(memory, session.threads))
        typed = replace(typed, sides={role: repacked(session, rows, memory) for role, rows in typed.sides.items()})
        pa.default_memory_pool().release_unused()
        memory //= _LONG_ROWS_MARGIN
    source, target = typed.sides["source"], typed.sides["target"]
    chosen = dict(zip(SIDES, chosen_rows(session, typed, source.relation, target.relation), strict=True))
    size = session.size(chosen["source"])
    summing = summaries and known is None
    residue, first = arrow.sift(session, typed, chosen, memory, progress, summing=summing) or (None, None)
    if residue is None:
        small = not always and max(size, session.size(chosen["target"])) <= sieve.SMALL_TABLE
        sides = chosen["source"], chosen["target"]
        residue = Residue(*sides) if small else sieve.sift(session, typed, *sides, memory, progress)
    if session.size(residue.source) + session.size(residue.target) > sieve.SMALL_TABLE or session.limits:
        # The engine's turn, which cannot use what Arrow's allocator has kept.
        pa.default_memory_pool().release_unused()
    limit_for_residue(session, typed, residue, memory)
    left = session.size(residue.source)
    if not summaries:
        return ScanResult(residue, size - left, {})

    progress("taking fingerprints and profiles")
    first = known or first or summary_of(session, source, typed.columns, memory)
    # A small table is sooner read again than its differences summed up.
    if typed.table.tier == "critical" and size > 2 * left and (size > sieve.SMALL_TABLE or not left):
        second = derived(session, typed, first, residue, lambda: summary_of(session, target, (), memory).lanes)
    else:
        second = summary_of(session, target, typed.columns, memory)
    return ScanResult(residue, size - left, {"source": first, "target": second})


def limit_for_residue(session: Session, typed: TypedTable, residue: Residue, memory: int) -> None:
    """A few long rows among many short ones show in no footer, and may be just those that differ."""
    sides = [rows for rows in (residue.source, residue.target) if session.size(rows)]
    if session.limits or not sides or 4 * residue.most_bytes < batch_bytes(memory):
        return
    values = [column.value for column in typed.columns]
    texts = sieve.sizes_of(session, values, memory, *sides)
    limit_if_long(session, texts, memory)
    # From here on a row holds both sides, and all rows are joined and sorted at once.
    width, limits = sieve.row_bytes(values, texts), byte_limits(memory, session.threads)
    if 2 * width * VECTOR_ROWS > batch_bytes(memory) and width * sum(map(session.size, sides)) > 2 * limits.part:
        session.limit_bytes(limits)


def summary_of(session: Session, rows: SideRows, columns: Sequence[ComparedColumn], memory: int) -> Summary:
    return arrow.summarize(session, rows, columns, memory) or summarize(session, columns, rows.content, rows.relation)


def profiles_of(session: Session, typed: TypedTable, scan: ScanResult) -> dict[Role, list[Profile]]:
    """Distinct values are dear to count, and add nothing where every row is compared."""
    profiles = {}
    for role, summary in scan.summaries.items():
        counted = typed.table.tier != "critical"
        distinct = distinct_counts(session, typed.columns, typed.sides[role].relation) if counted else None
        profiles[role] = [
            tally.profile(summary.rows, distinct[n] if distinct else None) for n, tally in enumerate(summary.columns)
        ]
    return profiles


_FIGURES = ("count", "nulls", "misfits", "distinct", "sum", "min", "max")


def _percent(table: Table) -> Decimal:
    return table.sample or Decimal(DEFAULT_SAMPLE)


def chosen_rows(session: Session, typed: TypedTable, source: str, target: str) -> tuple[str, str]:
    """The rows that the tier compares. Those with a bad key are always among them."""
    if typed.table.tier == "critical":
        return source, target
    tests = []
    if typed.table.tier == "standard":
        tests.append(sampled((column.normal() for column in typed.identity), _percent(typed.table)))
    if typed.key:
        tests += [f"NOT {typed.has_key()}", typed.listed_in(repeated_keys(session, typed, source, target))]
    one, other = (session.view("chosen", f"FROM {side} WHERE {any_of(tests)}") for side in (source, target))
    return one, other


def tier_note(table: Table) -> Iterator[str]:
    if table.tier == "standard":
        yield f"Rows are compared for {number_text(_percent(table))}% of the keys, and profiles for all rows."
    if table.tier == "supporting":
        yield "No rows are compared, only the columns' profiles."


def profile_mismatches(names: Sequence[str], profiles: Mapping[Role, Sequence[Profile]]) -> Iterator[Finding]:
    for name, source, target in zip(names, profiles["source"], profiles["target"], strict=True):
        figures = {
            figure: Difference(source=_text(getattr(source, figure)), target=_text(getattr(target, figure)))
            for figure in _FIGURES
            if getattr(source, figure) != getattr(target, figure)
        }
        if figures:
            yield Finding(kind="profile_mismatch", key={"column": name}, columns=figures)


def _text(figure: object) -> str | None:
    return None if figure is None else str(figure)
