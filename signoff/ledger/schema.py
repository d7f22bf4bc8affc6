"""The ledger's one table."""

from sqlalchemy import Dialect, Text
from sqlalchemy.schema import CreateTable
from sqlmodel import Field, SQLModel

from signoff.ledger.store import TABLE


class StoredEntry(SQLModel, table=True):
    __tablename__ = TABLE

    sequence: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    id: str = Field(sa_type=Text)
    payload: bytes
    signature: bytes
    annex: bytes | None


def create_table(dialect: Dialect) -> str:
    return str(CreateTable(StoredEntry.metadata.tables[TABLE]).compile(dialect=dialect))
