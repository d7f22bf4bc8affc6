"""What people sign without the ledger. Each is a file in approvals/ until a ledger entry files it."""

from typing import Annotated, Literal

from pydantic import Field

from signoff.contract.base import Id, Text
from signoff.evidence.records import Head, Ordinal, Record
from signoff.evidence.terms import Digest, Terms


class StatementBase(Record):
    serial: Ordinal
    """One more than the largest that its signer had seen. It orders statements that are not filed yet."""
    head: Head | None
    """The latest that its signer had seen. The ledger must hold it."""


class Approval(StatementBase):
    """Replaces its signer's earlier approval of that contract."""

    type: Literal["approval"] = "approval"
    terms: Terms

    @property
    def contract(self) -> str:
        return self.terms.contract_id


class Withdrawal(StatementBase):
    type: Literal["withdrawal"] = "withdrawal"
    contract: Id
    reason: Text


class SignOff(StatementBase):
    """An owner's decision on a run. It replaces that owner's earlier one."""

    type: Literal["sign_off"] = "sign_off"
    contract: Id
    run: str
    rejection: Text | None = None
    """Why the owner refuses to sign off."""


class Retirement(StatementBase):
    type: Literal["retirement"] = "retirement"
    contract: Id
    digest: Digest | None
    """Of the contract's file, if there still was one. Any other file under this id is in scope again."""
    reason: Text


class KeyChange(StatementBase):
    """A change of a person's certificate.

    A rotation is signed by the old key and the new. A revocation is signed by the old key or, for a lost one, by
    another owner. A recovery follows a revocation, and is signed by the new key.
    """

    type: Literal["key_change"] = "key_change"
    change: Literal["rotation", "revocation", "recovery"]
    person: Id
    old: str
    new: str | None
    reason: Text | None = None
    covers: tuple[Digest, ...] = ()
    """The statements under the old certificate that its signer had seen. No other may still be filed."""


ContractStatement = Approval | Withdrawal | SignOff | Retirement
Statement = Annotated[ContractStatement | KeyChange, Field(discriminator="type")]
