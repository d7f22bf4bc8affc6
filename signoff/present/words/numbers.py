"""Numbers for people: every digit kept, with separators, and never through a float."""

import re
from collections.abc import Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal

from signoff.core.canonical import number_text
from signoff.core.results.findings import Figure, WithheldValue

WITHHELD_FIGURE = "withheld"
EXACT = Context(prec=MAX_PREC)
"""For sums and differences, which the default context rounds to 28 digits."""

_PLAIN = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")


def number(figure: str | int | Decimal, places: int = 0, *, signed: bool = False) -> str:
    """Add separators, and zeros up to `places`. Nothing is rounded, and what is no finite number stays as it is."""
    text = figure if isinstance(figure, str) else number_text(figure)
    if not (match := _PLAIN.fullmatch(text)):
        return text
    minus, whole, fraction = match.groups("")
    sign = minus or ("+" if signed and (whole + fraction).strip("0") else "")
    return f"{sign}{Decimal(whole):,f}.{fraction.ljust(places, '0')}".rstrip(".")


def figure_text(figure: Figure, places: int = 0, *, signed: bool = False, absent: str = "none") -> str:
    """As `number`, for a figure that may be withheld, or not there."""
    if isinstance(figure, WithheldValue):
        return WITHHELD_FIGURE
    return absent if figure is None else number(figure, places, signed=signed)


def amount_of(figure: object) -> Decimal | None:
    """None for what is no finite number. A measure may also give a date or a text."""
    return Decimal(figure) if isinstance(figure, str) and _PLAIN.fullmatch(figure) else None


def places_of(figures: Iterable[object]) -> int:
    """The decimals at which these figures line up. Tenths get a second place, as money is written."""
    matches = (_PLAIN.fullmatch(figure) for figure in figures if isinstance(figure, str))
    most = max((len(match[3] or "") for match in matches if match), default=0)
    return 2 if most == 1 else most


def percent(figure: Figure) -> str:
    """A variance in percent. A zero baseline has none."""
    return figure_text(figure, 4, signed=True, absent="n/a") + "%" * isinstance(figure, str)


def seconds_in_words(seconds: str | Decimal) -> str:
    return f"{number(seconds)} second{'s' * (Decimal(seconds) != 1)}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """Join as "a, b and c". Past `most`, say how many more there are."""
    words: Sequence[str] = list(items)
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
