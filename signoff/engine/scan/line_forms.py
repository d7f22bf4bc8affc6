"""The form that a CSV file's first rows give each of its columns, as a pattern for all of its lines.

A column's type follows from all its values. Where each has the form that the first rows show, the first rows alone
lead to the same type, so the others can be set aside unread.
"""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from signoff.engine.scan.arrow.batches import UnsuitedError
from signoff.sql.duck import Database, literal
from signoff.sql.formats.moments import might_be_moment
from signoff.sql.formats.numbers import might_be_number

_LEAP_YEAR = r"(?:[1-9]\d(?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00)"
_MONTH_AND_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DAY = rf"(?:[1-9]\d{{3}}-{_MONTH_AND_DAY}|{_LEAP_YEAR}-02-29)"
_FORMS = {
    "integer": r"0|-?[1-9]\d{0,17}",
    "decimal": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]\d{1,3})?",
    "date": _DAY,
    "timestamp": rf"{_DAY}[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,9}})?",
    "boolean": "true|false|True|False|TRUE|FALSE",
}
# In these, two values are equal only as the same text.
_KEY_FORMS = ("integer", "date", "text")
_MIGHT_BE_A_WORD = re.compile(r"(?i)\s*(true|false|[-{}0-9a-f]{32,})\s*")
_SURELY_A_POINT = re.compile(r".*\.(\d{1,2}|\d{4,})")
_WITNESSES = 64


@dataclass(frozen=True)
class LineForm:
    columns: tuple[str, ...]
    """Each one's form."""
    pattern: str
    """For any number of whole lines, each ended by LF alone."""


def line_form(db: Database, first_lines: bytes, separator: str, width: int, key: Collection[int]) -> LineForm:
    try:
        rows = list(csv.reader(first_lines.decode().split("\n")[:-1], delimiter=separator, strict=True))
    except (UnicodeError, csv.Error):
        raise UnsuitedError from None
    if not rows or any(len(row) != width for row in rows):
        raise UnsuitedError
    forms = tuple(_form(db, list(dict.fromkeys(filter(None, values))), separator) for values in zip(*rows, strict=True))
    if any(forms[position] not in _KEY_FORMS for position in key):
        raise UnsuitedError
    between = f"\\x{ord(separator):02x}"
    fields = (_field(form, between, required=position in key) for position, form in enumerate(forms))
    return LineForm(forms, rf"\A(?:{between.join(fields)}\n)*\z")


def _form(db: Database, values: Sequence[str], separator: str) -> str:
    if not values:
        return "empty"
    for form, pattern in _FORMS.items():
        if all(map(re.compile(pattern, re.ASCII).fullmatch, values)):
            # A fraction has to be among them, and only beside commas is `1.234` sure to have one.
            has_point = any("." in value if separator == "," else _SURELY_A_POINT.fullmatch(value) for value in values)
            if form == "decimal" and not has_point:
                raise UnsuitedError
            return form
    # One value that is nothing but text makes the column text, whatever the others are.
    candidates = ", ".join(literal(value) for value in values[:_WITNESSES] if not _MIGHT_BE_A_WORD.fullmatch(value))
    is_text = f"trim(v) <> '' AND NOT ({might_be_number('v')} OR {might_be_moment('v')})"
    if not candidates or not db.execute(f"FROM unnest([{candidates}]) AS first(v) WHERE {is_text} LIMIT 1").fetchall():
        raise UnsuitedError
    return "text"


def _field(form: str, separator: str, *, required: bool) -> str:
    if form == "empty":
        return ""
    if form != "text":
        return f'(?:{_FORMS[form]}|"(?:{_FORMS[form]})")' + "?" * (not required)
    # Between tabs, a backslash may be a sign of escapes, which the reader looks out for.
    banned = r'"\r\n' + r"\\" * (separator == r"\x09")
    times = "+" if required else "*"
    return f'(?:[^{banned}{separator}]{times}|"(?:[^{banned}]|""){times}")'
