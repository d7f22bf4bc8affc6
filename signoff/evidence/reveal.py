"""Take out of a result every row value that the contract does not reveal."""

from collections import Counter

from signoff.contract.model import Contract
from signoff.contract.names import fold
from signoff.contract.tables import Table
from signoff.evidence.figures import Figures, MeasureResult, Profile
from signoff.evidence.findings import WITHHELD, Difference, Finding, Pattern, Value
from signoff.evidence.results import ColumnResult, Comparison, TableResult

# The findings file holds them all; the ledger needs only enough to show in a pack.
FINDINGS_KEPT = 20

_HIDDEN_DIFFERENCE = Difference.model_construct(source=WITHHELD, target=WITHHELD)


def revealed(comparison: Comparison, contract: Contract) -> Comparison:
    """The form of a result that may be stored in the ledger, and so reach packs, exports and alerts."""
    tables = tuple(_Censor(contract.table(table.id), table).table() for table in comparison.tables)
    return comparison.model_copy(update={"tables": tables})


def _hide(value: Value) -> Value:
    """For figures, where None means that there is none, not NULL."""
    return None if value is None else WITHHELD


class _Censor:
    def __init__(self, table: Table, result: TableResult) -> None:
        self.shown = {fold(name) for name in table.reveal}
        self.queries = {invariant.id for invariant in table.invariants if invariant.query}
        self.result = result

    def shows(self, *columns: str) -> bool:
        return all(fold(column) in self.shown for column in columns)

    def table(self) -> TableResult:
        result = self.result
        seen: Counter[tuple[str, bool]] = Counter()
        findings = []
        for finding in result.findings:
            group = (finding.kind, finding.exception is None)
            seen[group] += 1
            if seen[group] <= FINDINGS_KEPT:
                findings.append(self.finding(finding))
        return result.model_copy(
            update={
                "findings": tuple(findings),
                "error_detail": _hide(result.error_detail),
                "applied": _hide(result.applied),
                "columns": tuple(map(self.column, result.columns)),
                "patterns": tuple(map(self.pattern, result.patterns)),
                "measures": tuple(map(self.measure, result.measures)),
            }
        )

    def finding(self, finding: Finding) -> Finding:
        if finding.kind in ("measure_variance", "spike"):
            reads = next(measure.reads for measure in self.result.measures if measure.id == finding.check)
            labels = {name: value if self.shows(*reads[name]) else WITHHELD for name, value in finding.key.items()}
            return finding.model_copy(update={"key": labels})
        if finding.kind == "profile_mismatch":
            # Its key is a column's name, and `columns` holds that column's figures.
            shown = self.shows(*map(str, finding.key.values()))
            figures = {
                name: pair if shown or name in ("count", "nulls", "misfits", "distinct") else _HIDDEN_DIFFERENCE
                for name, pair in finding.columns.items()
            }
            return finding.model_copy(update={"columns": figures})
        if finding.kind in ("schema_mismatch", "unmapped_column"):
            return finding
        # A query may put any value under a revealed name.
        opaque = finding.kind == "invariant_violation" and finding.check in self.queries
        key = {name: value if self.shows(name) and not opaque else WITHHELD for name, value in finding.key.items()}
        columns = {name: pair if self.shows(name) else _HIDDEN_DIFFERENCE for name, pair in finding.columns.items()}
        return finding.model_copy(update={"key": key, "columns": columns})

    def column(self, column: ColumnResult) -> ColumnResult:
        if self.shows(column.name):
            return column
        return column.model_copy(
            update={
                "tolerated_net": _hide(column.tolerated_net),
                "tolerated_gross": _hide(column.tolerated_gross),
                "source_profile": self.profile(column.source_profile),
                "target_profile": self.profile(column.target_profile),
            }
        )

    def profile(self, profile: Profile | None) -> Profile | None:
        if profile is None:
            return None
        return profile.model_copy(
            update={name: _hide(getattr(profile, name)) for name in ("sum", "min", "max", "mean")}
        )

    def pattern(self, pattern: Pattern) -> Pattern:
        if pattern.kind != "no_keys_match" and self.shows(pattern.column):
            return pattern
        if pattern.kind == "no_keys_match" and self.shows(*self.result.key):
            return pattern
        return pattern.model_copy(update={"amount": _hide(pattern.amount), "example": None})

    def measure(self, measure: MeasureResult) -> MeasureResult:
        shown = [self.shows(*columns) for columns in measure.reads.values()]

        def figures(group: Figures) -> Figures:
            labels = tuple(label if shown[level] else WITHHELD for level, label in enumerate(group.labels))
            return group.model_copy(update={"labels": labels})

        grains = (grain.model_copy(update={"worst": grain.worst and figures(grain.worst)}) for grain in measure.grains)
        hidden_range = {"first_period": WITHHELD, "last_period": WITHHELD} if shown and not shown[0] else {}
        return measure.model_copy(
            update={"grains": tuple(grains), "periods": tuple(map(figures, measure.periods)), **hidden_range}
        )
