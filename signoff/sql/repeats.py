"""Find out whether a key stands twice."""

from collections.abc import Sequence

from signoff.sql.session import Session, listed
from signoff.sql.values import Typed

_MOST_BITS = 2**28


def has_repeats(session: Session, key: Sequence[Typed], rows: str) -> bool:
    """NULL counts as a value."""
    first = key[0]
    if len(key) == 1 and first.store in ("INTEGER", "BIGINT"):
        count, known, low, high = session.row(
            f"SELECT count(*), count({first.sql}), min({first.sql}), max({first.sql}) FROM {rows}"
        )
        if known == count > 0 and high - low < min(_MOST_BITS, 64 * count):
            # A bit for each number is ten times quicker than a hash table. The ends are row values.
            bits = f"bit_count(bitstring_agg({first.sql}, '{low}'::{first.store}, '{high}'::{first.store}))"
            return bool(session.row(f"SELECT {bits} FROM {rows}")[0] != count)
    values = listed(f"{value.sql} AS key{number}" for number, value in enumerate(key))
    names = listed(f"key{number}" for number in range(len(key)))
    return bool(
        session.run(f"SELECT 1 FROM (SELECT {values} FROM {rows}) GROUP BY {names} HAVING count(*) > 1 LIMIT 1")
    )
