"""Choose a ledger's store by how signoff.yaml writes it."""

from pathlib import Path

from signoff.contract.settings import expand
from signoff.errors import SignoffError
from signoff.ledger.postgres import PostgresStore
from signoff.ledger.sqlite import SqliteStore
from signoff.ledger.store import Store


def open_store(written: str, root: Path) -> Store:
    location = expand(written)
    if location.startswith(("postgresql://", "postgres://")):
        return PostgresStore(written)
    if "://" in location:
        raise SignoffError("`ledger` must be a file's path or a postgresql:// URL", "Correct it.", place="signoff.yaml")
    return SqliteStore(root / Path(location).expanduser())
