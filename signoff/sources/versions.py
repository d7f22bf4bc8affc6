"""Read a relation's `version`."""

from datetime import UTC, datetime

from signoff.errors import SignoffError


def read_version(version: str) -> int | datetime:
    """A number, or else a time, in UTC."""
    if version.isdecimal():
        return int(version)
    return read_moment(version)


def read_moment(version: str) -> datetime:
    try:
        moment = datetime.fromisoformat(version)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise SignoffError(f"there is no version `{version}`", "Write a time with its zone: `2026-11-30T23:00:00Z`.")
    return moment.astimezone(UTC)
