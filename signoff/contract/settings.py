"""signoff.yaml: the project's name, connections and ledger."""

import os
import re
from collections.abc import Callable

from signoff.contract.base import Model, Text
from signoff.contract.connection import Connection
from signoff.errors import SignoffError

VARIABLE = re.compile(r"\$\{(\w+)\}")


class Settings(Model):
    project: Text
    connections: dict[str, Connection] = {}
    ledger: Text = ".signoff/ledger.db"
    """A file, or a PostgreSQL URL for a team."""
    alerts: tuple[Text, ...] = ()
    """Apprise URLs."""
    engine: Text = "duckdb"
    """`duckdb`, `spark` for a local master, or a Spark master's or Spark Connect's URL."""


def expand(text: str, escape: Callable[[str], str] = str) -> str:
    """Replace each `${NAME}` with that environment variable. The result may hold secrets."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SignoffError(f"the environment variable {match[1]} is not set", "Set it.", place="signoff.yaml")
        return escape(os.environ[match[1]])

    return VARIABLE.sub(look_up, text)
