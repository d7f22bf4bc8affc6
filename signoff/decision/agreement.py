"""Who has agreed to a contract, followed statement by statement."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from signoff.evidence.dossier import Filed
from signoff.evidence.statements import Approval, ContractStatement, Retirement, SignOff, Withdrawal
from signoff.evidence.terms import Terms


@dataclass(frozen=True)
class Handover:
    """A change of a contract's owners."""

    position: int
    before: tuple[str, ...]
    after: tuple[str, ...]
    agreed_by: tuple[str, ...]
    """Those of the earlier owners who approved it."""


@dataclass
class Agreement:
    owners: tuple[str, ...] = ()
    """The owners in force: those that the first approval names, until one of them approves others."""
    terms: Terms | None = None
    """The latest that an owner in force approved, or else the first that anyone did."""
    approvals: dict[str, Filed[Approval]] = field(default_factory=dict)
    """By person. A later approval replaces an earlier one, so that nobody can go back to looser terms."""
    sign_offs: dict[str, Filed[SignOff]] = field(default_factory=dict)
    """Each person's latest decision, a rejection too."""
    withdrawals: dict[str, Filed[Withdrawal]] = field(default_factory=dict)
    """Of those who have not approved again."""
    retirement: Filed[Retirement] | None = None
    handovers: list[Handover] = field(default_factory=list)
    agreed_since: dict[str, int] = field(default_factory=dict)
    """By the id of terms that have every approval, the position since which they have had them without a break."""
    known: dict[str, Terms] = field(default_factory=dict)
    """By id, all terms that were ever approved."""
    serials: dict[str, int] = field(default_factory=dict)

    @classmethod
    def after(cls, statements: Iterable[Filed[ContractStatement]]) -> Self:
        agreement = cls()
        for filed in statements:
            agreement.take(filed)
        return agreement

    def approvals_of(self, terms: Terms) -> dict[str, Filed[Approval]]:
        return {person: filed for person, filed in self.approvals.items() if filed.statement.terms.id == terms.id}

    def agreed(self, terms: str) -> Terms | None:
        """The terms of that id, if they have every approval."""
        return self.known[terms] if terms in self.agreed_since else None

    def last_approved(self, person: str | None) -> Terms | None:
        """By that person or, failing that, by the owners."""
        return self.approvals[person].statement.terms if person in self.approvals else self.terms

    def passed_over(self, terms: Terms) -> list[str]:
        """Those who approved as owners, but whom neither these terms nor any owners in force have named."""
        named = {*terms.contract.owners, *self.owners, *(owner for past in self.handovers for owner in past.before)}
        claims = (person for person, filed in self.approvals.items() if person in filed.statement.terms.contract.owners)
        return [person for person in claims if person not in named]

    def may_approve(self, terms: Terms) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*terms.contract.approvers, *self.owners]))

    def awaits_handover(self, terms: Terms) -> bool:
        """Whether the terms change the owners, and none of the owners in force has approved that."""
        changed = bool(self.owners) and set(self.owners) != set(terms.contract.owners)
        return changed and self.approvals_of(terms).keys().isdisjoint(self.owners)

    def missing(self, terms: Terms) -> tuple[str, ...]:
        """Whose approval the terms lack. Of earlier owners, any one will do."""
        approved = self.approvals_of(terms)
        absent = [person for person in terms.contract.approvers if person not in approved]
        return tuple(dict.fromkeys([*absent, *(self.owners if self.awaits_handover(terms) else ())]))

    def take(self, filed: Filed[ContractStatement]) -> None:
        """Apply the next statement. One that its signer had no right to make changes nothing."""
        statement, person = filed.statement, filed.statement.by
        # A yes that was held back must not undo what its signer has said since. A no always counts.
        stale = statement.serial <= self.serials.get(person, 0)
        self.serials[person] = max(statement.serial, self.serials.get(person, 0))
        match statement:
            case Approval() if not stale and person in self.may_approve(statement.terms):
                self._approve(Filed(filed.id, filed.position, statement))
            case Withdrawal() if person in self.approvals:
                del self.approvals[person]
                self.withdrawals[person] = Filed(filed.id, filed.position, statement)
            case SignOff() if person in self.owners and (statement.rejection or not stale):
                self.sign_offs[person] = Filed(filed.id, filed.position, statement)
            case Retirement() if not stale and person in self.owners:
                self.retirement = Filed(filed.id, filed.position, statement)
                self.approvals.clear()
        approved = {standing.statement.terms.id: standing.statement.terms for standing in self.approvals.values()}
        self.agreed_since = {
            name: self.agreed_since.get(name, filed.position)
            for name, terms in approved.items()
            if not self.missing(terms)
        }

    def _approve(self, filed: Filed[Approval]) -> None:
        person, terms = filed.statement.by, filed.statement.terms
        owners = terms.contract.owners
        self.approvals[person] = filed
        self.known[terms.id] = terms
        self.withdrawals.pop(person, None)
        if person in self.owners or not self.owners:
            self.terms, self.retirement = terms, None
        self.owners = self.owners or owners
        if set(owners) != set(self.owners) and not self.missing(terms):
            agreed_by = tuple(owner for owner in self.owners if owner in self.approvals_of(terms))
            self.handovers.append(Handover(filed.position, self.owners, owners, agreed_by))
            self.owners = owners
