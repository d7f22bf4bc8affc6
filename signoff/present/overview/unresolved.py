"""What the latest comparisons of some contracts have left unresolved, in one load."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from signoff.core.decision.standing import Standing
from signoff.core.errors import SignoffError
from signoff.core.records.dossier import Run
from signoff.core.results.comparison import TableResult, passes
from signoff.present.open_money import OpenMoney, contract_gap, differences, open_money, rank, was_compared
from signoff.present.overview.programme import Programme
from signoff.present.words.numbers import counted, listed

_MOST_NAMED = 3


@dataclass(frozen=True)
class ComparedTable:
    standing: Standing
    run: Run
    position: int
    """In its run's result."""
    result: TableResult

    @property
    def key(self) -> tuple[str, str]:
        return self.standing.id, self.result.id


@dataclass(frozen=True)
class Unresolved:
    tables: tuple[ComparedTable, ...]
    without_result: tuple[Standing, ...]
    outdated: tuple[Standing, ...] = ()
    gaps: OpenMoney = field(default_factory=OpenMoney)

    @cached_property
    def failing(self) -> list[ComparedTable]:
        """The worst first. Those that could not be compared are among them."""
        return sorted((each for each in self.tables if not passes(each.result.verdict)), key=lambda t: rank(t.result))

    @property
    def differences(self) -> int:
        return sum(differences(each.result) for each in self.tables)

    @cached_property
    def money(self) -> OpenMoney:
        return open_money(each.result for each in self.tables) + self.gaps

    @property
    def caveats(self) -> list[str]:
        """What `money` leaves out, with the names of what was not compared."""
        titles = [each.terms.contract.title for each in self.without_result]
        broken = [each.result.id for each in self.failing if not was_compared(each.result)]
        unread = [f"Not compared: {listed([*titles, *broken], _MOST_NAMED)}."] if titles or broken else []
        stale = listed((each.terms.contract.title for each in self.outdated), _MOST_NAMED)
        outdated = [f"The figures are out of date for {stale}."] if stale else []
        return [*unread, *outdated, *replace(self.money, not_compared=0, outdated=0).caveats]

    @property
    def summary(self) -> str:
        """Such as "8 of 60 tables differ". Empty if all pass."""
        broken = sum(not was_compared(each.result) for each in self.failing)
        of = counted(len(self.tables), "table")
        if not (differing := len(self.failing) - broken):
            return f"{broken:,} of {of} could not be compared" if broken else ""
        text = f"{differing:,} of {of} {'differs' if differing == 1 else 'differ'}"
        return f"{text}, and {broken:,} could not be compared" if broken else text


def unresolved(programme: Programme, contracts: Iterable[Standing]) -> Unresolved:
    tables, without_result, outdated, gaps = [], [], [], OpenMoney()
    for standing in contracts:
        found = tables_of(programme, standing, standing.run)
        gap = contract_gap(standing, standing.run if found else None)
        tables += found
        gaps += gap
        if not found:
            without_result.append(standing)
        if gap.outdated:
            outdated.append(standing)
    return Unresolved(tuple(tables), tuple(without_result), tuple(outdated), gaps)


def tables_of(programme: Programme, standing: Standing, run: Run | None) -> list[ComparedTable]:
    # A ledger that was restored from a pack may lack a result.
    with suppress(SignoffError):
        if run and (result := programme.result(run)):
            return [ComparedTable(standing, run, *each) for each in enumerate(result.tables)]
    return []
