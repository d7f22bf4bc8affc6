"""What lies around the compared tables, in plain words: the scope register, slices, and what queries leave out.

On page 1 only the decision may say "signed off", so these sentences say "signed".
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import reduce

from signoff.core.canonical import number_text
from signoff.core.contract.base import SIDES
from signoff.core.contract.model import Contract
from signoff.core.contract.names import is_pattern
from signoff.core.decision.scope_register import ScopeGaps, UncomparedRows
from signoff.core.results.amounts import amount
from signoff.core.results.comparison import Comparison, TableResult
from signoff.core.results.findings import WithheldValue
from signoff.core.results.listed_tables import ListedTable, SliceRemainder, TableBehind, TableState
from signoff.present.blocks import Grid, figures, grid
from signoff.present.overview.source_tables import left_behind_for
from signoff.present.words.names import capitalized
from signoff.present.words.numbers import EXACT, counted, listed, number, places_of
from signoff.present.words.values import legible

# In the order in which a reader should meet them.
STATES: Mapping[TableState, str] = {
    "unaccounted": "Unaccounted",
    "not_migrated": "Not migrated",
    "looked_up": "Only looked up",
    "compared": "In a contract",
    "view": "View",
}
PLAIN_STATES: Mapping[TableState, str] = {**STATES, "compared": "In a reconciliation"}
_MOST_UNGROUPED = 12


def unaccounted(register: Iterable[ListedTable]) -> list[ListedTable]:
    return largest_first(table for table in register if table.state == "unaccounted")


def largest_first(tables: Iterable[ListedTable]) -> list[ListedTable]:
    """After those whose size is unknown."""
    return sorted(tables, key=lambda table: (table.rows is not None, -(table.rows or 0)))


def unaccounted_in_words(register: Sequence[ListedTable], most: int | None = None) -> str | None:
    if not (tables := unaccounted(register)):
        return None
    names = _tables_in_words(tables, register, most)
    return legible(f"{counted(len(tables), 'source table is', 'source tables are')} unaccounted: {names}.")


def unlisted_in_words(tables: Sequence[ListedTable]) -> str:
    names = _tables_in_words(largest_first(tables), tables, None)
    return legible(f"The pack's scope register lacks {counted(len(tables), 'source table')}: {names}.")


def gaps_in_words(gaps: ScopeGaps, most: int | None = None, name_of: Callable[[str], str] = str) -> list[str]:
    """A sentence for each kind of gap. `most` limits the names in each."""
    tables = _uncompared_tables(gaps, most, name_of), gone_in_words(gaps, most)
    return [*map(legible, filter(None, tables)), *slices_in_words(gaps, most)]


def gone_in_words(gaps: ScopeGaps, most: int | None = None) -> str | None:
    if not gaps.gone:
        return None
    names = _tables_in_words(largest_first(gaps.gone), [*gaps.register, *gaps.gone], most)
    return legible(f"Gone from the source, and never accounted for: {names}.")


def slices_in_words(gaps: ScopeGaps, most: int | None = None) -> list[str]:
    """The gaps within the tables that contracts share."""
    sentences = (_uncompared_rows, _in_several_slices, _read_since)
    return [legible(text) for sentence in sentences if (text := sentence(gaps, most))]


def coverage_gaps(gaps: ScopeGaps) -> list[str]:
    """Why coverage is not full, though each table's own may be."""
    states, clauses = Counter(table.state for table in gaps.tables), []
    counts = {"unaccounted": states["unaccounted"], "in a reconciliation that is not yet signed": states["compared"]}
    for words, count in counts.items():
        if count:
            clauses.append(f"{counted(count, 'source table is', 'source tables are')} {words}")
    if gaps.rows:
        clauses.append(f"{_rows_by_side(gaps.rows)} in no signed reconciliation's share")
    return clauses


def patterns_in_words(gaps: ScopeGaps, contract: Contract, most: int | None = None) -> list[str]:
    """A pattern also takes the tables that appeared after the contract was approved."""
    sentences = []
    for left in (each for each in contract.not_migrated if is_pattern(each.table)):
        claim = left.claim(contract.source)
        fitting = (table for table in gaps.register if claim.covers(table.connection, table.name, table.home))
        if taken := largest_first(table for table in fitting if table.state == "not_migrated"):
            names = _tables_in_words(taken, gaps.register, most)
            sentences.append(legible(f"The pattern {left.table} left {counted(len(taken), 'table')} behind: {names}."))
    return sentences


def read_since_in_words(gaps: ScopeGaps, contract: str, table: str) -> str | None:
    """For that table's line of the scorecard."""
    if not (others := gaps.read_since.get((contract, table))):
        return None
    return f"This comparison has not been repeated since {_contracts(gaps, others, 3)} read the same target table."


def state_in_words(table: ListedTable, gaps: ScopeGaps, name_of: Callable[[str], str], most: int | None = 2) -> str:
    """Of one of `gaps.tables`."""
    if table.state == "compared":
        return f"in {_contracts(gaps, table.by, most)}, not yet signed"
    if table.state == "not_migrated":
        owners = listed(dict.fromkeys(name_of(owner) for each in table.by for owner in gaps.owners.get(each, ())), most)
        return f"left behind by {owners and f'{owners} in '}{_contracts(gaps, table.by, most)}"
    return STATES[table.state].lower()


def _uncompared_tables(gaps: ScopeGaps, most: int | None, name_of: Callable[[str], str]) -> str | None:
    if not gaps.tables:
        return None
    tables = largest_first(gaps.tables)
    lead = f"No signed reconciliation compares {counted(len(tables), 'source table')}"
    if most is not None or len(tables) <= _MOST_UNGROUPED:
        names = _tables_in_words(tables, gaps.register, most, lambda each: state_in_words(each, gaps, name_of))
        return f"{lead}: {names}."
    by_state: dict[str, list[ListedTable]] = {}
    for table in tables:
        by_state.setdefault(capitalized(state_in_words(table, gaps, name_of)), []).append(table)
    groups = (f"{state}: {_tables_in_words(some, gaps.register, None)}." for state, some in by_state.items())
    return " ".join([f"{lead}.", *groups])


def _uncompared_rows(gaps: ScopeGaps, most: int | None) -> str | None:
    def part(each: UncomparedRows) -> str:
        rows = counted(each.rows, f"{each.side} row")
        if not each.seen_by:
            return f"{rows} of {each.place[2]}"
        # Each table that shares these rows has its own measures. One that took no amounts yields to any that did.
        seen_by = [seen for seen in each.seen_by if all(part.gross for part in seen[2])] or each.seen_by
        texts = (text for _, table, parts in seen_by for text in _gross_amounts(table, parts))
        amounts = listed(dict.fromkeys(texts), most)
        contract, table, _ = seen_by[-1]
        return f"{rows} of {_place(gaps, contract, table.id)}{amounts and f' ({amounts})'}"

    if not gaps.rows:
        return None
    parts = map(part, sorted(gaps.rows, key=lambda each: -each.rows))
    return f"In no signed reconciliation's share, and so not compared: {listed(parts, most)}."


def _gross_amounts(table: TableResult, parts: Sequence[SliceRemainder]) -> Iterator[str]:
    summed = {name for step in table.bridge for name in step.measures}
    for measure in (each for each in table.measures if each.id in summed):
        figures = [each.gross.get(measure.id) for each in parts]
        amounts = [each for each in map(amount, figures) if each is not None]
        if len(amounts) < len(figures):
            withheld = any(isinstance(figure, WithheldValue) for figure in figures)
            yield f"{measure.id} {'withheld' if withheld else 'not known'}"
            continue
        gross = number_text(reduce(EXACT.add, amounts, Decimal(0)))
        yield " ".join(filter(None, [measure.id, number(gross, places_of([gross])), measure.unit, "gross"]))


def _in_several_slices(gaps: ScopeGaps, most: int | None) -> str | None:
    parts = [
        f"{counted(rows, f'{side} row')} of {_place(gaps, contract, table.id)}"
        for contract, table in gaps.in_several_slices
        for side, rows in table.in_several_slices.items()
        if rows
    ]
    return f"In the share of two reconciliations or more: {listed(parts, most)}." if parts else None


def _read_since(gaps: ScopeGaps, most: int | None) -> str | None:
    if not gaps.read_since:
        return None
    stale = list(dict.fromkeys(contract for contract, _ in gaps.read_since))
    others = dict.fromkeys(other for readers in gaps.read_since.values() for other in readers)
    tables = list(dict.fromkeys(table for _, table in gaps.read_since))
    target = f"the same target {'table' if len(tables) == 1 else 'tables'} ({listed(tables, most)})"
    if gaps.contracts == 1:
        return f"This comparison has not been repeated since {_contracts(gaps, others, most)} read {target}."
    return f"The comparison of {_contracts(gaps, stale, most)} has not been repeated since another read {target}."


def _contracts(gaps: ScopeGaps, ids: Iterable[str], most: int | None) -> str:
    return listed((f"“{gaps.titles.get(each, each)}”" for each in ids), most)


def _place(gaps: ScopeGaps, contract: str, table: str) -> str:
    return table if gaps.contracts == 1 else f"{gaps.titles.get(contract, contract)} / {table}"


def _rows_by_side(found: Sequence[UncomparedRows]) -> str:
    """Such as "2 source rows and 1 target row are"."""
    rows = {side: sum(each.rows for each in found if each.side == side) for side in SIDES}
    parts = listed(counted(count, f"{side} row") for side, count in rows.items() if count)
    return f"{parts} {'is' if sum(rows.values()) == 1 else 'are'}"


def _tables_in_words(
    tables: Sequence[ListedTable],
    register: Sequence[ListedTable],
    most: int | None,
    remark: Callable[[ListedTable], str] | None = None,
) -> str:
    several = len({table.connection for table in register}) > 1

    def named(table: ListedTable) -> str:
        facts = _rows(table.rows) + (f", {remark(table)}" if remark else "")
        return f"{table.name}{f' in {table.connection}' * several} ({facts})"

    text = listed(map(named, tables), most)
    if most is not None and len(tables) > most + 1:
        uncounted = any(table.rows is None for table in tables)
        text += f", with {'at least ' * uncounted}{counted(sum(table.rows or 0 for table in tables), 'row')} in all"
    return text


def _rows(rows: int | None) -> str:
    return "rows not counted" if rows is None else counted(rows, "row")


def register_in_words(register: Sequence[ListedTable], names: Mapping[TableState, str] = PLAIN_STATES) -> str:
    """Such as "14 source tables: 1 unaccounted, 2 not migrated and 11 in a reconciliation"."""
    states = Counter(table.state for table in register)
    views = states.pop("view", 0)
    parts = listed(f"{states[state]:,} {name.lower()}" for state, name in names.items() if states[state])
    return f"{counted(states.total(), 'source table')}: {parts or 'none'}." + f" Also {counted(views, 'view')}." * bool(
        views
    )


def register_remedies(register: Sequence[ListedTable]) -> list[str]:
    """For `scope`, beneath its table."""
    remedies = []
    if unaccounted(register):
        remedies.append("Compare each unaccounted table in a contract, or name it under `not_migrated` with a reason.")
    if left := [f"{counted(each.in_no_slice, 'row')} of {each.name}" for each in register if each.in_no_slice]:
        remedies.append(f"In no slice: {listed(left)}. Widen a slice, and `exclude` what is to stay behind.")
    if twice := [f"{counted(rows, 'row')} of {each.name}" for each in register if (rows := each.in_several_slices)]:
        remedies.append(f"In two slices or more: {listed(twice)}.")
    return list(map(legible, remedies))


def register_grid(register: Sequence[ListedTable], contracts: Iterable[Contract] = ()) -> Grid:
    """`contracts` give the reasons of what is not migrated."""
    by_id = {contract.id: contract for contract in contracts}

    def row(table: ListedTable) -> list[str]:
        titles = listed((by_id[name].title if name in by_id else name for name in table.by), most=3)
        reasons = "; ".join(left_behind_for(table, by_id.values()))
        cells = [table.connection, table.name, rows_cell(table), PLAIN_STATES[table.state], titles, reasons]
        return list(map(legible, cells))

    ordered = sorted(register, key=lambda table: list(STATES).index(table.state))
    return grid(["System", "Table", *figures("Rows"), "State", "Reconciliation", "Reason"], list(map(row, ordered)))


def rows_cell(table: ListedTable) -> str:
    if table.rows is None:
        return "" if table.state == "view" else "not counted"
    return number(table.rows)


def narrowed_in_words(sides: Iterable[tuple[str, str, str]], most: int = 3) -> str | None:
    """Each is a table's name, its side, and `query` or `view`."""
    if not (found := list(dict.fromkeys(sides))):
        return None
    through = " or ".join(sorted({through for _, _, through in found}))
    places = listed((f"the {side} of {table}" for table, side, _ in found), most)
    return legible(f"A {through} stands for {places}. What it leaves out was not compared.")


def behind_of(comparison: Comparison, place: Callable[[str], str] = str) -> list[tuple[str, TableBehind, int | None]]:
    return [(place(each.table), each, comparison.rows_given(each)) for each in comparison.behind]


def behind_grid(behind: Iterable[tuple[str, TableBehind, int | None]]) -> Grid:
    """Each comes with its table's name for the reader, and the rows that the query or view gave."""
    rows = [
        [
            legible(place),
            f"{each.side} {each.through}",
            "" if given is None else number(given),
            legible(each.name or "unknown"),
            "not counted" if each.rows is None else number(each.rows),
            "unknown" if each.unread is None else legible(", ".join(each.unread) or "none"),
        ]
        for place, each, given in behind
    ]
    return grid(["Table", "Side", *figures("Rows given"), "Reads", *figures("Rows there"), "Columns never read"], rows)
