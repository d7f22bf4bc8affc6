"""What was read, and what it looked like."""

from collections.abc import Iterator, Sequence

from signoff.evidence.results import TableResult
from signoff.pack.document import Block, Chapter, Code, Detail, Part, Row, Table
from signoff.pack.subject import Subject, all_tables
from signoff.wording.grids import figures
from signoff.wording.numbers import counted, number
from signoff.wording.results import profile_grid

# Profiles decide nothing where every row is compared, so they never make a pack long.
_MOST_PROFILED_COLUMNS = 150
_METHODS = {
    "in_place": "in place",
    "transfer": "all rows fetched",
    "in_database": "by digests in the database",
    "spark": "by Spark",
}


def data_read(subjects: Sequence[Subject]) -> Chapter:
    connections = dict.fromkeys(
        (name, f"{identity.system} {identity.version or ''}", identity.location, identity.position)
        for subject in subjects
        for name, identity in (subject.comparison.connections.items() if subject.comparison else ())
    )
    rows = [Row(cells, [Detail("Snapshot", Code(position))] if position else []) for *cells, position in connections]
    tools = dict.fromkeys(
        f"{each.run.start.tool} with {each.comparison.engine}" for each in subjects if each.run and each.comparison
    )
    parts = {
        "Connections": Table(["Connection", "System", "Where it led"], rows, note=f"Compared by {'; '.join(tools)}."),
        "Notes on columns": Table(["Table", "Column", "Source type", "Target type", "Note"], list(_notes(subjects))),
    }
    blocks = [Block(heading, [table]) for heading, table in parts.items() if table.rows]
    tables = [(subject, table) for subject, table in all_tables(subjects) if table.sides]
    room, profiled = _MOST_PROFILED_COLUMNS, 0
    for subject, table in tables:
        if room <= 0:
            break
        blocks.append(Block(subject.place(table.id), list(_table_parts(table, room))))
        room, profiled = room - max(len(table.columns), 10), profiled + 1
    intro = (
        "Where the rows came from, and a profile of each column. A fingerprint changes whenever the rows do."
        " The attached results also hold every column's types and the SQL that ran."
    )
    rest = len(tables) - profiled
    return Chapter(
        "The data", intro, blocks, note=f"The attached results profile {counted(rest, 'more table')}." * bool(rest)
    )


def _notes(subjects: Sequence[Subject]) -> Iterator[Row]:
    for subject, table in all_tables(subjects):
        for column in table.columns:
            if column.notes:
                cells = [column.name, column.source_type, column.target_type, "; ".join(column.notes)]
                yield Row([subject.place(table.id), *cells])


def _table_parts(table: TableResult, most_columns: int) -> Iterator[Part]:
    rows = []
    for role, side in table.sides.items():
        reused = sum(partition.reused for partition in side.partitions)
        how = [
            _METHODS[side.method],
            side.position and f"at {side.position}",
            side.skipped_lines and f"{counted(side.skipped_lines, 'title or empty line')} skipped",
            reused and f"{reused:,} of {counted(len(side.partitions), 'partition')} unchanged and reused",
        ]
        keys = "" if side.distinct_keys is None else number(side.distinct_keys)
        read = ", ".join(each for each in how if isinstance(each, str))
        rows.append(
            Row([role, f"{side.relation} in {side.connection}", read, keys, Code((side.fingerprint or "")[-16:])])
        )
    notes = [f"Rows were paired by {', '.join(table.key)}."] if table.key else []
    if reused := sum(partition.reused for partition in table.partitions):
        notes.append(f"{reused:,} of {counted(len(table.partitions), 'key range')} kept an earlier result.")
    shown = table.model_copy(update={"columns": table.columns[:most_columns]})
    if rest := len(table.columns) - len(shown.columns):
        notes.append(f"The attached results profile {counted(rest, 'more column')}.")
    yield Table(["Side", "Table", "Read", *figures("Distinct keys"), "Fingerprint ends in"], rows)
    yield Table.of(profile_grid(shown), note=" ".join(notes))
