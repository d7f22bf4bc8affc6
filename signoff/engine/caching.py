"""A cached property for what one table's thread works out."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class table_property(cached_property[T]):
    """Python 3.11 has one lock for all instances, so each table would wait for the others' queries."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        super().__init__(work_out)
        self.lock = nullcontext()
