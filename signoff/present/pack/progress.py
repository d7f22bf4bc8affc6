"""How far some contracts have come, in figures that never read as good news where nothing was compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from signoff.core.results.comparison import TableResult, passes
from signoff.present.open_money import OpenMoney, contract_gap, differences, open_money, rank, was_compared
from signoff.present.subject import Subject, placed_tables
from signoff.present.words.numbers import counted, number

CONTRACTS = "Reconciliations"
"""The title of the chapter that has a line for each."""


@dataclass(frozen=True)
class Progress:
    tables: Sequence[TableResult]
    gaps: OpenMoney = field(default_factory=OpenMoney)

    @classmethod
    def of(cls, subjects: Sequence[Subject]) -> "Progress":
        gaps = (contract_gap(each.standing, each.run) for each in subjects)
        return cls(placed_tables(subjects), sum(gaps, OpenMoney()))

    @property
    def without_figures(self) -> int:
        """The tables of the contracts for which the pack has no result."""
        return self.gaps.not_compared

    @property
    def passed(self) -> str:
        passed = sum(passes(table.verdict) for table in self.tables)
        return f"{passed:,} of {len(self.tables) + self.without_figures:,}"

    @property
    def differences(self) -> str:
        """The unresolved ones."""
        found = sum(map(differences, self.tables))
        if not self.without_figures and all(map(was_compared, self.tables)):
            return number(found)
        return f"at least {found:,}" if found else "not known"

    @cached_property
    def money(self) -> OpenMoney:
        return open_money(self.tables) + self.gaps

    @property
    def at_stake(self) -> str:
        """Empty where no table fails."""
        if all(passes(table.verdict) for table in self.tables):
            return ""
        return f"Unresolved amount: {self.money.in_words(most=3)}{', gross' * bool(self.money.amounts)}."

    @property
    def amount(self) -> str:
        """For a table's cell: each unit has a line."""
        first = replace(self.money, amounts=self.money.amounts[:1]).in_words()
        return "\n".join([first, *map(str, self.money.amounts[1:])])

    @property
    def caveats(self) -> list[str]:
        """What `money` leaves out."""
        missing = f"There are no figures for {counted(self.without_figures, 'table')}."
        with_figures = open_money(self.tables) + replace(self.gaps, not_compared=0)
        return [*with_figures.caveats, *[missing] * bool(self.without_figures)]


def ranked_tables(subjects: Sequence[Subject]) -> list[tuple[Subject, TableResult]]:
    """Those that were not compared, then those that fail by money and then rows, then those that pass."""
    return sorted(((each, table) for each in subjects for table in each.tables), key=lambda pair: rank(pair[1]))
