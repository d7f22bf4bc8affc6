"""A watermark: leave out what changed after the boundary, and tell lag from loss."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from signoff.compare.normalising import normalised
from signoff.compare.plan import Plan, SideRows
from signoff.compare.session import Session, listed
from signoff.compare.staged_side import StagedSide, Wish
from signoff.compare.transforms import localised, written_value
from signoff.compare.typing_rules import as_compared, source_values
from signoff.compare.values import Typed, convert
from signoff.contract.columns import ColumnRule
from signoff.contract.names import find, fold, require
from signoff.contract.tables import Role, Watermark
from signoff.errors import SignoffError
from signoff.sources.duck import literal


@dataclass(frozen=True)
class Bounded:
    plan: Plan
    left_out: int
    """Keys that the source changed or deleted after the boundary."""
    applied: str | None
    lagging: str
    """The keys that the source changed after the target's position."""


def bound(
    session: Session, plan: Plan, watermark: Watermark, untils: tuple[str, str], aids: Mapping[str, StagedSide]
) -> Bounded:
    """`untils` are the contract's boundary and this run's. `aids` may hold `deletes` and `applied`."""
    stamp = _stamp(plan, "source", watermark.column)
    if stamp is None:
        raise SignoffError(f"the source has no watermark column `{watermark.column}`", "Name one that it has.")
    agreed, until = (_boundary(session, text, stamp, watermark.column) for text in untils)
    if session.row(f"SELECT {_after(stamp.spell().at(literal(agreed)), until)}", logged=False)[0]:
        raise SignoffError(f"`--until` is before the contract's boundary, {agreed}", "It may only move it later.")
    keyed = f"FROM {plan.sides['source'].relation} WHERE {plan.has_key()}"
    changes = f"SELECT {plan.key_texts()}, {stamp.text} AS stamp {keyed}"
    zone = next((c.pair.rule.timezone for c in plan.columns if fold(c.name) == fold(watermark.column)), None)
    if watermark.deletes:
        changes += f" UNION ALL {_tombstones(plan, aids['deletes'], watermark.deletes.column, stamp, zone)}"
    names, when = listed(f"key{column.number}" for column in plan.key), stamp.spell().at("stamp")
    late = session.table("late", f"SELECT DISTINCT {names} FROM ({changes}) WHERE {_after(when, until)}")
    applied = _applied(session, plan, watermark, aids, stamp, zone)
    recent = f"SELECT DISTINCT {names} FROM ({changes}) WHERE {_after(when, applied)}"
    sides = {
        role: SideRows(
            session.view(f"{role}_bounded", f"FROM {side.relation} WHERE NOT {plan.listed_in(late)}"),
            side.content,
            side.extras,
        )
        for role, side in plan.sides.items()
    }
    return Bounded(
        replace(plan, sides=sides), session.count(late), applied, session.table("recent", recent, logged=False)
    )


def _stamp(plan: Plan, role: Role, name: str) -> Typed | None:
    """The column before normalisation, which could move a change across the boundary."""
    values = {**plan.sides[role].extras, **{column.name: column.raw() for column in plan.columns}}
    if found := find(name, values, f"{role} column"):
        return values[found]
    return None


def _boundary(session: Session, text: str, stamp: Typed, column: str) -> str:
    if (found := written_value(session, text, stamp.type)) is None:
        example = "`2026-01-31 23:59:59`, without a zone" if stamp.type == "timestamp" else f"a {stamp.type}"
        raise SignoffError(f"the boundary `{text}` does not fit the watermark column `{column}`", f"Write {example}.")
    return found


def _after(stamp: Typed, position: str | None) -> str:
    """SQL that is true for a later stamp. A misfit or NULL dates nothing, so it excuses nothing."""
    later = f"{stamp.rank} > {stamp.at(f'{literal(position)}::VARCHAR').rank}"
    return f"{later} AND NOT is_misfit({stamp.sql}) AND {stamp.sql} <> 'NaN'" if stamp.spelt else later


def _as_stamp(side: StagedSide, column: str, stamp: Typed, zone: str | None) -> Typed:
    value = side.grant({column: Wish(column, stamp.type)})[column] if side.is_untyped(column) else side.own[column]
    if zone and value.type == "timestamptz":
        value = localised(value, zone)
    if {value.type, stamp.type} == {"timestamp", "timestamptz"}:
        cause = f"`{column}` is {value.type}, but the watermark column is {stamp.type}"
        raise SignoffError(cause, "Give both a time zone, or neither.")
    return convert(value, stamp.type)


def _tombstones(plan: Plan, side: StagedSide, column: str, stamp: Typed, zone: str | None) -> str:
    """Their keys go through the source's transforms, unless they already stand under the target's names."""
    pairs = []
    for part in plan.key:
        reads = tuple(find(name, side.own, "tombstone column") for name in part.pair.reads)
        if all(reads):
            pairs.append(replace(part.pair, reads=tuple(map(str, reads))))
        else:
            own = require(part.name, side.own, "tombstone column")
            pairs.append(
                replace(part.pair, reads=(own,), expression=None, rule=ColumnRule(timezone=part.pair.rule.timezone))
            )
    values = source_values(pairs, side, {part.name: part.value.type for part in plan.key})
    when = _as_stamp(side, require(column, side.own, "tombstone column"), stamp, zone)
    texts = listed(
        normalised(as_compared(pair, values[part.name], part.value.type), part.steps).text
        for part, pair in zip(plan.key, pairs, strict=True)
    )
    return f"SELECT {texts}, {when.text} FROM {side.relation}"


def _applied(
    session: Session, plan: Plan, watermark: Watermark, aids: Mapping[str, StagedSide], stamp: Typed, zone: str | None
) -> str | None:
    if side := aids.get("applied"):
        if side.staged.rows > 1 or len(side.own) != 1:
            raise SignoffError("the watermark's `applied` must return one value", "Use an aggregate such as `max`.")
        value, relation = _as_stamp(side, next(iter(side.own)), stamp, zone).spell(), side.relation
    elif own := _stamp(plan, "target", watermark.column):
        value, relation = convert(own, stamp.type).spell(), plan.sides["target"].relation
    else:
        cause = f"the target has no column `{watermark.column}` to show its position"
        raise SignoffError(cause, "Give the watermark an `applied` query.")
    when = value.at("stamp")
    query = f"SELECT arg_max(stamp, {when.rank}) FROM (SELECT {value.sql} AS stamp FROM {relation})"
    (position,) = session.row(f"{query} WHERE NOT is_misfit(stamp)" if value.spelt else query)
    return None if position is None else str(position)


def mark_lagging(session: Session, plan: Plan, differences: str, recent: str) -> None:
    either = f"CASE WHEN in_s > 0 THEN {plan.listed_in(recent, 's')} ELSE {plan.listed_in(recent, 't')} END"
    kinds = "kind IN ('value_mismatch', 'missing_target', 'unexpected_target')"
    session.run(f"UPDATE {differences} SET kind = 'lagging' WHERE {kinds} AND {either}")
