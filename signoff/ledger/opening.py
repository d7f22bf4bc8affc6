"""Choose a ledger's store by how signoff.yaml writes it."""

from pathlib import Path

from signoff.contract.settings import expand
from signoff.errors import SignoffError
from signoff.ledger.postgres import PostgresStore
from signoff.ledger.sqlite import SqliteStore
from signoff.ledger.store import Store
from signoff.sources.databases.address import read_address


def open_store(written: str, root: Path) -> Store:
    if not (address := read_address(written)):
        return SqliteStore(root / Path(expand(written)).expanduser())
    if address.scheme not in ("postgresql", "postgres"):
        raise SignoffError("`ledger` must be a file's path or a postgresql:// URL", "Correct it.", place="signoff.yaml")
    return PostgresStore(address)
