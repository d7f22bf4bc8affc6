"""Where a side's rows came from, and how they were read."""

from typing import Literal

from signoff.contract.base import Model


class Identity(Model):
    """Where a connection really led. It holds no secret."""

    system: str
    """Such as `files`, `sqlite` or `postgresql`."""
    location: str
    version: str | None = None
    position: str | None = None
    """The snapshot's LSN, GTID, SCN or version."""


class Partition(Model):
    """A part of a table that was read or compared to its end."""

    name: str
    rows: int
    content: str | None = None
    """A digest that shows its content to be unchanged."""
    result: str | None = None
    """A digest of its stored result, without which that is never reused."""
    reused: bool = False


class Reading(Model):
    """One side of one table."""

    connection: str
    relation: str
    """The table as that side names it, or "query"."""
    method: Literal["in_place", "transfer", "in_database", "spark"] = "transfer"
    position: str | None = None
    """The table's own version, where it has one."""
    fingerprint: str | None = None
    """Of the rows in scope and the columns not ignored, in any order."""
    distinct_keys: int | None = None
    skipped_lines: int = 0
    """Lines above the header, and empty rows."""
    partitions: tuple[Partition, ...] = ()
    sql: tuple[str, ...] = ()
    """What ran on that side."""
