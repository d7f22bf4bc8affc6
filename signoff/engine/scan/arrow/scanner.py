"""Sift and sum up a table in Arrow. Each function returns None where SQL has to do its work."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress

import pyarrow as pa

from signoff.core.contract.base import SIDES, Side
from signoff.engine.scan import sieve
from signoff.engine.scan.arrow.batches import ArrowRows, EngineRows, FileRows, ParquetSink, RowRun, UnsuitedError
from signoff.engine.scan.arrow.sieve import PART_ROWS, Sieve, on_threads, threads_for
from signoff.engine.scan.arrow.summary import SummaryBuilder
from signoff.engine.scan.sieve import Residue
from signoff.engine.scan.summaries import Summary, mirror_of
from signoff.engine.shape.typed_table import ComparedColumn, SideRows, TypedTable
from signoff.sql.session import Session
from signoff.sql.values import Typed


def sift(
    session: Session,
    typed: TypedTable,
    chosen: Mapping[Side, str],
    memory: int,
    progress: Callable[[str], None],
    *,
    summing: bool,
) -> tuple[Residue, Summary | None] | None:
    """The residue of the chosen rows and, if it is `summing` and can be had on the way, the source's summary."""
    source = typed.sides["source"]
    with suppress(UnsuitedError), ExitStack() as stack:
        values = dict.fromkeys(SIDES, _sifted_values(typed))
        summer, mirror = None, mirror_of(typed)
        if summing and chosen["source"] == source.relation and SummaryBuilder.takes(source.content):
            summer = SummaryBuilder(session, typed.columns, source.content, session.size(source.relation), mirror)
            values["source"] = values["source"] | stack.enter_context(closing(summer)).values
        rows = {
            s: stack.enter_context(closing(_rows(session, typed.sides[s], chosen[s], values[s], memory))) for s in SIDES
        }
        if isinstance(target := rows["target"], FileRows):
            # Each of its rows either equals one of the source's, or reaches the engine.
            target.checked = []
        compared = {column.value.sql: column.value for column in typed.columns}
        left = {side: stack.enter_context(closing(ParquetSink(session, f"{side}_residue", compared))) for side in SIDES}

        def keep(side: Side, table: pa.Table) -> None:
            left[side].add(table)

        watch = summer.add if summer else None
        Sieve(rows, _key_names(typed), list(compared), keep, session.folder, memory, progress, watch).sift()
        size = sum(sink.bytes for sink in left.values())
        residue = Residue(left["source"].relation(), left["target"].relation(), most_bytes=size)
        return residue, summer.result(source.relation) if summer else None
    return None


def summarize(session: Session, side: SideRows, columns: Sequence[ComparedColumn], memory: int) -> Summary | None:
    relation, content = side.relation, side.content
    if not SummaryBuilder.takes(content):
        return None
    count = session.size(relation)
    with (
        suppress(UnsuitedError),
        closing(SummaryBuilder(session, columns, content, count)) as summer,
        closing(_rows(session, side, relation, summer.values, memory)) as rows,
    ):

        def add(run: RowRun) -> None:
            for table in run.tables(1, 1):
                summer.add(table)

        threads = threads_for(memory, count)
        on_threads(add, rows.runs(PART_ROWS, threads, next(iter(summer.values))), threads)
        summary = summer.result(relation)
        return summary if summary.rows == count else None
    return None


def _sifted_values(typed: TypedTable) -> dict[str, Typed]:
    """What the sieve reads of each side. A key with normalisation pairs rows by a column of its own."""
    if not typed.key or any(column.normal().store == "DOUBLE" for column in typed.key):
        raise UnsuitedError
    keys = {name: column.normal() for name, column in zip(_key_names(typed), typed.key, strict=True)}
    return {column.value.sql: column.value for column in typed.columns} | keys


def _key_names(typed: TypedTable) -> list[str]:
    return [f"k{column.number}" if column.steps else column.value.sql for column in typed.key]


def _rows(session: Session, side: SideRows, relation: str, values: Mapping[str, Typed], memory: int) -> ArrowRows:
    count = session.size(relation)
    if relation == side.relation and (files := FileRows.of(side, values, count)):
        # A large table also needs room for its parts.
        files.room = memory * 2 // 5 if count <= PART_ROWS else memory // (3 * threads_for(memory, count))
        files.by_group = bool(session.limits)
        if files.largest_group > files.room:
            raise UnsuitedError
        return files
    if session.limits:
        # The engine hands out batches by their number of rows.
        raise UnsuitedError
    if count <= sieve.SMALL_TABLE:
        return EngineRows(session, relation, values, 1)
    texts = sieve.sizes_of(session, values.values(), memory, f"(FROM {relation} LIMIT 2048)")
    return EngineRows(session, relation, values, sieve.row_bytes(values.values(), texts))
