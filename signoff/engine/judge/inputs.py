"""What the evidence says of the rows that decide a table's result, though they are no side of it."""

from collections.abc import Iterator, Mapping, Sequence

from signoff.core.contract.model import foreign_references, parent_of
from signoff.core.contract.names import partner, require
from signoff.core.results.reading import Input
from signoff.engine.budget import engine_memory
from signoff.engine.judge.invariants import table_named
from signoff.engine.plan.table_plan import AuxiliaryInput
from signoff.engine.scan.local import summary_of
from signoff.engine.shape.staged_side import StagedSide
from signoff.engine.shape.step import StepContext
from signoff.engine.shape.typed_table import SideRows, TypedTable
from signoff.sql.digests import fingerprint
from signoff.sql.repeats import has_repeats
from signoff.sql.session import any_of, listed
from signoff.sql.values import Typed


def auxiliary_inputs(context: StepContext) -> Iterator[Input]:
    """Each of several sources, and the lookups, lists and the like."""
    if len(side_tables := context.paired.tables_of("source")) > 1:
        for part in side_tables:
            place = {"connection": str(part.relation.connection), "relation": part.description.name}
            yield Input(kind="source", name=part.label, rows=context.staged_inputs.staged[part.label].rows, **place)
    yield from (input_of(context, each) for each in context.plan.auxiliary)


def input_of(context: StepContext, read: AuxiliaryInput) -> Input:
    side = context.auxiliary[read.label]
    basis = None if read.basis == "load" and _shares_answers(side, read.columns) else read.basis
    place = {"connection": read.relation.connection or "", "relation": read.relation.table or "query"}
    known = Input(kind=read.kind, name=context.plan.recorded_name(read), rows=0, basis=basis, **place)
    return _fingerprinted(context, known, side.own, side.relation)


def _shares_answers(lookup: StagedSide, columns: Sequence[str]) -> bool:
    """Whether two values have one answer. If none do it is one to one, since two answers are an error."""
    *values, answer = (lookup.own[str(partner(name, lookup.own))] for name in columns)
    filled = f"{answer.sql} IS NOT NULL AND {any_of(f'{each.sql} IS NOT NULL' for each in values)}"
    rows = f"{answer.sql} AS answer, {listed(each.sql for each in values)} FROM {lookup.relation} WHERE {filled}"
    # The first is much quicker, and settles it unless rows are repeated.
    return all(
        has_repeats(lookup.session, [answer.at("answer")], f"({select} {rows})")
        for select in ("SELECT", "SELECT DISTINCT")
    )


def all_rows_inputs(context: StepContext, typed: TypedTable) -> Iterator[Input]:
    """The sides that an invariant reads whole."""
    for side in context.plan.all_rows:
        whole, connection = typed.all_rows[side], str(context.paired.relations[side].connection)
        name = context.paired.descriptions[side].name
        known = Input(kind="all_rows", name=side, connection=connection, relation=name, rows=0)
        yield _fingerprinted(context, known, whole.visible(side), whole.sides[side].relation)


def referred_inputs(context: StepContext, tables: Mapping[str, TypedTable | None]) -> Iterator[Input]:
    """The parents that its invariants found in other contracts' tables."""
    for invariant, reference in foreign_references(context.contract, context.plan.table):
        owner, table = parent_of(invariant, reference, context.job.referred)
        for side in invariant.sides:
            parent = table_named(tables, reference.table)
            parent = parent.all_rows[side] if invariant.all_rows else parent
            columns, origin = parent.visible(side), owner.relations(table)[side]
            keys = {name: columns[require(name, columns, "column")] for name in reference.to or table.key}
            place = {"connection": str(origin.connection), "relation": origin.table or "query"}
            known = Input(kind="reference", name=reference.table, rows=0, **place)
            yield _fingerprinted(context, known, keys, parent.sides[side].relation)


def _fingerprinted(context: StepContext, known: Input, content: Mapping[str, Typed], relation: str) -> Input:
    session = context.session
    if not context.job.summarize:
        return known.model_copy(update={"rows": session.count(relation)})
    # A scanner takes a relation's own columns, and these may be worked out from them.
    placed = {name: value.at(f"c{number}") for number, (name, value) in enumerate(content.items())}
    selection = listed(f"{content[name].sql} AS {value.sql}" for name, value in placed.items())
    rows = SideRows(session.view("input", f"SELECT {selection} FROM {relation}"), placed, {})
    summary = summary_of(session, rows, (), engine_memory(context.job.memory))
    taken = fingerprint(content, summary.rows, summary.lanes)
    return known.model_copy(update={"rows": summary.rows, "fingerprint": taken})
