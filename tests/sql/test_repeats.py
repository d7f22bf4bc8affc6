import pytest

from signoff.sql.repeats import has_repeats
from signoff.sql.values import Typed


@pytest.mark.parametrize(
    ("keys", "repeats"),
    [
        ("", False),
        ("-2, 0, 1", False),
        ("-2, 0, -2", True),
        ("1, NULL", False),
        ("1, NULL, NULL", True),
        ("-9223372036854775807, 9223372036854775807", False),
        ("1, 9223372036854775807, 1", True),
    ],
)
def test_near_and_far_integers(session, keys, repeats):
    assert (
        has_repeats(session, [Typed("k", "integer", "BIGINT")], f"(SELECT unnest([{keys}]::BIGINT[]) AS k)") == repeats
    )
