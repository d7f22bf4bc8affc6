"""Turn staged files into relations whose columns can be compared directly."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from signoff.core.contract.base import ColumnType
from signoff.core.contract.columns import NormalisationStep, TypeRule
from signoff.core.contract.model import Contract
from signoff.core.contract.names import fold
from signoff.core.contract.tables import Role, Table, step_fits, tolerance_fault
from signoff.core.errors import SignoffError
from signoff.core.results.findings import Difference, Finding
from signoff.engine.plan.demands import ColumnPlan, ReadAs, Zone
from signoff.engine.plan.pairs import Pair
from signoff.engine.shape.staged_side import StagedSide
from signoff.engine.shape.step import Step, StepContext, UntypedSource
from signoff.engine.shape.sums import require_numbers, with_room_for_sums
from signoff.engine.shape.typed_table import ComparedColumn, SideRows, TypedTable
from signoff.engine.shape.types.agreement import CommonType, TypeMismatch, settle_types
from signoff.engine.shape.types.blank_columns import blank_pairs_typed, read_alone, types_by_use
from signoff.sql.duck import blaming, parquet_scan, row_groups
from signoff.sql.narrowing import cast_directly, narrowed, survey
from signoff.sql.normalisation import TIDYING, step_name
from signoff.sql.session import Session, listed
from signoff.sql.values import Typed, unify


@dataclass(frozen=True)
class _Values:
    """All that later steps read of one side. The fields are those of `SideRows`."""

    compared: Mapping[str, Typed]
    content: Mapping[str, Typed]
    extras: Mapping[str, Typed]
    looked_up_by: Mapping[str, Mapping[str, Typed]] = field(default_factory=dict)
    carried: Mapping[Hashable, Sequence[Typed]] = field(default_factory=dict)
    instants: Mapping[str, Typed] = field(default_factory=dict)
    unanswered: Mapping[str, Typed] = field(default_factory=dict)

    @property
    def all(self) -> list[Typed]:
        named = (self.compared, self.content, self.extras, self.instants, self.unanswered, *self.looked_up_by.values())
        return [*(value for each in named for value in each.values()), *chain(*self.carried.values())]

    def moved(self, places: Mapping[tuple[str, ColumnType], Typed]) -> "_Values":
        def moved(named: Mapping[str, Typed]) -> dict[str, Typed]:
            return {name: places[value.sql, value.type] for name, value in named.items()}

        looked_up_by = {name: moved(each) for name, each in self.looked_up_by.items()}
        carried = {step: [places[value.sql, value.type] for value in each] for step, each in self.carried.items()}
        return _Values(
            moved(self.compared),
            moved(self.content),
            moved(self.extras),
            looked_up_by,
            carried,
            moved(self.instants),
            moved(self.unanswered),
        )


def type_columns(
    context: StepContext, staged: Mapping[Role, StagedSide], source: UntypedSource, steps: Sequence[Step]
) -> tuple[TypedTable | None, tuple[Finding, ...]]:
    """Also gives a finding for each pair of unlike types. There is no table if the key is one, or every column."""
    session, contract, table, pairing = context.session, context.contract, context.plan.table, context.paired.pairing
    sides: dict[Role, StagedSide] = {**staged, "source": source.extended}
    settled = settle_types(source.pairs, sides, pairing.key)
    zones = {name: zone for name, agreement in settled.items() if (zone := _inherited_zone(contract, table, agreement))}
    settled |= settle_types([_zoned(pair, zones) for pair in source.pairs if pair.name in zones], sides)
    amounts = _sums_taken_for_text(pairing.pairs, settled, sides)
    for pair in amounts:
        source.extended.notes.pop(pair.name, None)
    settled |= settle_types(amounts, sides)
    by_use = types_by_use(table, pairing.pairs)
    settled |= blank_pairs_typed(settled, sides, by_use)
    unlike = tuple(
        _mismatch(name, agreement) for name, agreement in settled.items() if isinstance(agreement, TypeMismatch)
    )
    agreed = {name: agreement for name, agreement in settled.items() if isinstance(agreement, CommonType)}
    sums = [pair.name for pair in pairing.pairs if pair.adds]
    for name in sums:
        require_numbers(name, settled[name])
    if not agreed or any(name not in agreed for name in pairing.key):
        return None, unlike

    relations, stored = {}, {}
    for role, side in staged.items():
        mentioned = [name for name in side.own if fold(name) in context.plan.mentioned and not _among(name, agreed)]
        wanted = _Values(
            {name: agreement.values[role] for name, agreement in agreed.items()},
            side.content(pairing.ignored[role]) if _needs_content(context, role) else {},
            read_alone(side, mentioned, by_use),
        )
        if table.watermark:
            zoned = {name: agreement.instants[role] for name, agreement in agreed.items() if role in agreement.instants}
            wanted = replace(wanted, instants=zoned)
        if role == "source":
            carried: dict[Hashable, Sequence[Typed]] = {
                step: step.values_needed(context, source, wanted.compared) for step in steps
            }
            wanted = replace(wanted, looked_up_by=source.looked_up_by, unanswered=source.unanswered, carried=carried)
        relations[role], places = _worked_out(session, sides[role], wanted.all)
        stored[role] = wanted.moved(places)

    columns: list[ComparedColumn] = []
    selections: dict[Role, list[Typed]] = {role: [] for role in sides}
    for pair in (_zoned(pair, zones) for pair in pairing.pairs if pair.name in agreed):
        own = {role: stored[role].compared[pair.name] for role in sides}
        if pair.name in sums:
            own["source"] = with_room_for_sums(session, relations["source"], own["source"])
        values = unify(list(own.values()))
        for role, value in zip(sides, values, strict=True):
            selections[role].append(value)
        columns.append(_compared(contract, table, len(columns), pair, agreed[pair.name], values[0], pairing.key))
    rows = {role: _side_rows(sides[role], relations[role], selections[role], stored[role]) for role in sides}
    if _is_reshaped(table) and context.job.summarize:
        rows["source"] = replace(rows["source"], extracted=_as_extracted(source.extracted, pairing.ignored["source"]))
    named = {column.name: column for column in columns}
    unpaired = {fold(str(finding.key["column"])) for finding in (*unlike, *pairing.unmapped)} - set(map(fold, named))
    typed = TypedTable(table, tuple(columns), tuple(named[name] for name in pairing.key), rows, frozenset(unpaired))
    return typed, unlike


def _is_reshaped(table: Table) -> bool:
    return bool(table.unpivot or table.pivot or table.summarize)


def _needs_content(context: StepContext, role: Role) -> bool:
    """Rows that steps make have no fingerprint, but a sample and the findings file show where they come from."""
    job, table = context.job, context.plan.table
    if role == "source" and _is_reshaped(table):
        return bool(job.sample or (job.findings and table.summarize))
    return job.summarize


def _as_extracted(side: StagedSide, ignored: Collection[str]) -> SideRows:
    content = side.content(ignored)
    cast = cast_directly(side.session, side.relation, content.values())
    return _side_rows(side, side.relation, [], _Values({}, {name: cast.get(v, v) for name, v in content.items()}, {}))


def _sums_taken_for_text(
    pairs: Sequence[Pair], settled: Mapping[str, CommonType | TypeMismatch], sides: Mapping[Role, StagedSide]
) -> list[Pair]:
    """Between text files, a column that `summarize` adds up holds numbers if only one side has a misfit."""

    def holds_numbers(pair: Pair) -> bool:
        own = [(sides["source"], pair.reads[0]), (sides["target"], pair.name)]
        untyped = all(side.is_untyped(name) for side, name in own)
        return untyped and any(side.inferred([name])[name].is_number for side, name in own)

    return [
        replace(pair, rule=replace(pair.rule, transforms=(ReadAs("decimal"),)))
        for pair in pairs
        if pair.adds and not pair.rule.transforms
        if isinstance(common := settled[pair.name], CommonType) and common.type == "text" and holds_numbers(pair)
    ]


def _inherited_zone(contract: Contract, table: Table, agreement: CommonType | TypeMismatch) -> str | None:
    """`by_type` gives its zone only to a pair that has one on one side alone."""
    if isinstance(agreement, CommonType) or {agreement.source, agreement.target} != {"timestamp", "timestamptz"}:
        return None
    return contract.type_rule(table, agreement.target).timezone or contract.type_rule(table, agreement.source).timezone


def _zoned(pair: Pair, zones: Mapping[str, str]) -> Pair:
    if pair.name not in zones:
        return pair
    return replace(pair, rule=replace(pair.rule, transforms=(*pair.rule.transforms, Zone(zones[pair.name]))))


def _among(name: str, names: Collection[str]) -> bool:
    return fold(name) in map(fold, names)


def _worked_out(
    session: Session, side: StagedSide, values: Sequence[Typed]
) -> tuple[str, dict[tuple[str, ColumnType], Typed]]:
    """Read text once, not in each pass, and find quicker stores for what is spelt."""
    cast = cast_directly(session, side.relation, values)
    places = {(value.sql, value.type): cast.get(value, value) for value in values}
    if not any(value.spelt for value in places.values()):
        return side.relation, places
    names = {sql: f"c{number}" for number, sql in enumerate(dict.fromkeys(value.sql for value in places.values()))}
    query = f"SELECT {listed(f'{sql} AS {name}' for sql, name in names.items())} FROM {side.relation}"
    path = session.folder / f"{side.role}-typed.parquet"
    with blaming(f"the {side.role}'s values could not be transformed", "Check the column's `expression`."):
        session.write(query, path, f"COMPRESSION snappy, {row_groups(len(names))}")
    session.record.add(f"COPY ({query}) TO ?")
    relation = session.view(f"{side.role}_typed", f"FROM {parquet_scan([path])}")
    places = {origin: value.at(names[value.sql]) for origin, value in places.items()}
    spelt = {origin: value for origin, value in places.items() if value.spelt and value.type not in ("json", "binary")}
    for (origin, value), found in zip(spelt.items(), survey(session, relation, list(spelt.values())), strict=True):
        places[origin] = narrowed(value, found)
    return relation, places


def _side_rows(side: StagedSide, relation: str, compared: Sequence[Typed], stored: _Values) -> SideRows:
    before = stored.compared
    selection = {f"v{number}": value for number, value in enumerate(compared)}
    # Unifying changes no canonical text, so a column that is compared as it stands needs no second place.
    places = {
        own.sql: value.at(f"v{number}")
        for number, (own, value) in enumerate(zip(before.values(), compared, strict=True))
    }

    def place(value: Typed) -> Typed:
        if value.sql in places:
            return places[value.sql]
        selection[name := f"x{len(selection)}"] = value
        return value.at(name)

    distinct = {(value.sql, value.type): value for value in stored.all}
    placed = stored.moved({origin: place(value) for origin, value in distinct.items()})
    select = f"SELECT {listed(f'{value.sql} AS {name}' for name, value in selection.items())}"
    origins = _origins(side, selection, before) if relation == side.relation else {}
    if relation in side.session.sizes and origins.keys() == selection.keys():
        view = side.session.defer("VIEW", side.role, f"{select} FROM {relation}", side.session.sizes[relation])
    else:
        view = side.session.view(side.role, f"{select} FROM {relation}")
    rows = SideRows(
        view,
        placed.content,
        placed.extras,
        looked_up_by=placed.looked_up_by,
        unanswered=placed.unanswered,
        carried=placed.carried,
        instants=placed.instants,
    )
    if relation != side.relation:
        return rows

    def query_for_files(files: Sequence[Path]) -> str:
        return f"{select} FROM (SELECT {side.selection} FROM {parquet_scan(files)})"

    return replace(
        rows,
        files=side.staged.files,
        footers=side.staged.footers,
        query_for_files=query_for_files if side.staged.in_place else None,
        origins=origins,
    )


def _origins(side: StagedSide, selection: Mapping[str, Typed], before: Mapping[str, Typed]) -> dict[str, str]:
    """For `SideRows.origins`. `before` has the compared values before they were unified."""
    staged = {place: name for name, place in side.places.items()}
    before_unifying = dict(zip(selection, before.values(), strict=False))
    return {
        name: origin
        for name, value in selection.items()
        if (origin := staged.get(before_unifying.get(name, value).sql)) and _at_most_widened(side.own[origin], value)
    }


def _at_most_widened(staged: Typed, value: Typed) -> bool:
    return staged.store == value.store or bool(staged.digits and value.digits)


def steps_of(rule: ColumnPlan, inherited: TypeRule) -> tuple[NormalisationStep, ...]:
    return (inherited.normalize or ()) if rule.leeway.normalize is None else rule.leeway.normalize


def _compared(
    contract: Contract, table: Table, number: int, pair: Pair, agreed: CommonType, value: Typed, key: Sequence[str]
) -> ComparedColumn:
    rule, inherited = pair.rule, contract.type_rule(table, agreed.type)
    steps = steps_of(rule, inherited)
    remedy = "Remove the rule, or give the column a `type` that it fits."
    for step in steps:
        if not (step_fits(step, value.type) or (rule.type and step in TIDYING)):
            raise SignoffError(f"`{step_name(step)}` does not apply to `{pair.name}`, which is {agreed.type}", remedy)
    if fault := tolerance_fault(rule.leeway.tolerance, value.type):
        raise SignoffError(f"{fault}, and `{pair.name}` is {agreed.type}", remedy)
    tolerance = (rule.leeway.tolerance or inherited.tolerance) if key and pair.name not in key else None
    return ComparedColumn(number, pair, agreed.type, value.at(f"v{number}"), steps, tolerance)


def _mismatch(name: str, found: TypeMismatch) -> Finding:
    zoned = "timestamptz" in (found.source, found.target) and "text" not in (found.source, found.target)
    remedy = "Give the `timezone` of the side that has none." if zoned else "Declare a `type` or a transform."
    return Finding(
        kind="schema_mismatch",
        key={"column": name},
        columns={name: Difference(source=found.source, target=found.target)},
        detail=f"`{name}` is {found.source} in the source and {found.target} in the target. {remedy}",
    )
