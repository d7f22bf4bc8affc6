"""Dates and times in ISO form, day first, month first, with month names, or in a given format."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from signoff.contract.base import ColumnType
from signoff.sources.duck import literal
from signoff.sources.notation.survey import BLANKS, Ask, Doubt, Spelling, Survey, matches

_DAY = r"\d{4}-\d\d-\d\d"
_SECOND = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?"
_ISO: dict[ColumnType, str] = {
    "date": _DAY,
    "timestamp": f"{_DAY}[ T]{_SECOND}",
    "timestamptz": rf"{_DAY}[ T]{_SECOND}(?:Z|[-+]\d\d(?::\d\d)?)",
}
_CLOCK = (
    rf"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?[{BLANKS}]*"
    rf"(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d(?::\d\d)?)?)?"
)
_PARTS = "['day', 'hour', 'minute', 'second', 'fraction', 'half', 'zone']"
# These have one spelling only, which is the plain one.
_REMOTE = r"-?infinity|\d{4}-\d\d-\d\d.* BC|\d{5,6}-\d\d-\d\d(?: \d\d:.*)?"
_SHAPE = rf"(?i)[{BLANKS}]*(?:[a-z]+,? )?(?:\d+|[a-z]+)[-/., ]+(?:\d+|[a-z]+)[-/., ]+\d+(?:[ t,].*)?|{_REMOTE}"

# Of a date whose separators have become single blanks.
_SURE = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%A %d %B %Y", "%A %B %d %Y")
_ORDERS = {"day/month/year": "%d %m %Y", "month/day/year": "%m %d %Y"}
_SHORT_YEAR = r"(?:\d\d? \d\d?|\d\d? [a-z]{3,9}|[a-z]{3,9} \d\d?) \d\d"


@dataclass(frozen=True)
class _Reading:
    """SQL for the parts of a value. `day` and `clock` are both not NULL only where it fits."""

    day: str
    clock: str
    zone: str

    @property
    def fits(self) -> str:
        return f"({self.day} IS NOT NULL AND {self.clock} IS NOT NULL)"


def might_be_moment(column: str) -> str:
    return matches(column, _SHAPE)


def survey_moments(ask: Ask) -> Survey[Spelling | None]:
    """None if the type is to be inferred, and not every value is a date or timestamp."""
    if ask.format:
        return (yield from _survey_kind(ask, partial(_formatted, ask.format), f"read as {ask.format}"))
    column = ask.column
    # The three forms differ in length or in their ending, so a single match for each value tells them apart.
    plain, dates, zones = yield [
        f"bool_and({matches(column, '|'.join(_ISO.values()))} AND TRY_CAST({column}[:10] AS DATE) IS NOT NULL)",
        f"[min(strlen({column}) = 10), max(strlen({column}) = 10)]",
        f"[min({_has_offset(column)}), max({_has_offset(column)})]",
    ]
    if plain is None:
        return Spelling(ask.wanted) if ask.wanted else None
    if plain and dates[0] == dates[1] and zones[0] == zones[1]:
        kind: ColumnType = "date" if dates[0] else "timestamptz" if zones[0] else "timestamp"
        if ask.wanted is None or kind == "timestamptz" or (kind == "date") == (ask.wanted == "date"):
            return Spelling(kind)
    return (yield from _survey_orders(ask))


def spell_times(ask: Ask) -> Spelling:
    def plain(column: str) -> str:
        parts = _parts(column, "(?P<day>)", "")
        spelt = f"CASE WHEN {parts}.zone = '' AND {parts}.hour <> '' THEN {_clock(parts)} END"
        given = f"strftime(try_strptime({column}, {literal(ask.format)}), '%H:%M:%S.%n')" if ask.format else "NULL"
        return f"CASE WHEN {matches(column, f'{_SECOND}|24:00:00')} THEN {column} ELSE coalesce({given}, {spelt}) END"

    return Spelling("time", f"read as {ask.format}" if ask.format else None, plain)


def _has_offset(column: str) -> str:
    return f"(strlen({column}) > 19 AND ({column}[-1] = 'Z' OR {column}[-3] < '.' OR {column}[-6] < '.'))"


def _survey_orders(ask: Ask) -> Survey[Spelling | None]:
    column = ask.column
    # Eight digits are a date only where one is expected.
    sure = (*_SURE, "%Y%m%d") if ask.wanted else _SURE
    readers = {name: partial(_ordered, (*sure, order)) for name, order in _ORDERS.items()}
    first, second = (read(column) for read in readers.values())
    short = matches(_words(column), _SHORT_YEAR)
    filled, day_first, month_first, both, doubtful, shorts, short_example, ordered = yield [
        f"count(*) FILTER (NOT {matches(column, _REMOTE)})",
        *(f"count(*) FILTER ({test})" for test in (first.fits, second.fits, f"{first.fits} AND {second.fits}")),
        f"min({column}) FILTER ({first.day} <> {second.day})",
        f"count(*) FILTER ({short})",
        f"min({column}) FILTER ({short})",
        f"bool_or({first.day} IS DISTINCT FROM {second.day})",
    ]
    fitting = max(day_first, month_first)
    # Without a wanted type, `1.2.10` may as well be a version, so short years leave the column as text.
    if ask.wanted is None and (fitting < filled or not filled):
        return None
    if shorts > fitting:
        cause = f"the dates in column `{ask.name}` have two-digit years, which leave the order or century open"
        raise Doubt("format", cause, _remedy(ask, short_example, "%y"), short_example)
    if doubtful and (day_first > both) == (month_first > both):
        cause = f"the dates in column `{ask.name}` could have the day first or the month first"
        raise Doubt("format", cause, _remedy(ask, doubtful, "%Y"), doubtful)
    name = list(readers)[month_first > day_first]
    return (yield from _survey_kind(ask, readers[name], f"read as {name}" if ordered else None))


def _remedy(ask: Ask, example: str, year: str) -> str:
    mark = next((char for char in example.strip() if char in "-/. "), "/")
    named = any(char.isalpha() for char in example.strip()[:6])
    format = mark.join(("%d", "%b" if named else "%m", year))
    return f'Give the column a `format`, such as `format: "{format}"` (`--format "{ask.name}={format}"` for `diff`).'


def _survey_kind(ask: Ask, read: Callable[[str], _Reading], note: str | None) -> Survey[Spelling]:
    reading = read(ask.column)
    fitting, zoned, timed, clocked = yield [
        f"count(*) FILTER ({reading.fits})",
        f"count(*) FILTER ({reading.fits} AND {reading.zone} <> '')",
        f"bool_or({reading.fits} AND regexp_matches({reading.clock}, '[1-9]'))",
        f"bool_or(contains({ask.column}, ':'))",
    ]
    kind: ColumnType = "timestamp"
    if not fitting and ask.wanted:
        kind = ask.wanted
    elif zoned * 2 > fitting:
        kind = "timestamptz"
    elif not timed and (ask.wanted == "date" or not (ask.wanted or clocked)):
        kind = "date"

    def plain(column: str) -> str:
        value = read(column)
        text = f"{value.day}::VARCHAR" + f" || ' ' || {value.clock} || {value.zone}" * (kind != "date")
        fits = f"{value.fits} AND ({value.zone} <> '') = {kind == 'timestamptz'}"
        return f"CASE WHEN {matches(column, _REMOTE)} THEN {column} WHEN {fits} THEN {text} END"

    return Spelling(kind, note, plain)


def _parts(column: str, day: str = "(?P<day>.+?)", between: str = f"(?:t|,?[{BLANKS}]+)") -> str:
    pattern = f"(?i)^[{BLANKS}]*{day}(?:{between}{_CLOCK})?[{BLANKS}]*$"
    return f"regexp_extract({column}, {literal(pattern)}, {_PARTS})"


def _words(column: str) -> str:
    return f"regexp_replace(lower({_parts(column)}.day), '[-/., ]+', ' ', 'g')"


def _clock(parts: str) -> str:
    hour = f"TRY_CAST({parts}.hour AS INTEGER)"
    on_dial = f"""CASE WHEN {parts}.half = '' THEN CASE WHEN {hour} < 24 THEN {hour} END
        WHEN {hour} BETWEEN 1 AND 12 THEN {hour} % 12 + CASE lower({parts}.half) WHEN 'p' THEN 12 ELSE 0 END END"""
    return f"""CASE WHEN {parts}.hour = '' THEN '00:00:00' ELSE
        lpad(({on_dial})::VARCHAR, 2, '0') || ':' || {parts}.minute || ':' || lpad({parts}.second, 2, '0')
        || rtrim('.' || {parts}.fraction, '.') END"""


def _zone(parts: str) -> str:
    return rf"regexp_replace(regexp_replace({parts}.zone, '^\pL+', '+00'), '^(.\d\d)(\d\d)', '\1:\2')"


def _ordered(formats: tuple[str, ...], column: str) -> _Reading:
    words, parts = _words(column), _parts(column)
    # strptime also takes short years, `epoch`, and a minus before the year.
    whole_year = rf"regexp_matches({words}, '^\d{{4}} | \d{{4}}$|^\d{{8}}$') AND NOT starts_with({words}, ' ')"
    day = f"CASE WHEN {whole_year} THEN try_strptime({words}, [{', '.join(map(literal, formats))}])::DATE END"
    return _Reading(day, _clock(parts), _zone(parts))


def _formatted(format: str, column: str) -> _Reading:
    parts = _parts(column)
    # A workbook's date cells are in ISO form, whatever the format of the text between them.
    iso = "NULL" if format.startswith("%Y-%d") else f"TRY_CAST(regexp_extract({parts}.day, '^{_DAY}$') AS DATE)"
    if not any(f"%{flag}{code}" in format for code in "HIMSTXc" for flag in ("", "-")):
        return _Reading(f"coalesce({_parsed(f'{parts}.day', format)}::DATE, {iso})", _clock(parts), _zone(parts))
    moment = _parsed(f"trim({column}, {literal(BLANKS)})", format)
    clock = f"strftime({moment}, '%H:%M:%S.{'%n' if '%n' in format else '%f'}')"
    zone = "'+00'" if "%z" in format.lower() else "''"
    return _Reading(
        f"coalesce({moment}::DATE, {iso})",
        f"coalesce({clock}, {_clock(parts)})",
        f"CASE WHEN {moment} IS NULL THEN {_zone(parts)} ELSE {zone} END",
    )


def _parsed(text: str, format: str) -> str:
    digits = r"\d{4}" if "%Y" in format else r"\d"
    return f"(CASE WHEN regexp_matches({text}, '{digits}') THEN try_strptime({text}, {literal(format)}) END)"
