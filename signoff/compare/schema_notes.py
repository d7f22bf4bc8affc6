"""Where the target's schema could hold less than the source's."""

from collections.abc import Iterator

from signoff.sources.source import Column

_PRECISE = ("time", "timestamp", "timestamptz", "float")


def schema_notes(source: Column, target: Column) -> Iterator[str]:
    narrower = f"The target is narrower: {target.declared} against {source.declared}"
    if source.nullable is False and target.nullable:
        yield "The target allows NULL, and the source does not"
    if (
        target.length is not None
        and source.type == target.type
        and target.length < (source.length or target.length + 1)
    ):
        yield narrower
    elif source.type in ("integer", "decimal") and target.type == "float":
        yield f"The target is a float, which cannot hold every {source.declared}"
    elif source.type in ("decimal", "float") and target.type == "integer" and source.scale != 0:
        yield narrower
    elif source.precision is not None and target.precision is not None and _fewer_digits(source, target):
        yield narrower


def _fewer_digits(source: Column, target: Column) -> bool:
    ours, theirs = source.precision or 0, target.precision or 0
    if source.type in _PRECISE or target.type in _PRECISE:
        return source.type == target.type and theirs < ours
    our_scale, their_scale = source.scale or 0, target.scale or 0
    return their_scale < our_scale or theirs - their_scale < ours - our_scale
