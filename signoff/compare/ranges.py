"""Divide both sides into parts that fit in memory, so that equal keys always meet in one part."""

import shutil
from collections.abc import Iterator
from itertools import pairwise

from signoff.compare.plan import Plan
from signoff.compare.session import Session, listed
from signoff.compare.values import Typed
from signoff.sources.duck import literal, parquet_scan

# Up to this many parts, reading a side again for each is quicker than writing it out in parts.
MOST_REREADS = 5

_SAMPLE_ROWS = 200_000


def divide(session: Session, plan: Plan, source: str, target: str, count: int) -> Iterator[tuple[str, str]]:
    if count <= 1:
        yield source, target
        return
    first = plan.identity[0].normal()
    bounds = _bounds(session, first, source, count) if plan.key else None
    if bounds:
        below = " ".join(f"WHEN {first.sql} < {bound} THEN {number}" for number, bound in enumerate(bounds))
        part = f"CASE WHEN {first.sql} IS NULL THEN 0 {below} ELSE {len(bounds)} END"
        tests = [f"({first.sql} < {bounds[0]} OR {first.sql} IS NULL)"]
        tests += [f"{first.sql} >= {low} AND {first.sql} < {high}" for low, high in pairwise(bounds)]
        tests += [f"{first.sql} >= {bounds[-1]}"]
    else:
        # This hash only sends rows to a part, where their values are compared.
        part = f"hash({listed(column.normal().sql for column in plan.identity)}) % {count}"
        tests = [f"{part} = {number}" for number in range(count)]
    sides = [
        _scattered(session, plan, side, part, count) if count > MOST_REREADS else _reread(plan, side, tests)
        for side in (source, target)
    ]
    for queries in zip(*sides, strict=True):
        # The bounds are row values, so they stay out of the log.
        one, other = (session.view("part", query, logged=False) for query in queries)
        yield one, other
    shutil.rmtree(session.folder / "parts", ignore_errors=True)


def _bounds(session: Session, key: Typed, relation: str, count: int) -> list[str] | None:
    """Values of the key's first column that cut it evenly. Ranges let Parquet's statistics skip what is sorted."""
    if not key.digits and key.store not in ("VARCHAR", "DATE", "TIMESTAMP", "UUID"):
        return None
    share = min(100.0, 100 * _SAMPLE_ROWS / max(session.count(relation), 1))
    cuts = listed(f"{number / count:f}" for number in range(1, count))
    sample = f"SELECT {key.sql} AS k FROM {relation} USING SAMPLE {share:f} PERCENT (bernoulli, 1)"
    (bounds,) = session.row(f"SELECT quantile_disc(k, [{cuts}])::VARCHAR[] FROM ({sample})", logged=False)
    if not bounds or len(set(bounds)) < count - 1:
        return None
    return [f"{literal(bound)}::{key.store}" for bound in bounds]


def _reread(plan: Plan, side: str, tests: list[str]) -> list[str]:
    return [f"SELECT {plan.values} FROM {side} WHERE {test}" for test in tests]


def _scattered(session: Session, plan: Plan, side: str, part: str, count: int) -> list[str]:
    folder = session.folder / "parts" / side
    folder.parent.mkdir(exist_ok=True)
    session.write(
        f"SELECT {plan.values}, {part} AS part FROM {side}", folder, "COMPRESSION uncompressed, PARTITION_BY part"
    )
    found = (sorted((folder / f"part={number}").glob("*.parquet")) for number in range(count))
    return [f"FROM {parquet_scan(files)}" if files else f"SELECT {plan.values} FROM {side} LIMIT 0" for files in found]
