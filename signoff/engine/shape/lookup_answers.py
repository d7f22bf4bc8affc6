"""Reduce a lookup to one row for each thing that it is asked, so that joining it repeats no source row."""

from collections.abc import Sequence
from dataclasses import dataclass

from signoff.core.contract.names import partner
from signoff.core.errors import SignoffError
from signoff.engine.plan.demands import LookUp, Validity
from signoff.engine.shape.composed_side import spill
from signoff.engine.shape.lookup_dates import as_timestamp, first_moment_after, period_date
from signoff.engine.shape.staged_side import StagedSide
from signoff.sql.repeats import has_repeats
from signoff.sql.session import Session, all_of, any_of, listed
from signoff.sql.values import Typed


@dataclass(frozen=True)
class LookupRequest:
    """What a side's rows ask of a lookup."""

    lookup: LookUp
    table: StagedSide
    ours: tuple[Typed, ...]
    """The side's values."""
    theirs: tuple[Typed, ...]
    """The lookup's, each in the store of ours."""
    answer: Typed
    date: Typed | None = None
    """The side's, for a dated lookup."""
    matches_nulls: bool = False
    """Whether a list of values with a NULL in it can have an answer."""


@dataclass(frozen=True)
class Answers:
    relation: str
    condition: str
    """SQL to join it to the side."""


def answers_to(side: StagedSide, request: LookupRequest, prefix: str) -> Answers:
    """The relation has the answer as `<prefix>`, and what was asked as `<prefix>_<n>`."""
    if request.lookup.validity:
        return _dated_answers(side, request, request.lookup.validity, prefix)
    session, names = side.session, _names(request, prefix)
    filled = [f"{name} IS NOT NULL" for name in names]
    rows = f"FROM (SELECT {listed(_selection(request, prefix))} FROM {request.table.relation}) WHERE {all_of(filled)}"
    equals = "IS NOT DISTINCT FROM" if request.matches_nulls else "="
    same = all_of(f"({value.sql}) {equals} {name}" for value, name in zip(request.ours, names, strict=True))
    if request.matches_nulls:
        # Rows that the target made itself have NULL for their old key. Only those that the source asks for matter.
        partly = f"NOT {all_of(f'{value.sql} IS NOT NULL' for value in request.ours)}"
        rows += f" OR {any_of(filled)} AND EXISTS (FROM (FROM {side.relation} WHERE {partly}) WHERE {same})"
    relation = spill(session, "lookup", rows)
    asked = [value.at(name) for value, name in zip(request.theirs, names, strict=True)]
    if has_repeats(session, asked, relation):
        relation = spill(session, "lookup", f"SELECT DISTINCT * FROM {relation}")
        _refuse_two_answers(
            session,
            request,
            f"(SELECT {listed(names)} FROM {relation} GROUP BY ALL HAVING count(*) > 1)",
            asked,
            "Correct those rows, add the column that tells them apart to `from`, or choose among them with a `query`.",
        )
    return Answers(relation, same)


def _names(request: LookupRequest, prefix: str) -> list[str]:
    return [f"{prefix}_{number}" for number in range(len(request.theirs))]


def _selection(request: LookupRequest, prefix: str) -> list[str]:
    values = zip((*request.theirs, request.answer), (*_names(request, prefix), prefix), strict=True)
    return [f"{value.sql} AS {name}" for value, name in values]


def _refuse_two_answers(
    session: Session, request: LookupRequest, rows: str, asked: Sequence[Typed], remedy: str
) -> None:
    lookup = request.lookup
    if examples := session.run(f"SELECT {listed(value.shown for value in asked)} FROM {rows} ORDER BY ALL LIMIT 3"):
        starts = ", ".join(f"`{name}`" for name in lookup.starts)
        among = "the dates that are asked for" if lookup.validity else "its values of"
        raise SignoffError(
            f"has more than one `{lookup.end}` for {session.count(rows):,} of {among} {starts}",
            remedy,
            place=f"lookup `{lookup.name}`",
            detail=f"Among them: {'; '.join(', '.join(map(str, example)) for example in examples)}",
        )


def _dated_answers(side: StagedSide, request: LookupRequest, validity: Validity, prefix: str) -> Answers:
    """Each distinct pair of values and date is resolved once, and the side's rows then need only a hash join."""
    assert request.date
    session, names, when = side.session, _names(request, prefix), f"{prefix}_when"
    periods = _periods(session, request, validity, prefix)
    moment = as_timestamp(request.date)
    with_times = any_of(f"{end} <> date_trunc('day', {end})" for end in ("since", "until"))
    if request.date.type != "date" and not session.count(f"(FROM {periods} WHERE {with_times})"):
        moment = f"date_trunc('day', {moment})"
    ours = dict(zip((*names, when), (*(value.sql for value in request.ours), moment), strict=True))
    distinct = f"SELECT DISTINCT {listed(f'{sql} AS {name}' for name, sql in ours.items())} FROM {side.relation}"
    asked = spill(session, "asked", f"FROM ({distinct}) WHERE {all_of(f'{name} IS NOT NULL' for name in ours)}")

    periods = spill(session, "periods", f"FROM {periods} SEMI JOIN {asked} USING ({listed(names)})")
    _refuse_bad_dates(session, request, periods)
    alike = all_of(f"asked.{name} = spans.{name}" for name in names)
    resolved = spill(
        session,
        "lookup",
        f"""SELECT asked.*, spans.{prefix}, spans.unlike AS {prefix}_unlike FROM {asked} AS asked
        ASOF JOIN {_spans(session, periods, names, prefix)} AS spans ON {alike} AND asked.{when} >= spans.since""",
    )
    values = [value.at(name) for value, name in zip(request.theirs, names, strict=True)]
    _refuse_two_answers(
        session,
        request,
        f"(FROM {resolved} WHERE {prefix}_unlike)",
        [*values, Typed(f"replace({when}::VARCHAR, ' 00:00:00', '')", "text")],
        "Correct the periods that overlap."
        + (" If each ends on the day that the next starts, write `valid_before`." if validity.includes_end else ""),
    )
    return Answers(resolved, all_of(f"({sql}) = {name}" for name, sql in ours.items()))


def _periods(session: Session, request: LookupRequest, validity: Validity, prefix: str) -> str:
    """The lookup's rows, each valid from `since` and before `until`, which is NULL where it never ends.

    `bad_date` has the text of a start or an end that is no date.
    """
    table = request.table
    start, end = (name and partner(name, table.columns) for name in (validity.start, validity.end))
    assert start
    dates = [period_date(table, start, end), *([period_date(table, end, start)] if end else [])]
    bad = (f"CASE WHEN {as_timestamp(date)} IS NULL THEN nullif(trim({date.shown}), '') END" for date in dates)
    selection = [
        *_selection(request, prefix),
        f"coalesce({as_timestamp(dates[0])}, '-infinity') AS since",
        f"coalesce({listed(bad)}) AS bad_date",
        *(f"{as_timestamp(date)} AS last" for date in dates[1:]),
    ]
    following = (
        f"PARTITION BY {listed(_names(request, prefix))} ORDER BY since GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING"
    )
    until = first_moment_after("last", validity) if end else f"min(since) OVER ({following})"
    return spill(
        session, "periods", f"SELECT *, {until} AS until FROM (SELECT {listed(selection)} FROM {table.relation})"
    )


def _refuse_bad_dates(session: Session, request: LookupRequest, periods: str) -> None:
    rows, example = session.row(f"SELECT count(bad_date), min(bad_date) FROM {periods}")
    if rows:
        assert request.lookup.validity
        columns = filter(None, (request.lookup.validity.start, request.lookup.validity.end))
        raise SignoffError(
            f"has a {' or '.join(f'`{name}`' for name in columns)} that is no date in {rows:,} of its rows",
            "Correct those rows, or let the lookup be a `query` that does. An open end is empty or NULL.",
            place=f"lookup `{request.lookup.name}`",
            detail=f"For example: {example}",
        )


def _spans(session: Session, periods: str, names: Sequence[str], answer: str) -> str:
    """For each moment `since` at which a period starts or ends: the answer from then on, and whether it is `unlike`.

    Joining each date to every period of its value would take their product. So the answers are numbered, and a sweep
    keeps count of the periods in force. Their numbers are all equal exactly if they have no variance.
    """
    values = listed(names)
    number = f"dense_rank() OVER (PARTITION BY {values} ORDER BY {answer})"
    real = f"FROM {periods} WHERE until IS NULL OR since < until"
    numbered = spill(session, "numbered", f"SELECT {values}, {answer}, since, until, {number} AS number {real}")
    changes = f"""SELECT {values}, since, number, 1::HUGEINT AS step FROM {numbered}
        UNION ALL SELECT {values}, until, number, -1 FROM {numbered} WHERE until IS NOT NULL"""
    sums = {"in_force": "step", "total": "step * number", "squares": "step * number * number"}
    running = listed(
        f"sum(sum({term})) OVER (PARTITION BY {values} ORDER BY since) AS {name}" for name, term in sums.items()
    )
    swept = f"SELECT {values}, since, {running} FROM ({changes}) GROUP BY {values}, since"
    judged = f"""SELECT {values}, since, (total // nullif(in_force, 0))::BIGINT AS number,
        in_force * squares <> total * total AS unlike FROM ({swept})"""
    answers = f"SELECT {values}, number, min({answer}) AS {answer} FROM {numbered} GROUP BY ALL"
    return spill(session, "spans", f"FROM ({judged}) LEFT JOIN ({answers}) USING ({values}, number)")
