"""The work that reads every row: the sieve, and each side's summary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from signoff.compare.plan import Plan
from signoff.compare.session import Session
from signoff.compare.sieve import Residue, sift
from signoff.compare.summaries import Summary, derived, summarize
from signoff.compare.tiers import chosen_rows
from signoff.contract.tables import Role
from signoff.evidence.reading import Partition


@dataclass(frozen=True)
class Sifted:
    """All that later steps need to know of a table's rows."""

    residue: Residue
    same: int
    """Pairs of rows that were set aside as the same."""
    summaries: Mapping[Role, Summary]
    """Empty where none were asked for."""
    partitions: tuple[Partition, ...] = ()


def sift_rows(session: Session, plan: Plan, memory: int, tell: Callable[[str], None], *, summaries: bool) -> Sifted:
    source, target = plan.sides["source"], plan.sides["target"]
    chosen = chosen_rows(session, plan, source.relation, target.relation)
    residue = sift(session, plan, *chosen, memory, tell)
    left = session.count(residue.source)
    same = 0 if residue.whole else session.count(chosen[0]) - left
    if not summaries:
        return Sifted(residue, same, {})
    tell("taking fingerprints and profiles")
    first = summarize(session, plan.columns, source.content, source.relation)
    if plan.table.tier == "critical" and same > left:
        second = derived(session, plan, first, target.relation, (residue.source, residue.target))
    else:
        second = summarize(session, plan.columns, target.content, target.relation)
    return Sifted(residue, same, {"source": first, "target": second})
