"""What an approval binds."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import StringConstraints

from signoff.canonical import canonical_json, sha256
from signoff.contract.base import Id, Model
from signoff.contract.model import Contract
from signoff.contract.settings import Settings

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Terms(Model):
    """One version of a contract, in one project, over the connections that it reads."""

    project: str
    contract_id: Id
    digest: Digest
    document: dict[str, Any]
    """The contract's meaning, of which `digest` is the SHA-256."""
    connections: dict[str, dict[str, Any]]
    """As signoff.yaml writes them, with literal secrets masked."""

    @classmethod
    def of(cls, contract: Contract, settings: Settings) -> Self:
        document = contract.document
        return cls(
            project=settings.project,
            contract_id=contract.id,
            digest=sha256(canonical_json(document)),
            document=document,
            connections={name: settings.public_connection(name) for name in contract.connections},
        )

    @cached_property
    def id(self) -> str:
        """Equal for two terms exactly if an approval of one is an approval of the other."""
        bound = {
            "project": self.project,
            "contract_id": self.contract_id,
            "digest": self.digest,
            "connections": self.connections,
        }
        return sha256(canonical_json(bound))

    @cached_property
    def contract(self) -> Contract:
        return Contract.model_validate(self.document)
