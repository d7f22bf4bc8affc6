"""Take out of a result every row value that the contract does not reveal.

A field's type decides: `Public` text, counts and fixed words are kept, a `Value` or a `Figure` is withheld unless a
rule below shows it, and any other type is refused. So a new field cannot carry a row value into storage unnoticed.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import chain
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from signoff.core.contract.base import Id, Model
from signoff.core.contract.model import Contract
from signoff.core.contract.names import fold
from signoff.core.results.comparison import ColumnResult, Comparison, TableResult
from signoff.core.results.disclosure import Disclosure, as_it_applies, disclosure
from signoff.core.results.figures import Effect, Figures, MeasureResult, Profile, RuleEffect
from signoff.core.results.findings import WITHHELD, Difference, Figure, Finding, Pattern, Public, Value

# The findings file holds them all; the ledger needs only enough to show in a pack.
FINDINGS_KEPT = 20

_HIDDEN_DIFFERENCE = Difference.model_construct(source=WITHHELD, target=WITHHELD)
# Even a None would say something, such as that a total is zero and so has no percentage.
_HIDDEN_FIGURES = Figures.model_construct(
    source=WITHHELD, target=WITHHELD, variance=WITHHELD, percent=WITHHELD, within=False, withheld=True
)
_COUNTS = ("count", "nulls", "misfits", "distinct")
# The `id` of such a rule is a column's name.
_COLUMN_RULES = ("normalize", "tolerance")

M = TypeVar("M", bound=Model)
_Redactor = Callable[[Any], Any]

# By table id, the ids of some of its measures.
MeasuresByTable = Mapping[str, Collection[str]]
# From the ids of a table and a measure.
FiguresByMeasure = Callable[[str, str], Disclosure]


def revealed(comparison: Comparison, contract: Contract | None, only: MeasuresByTable | None = None) -> Comparison:
    """The form of a result that may leave the machine. Without a contract it has no row value at all.

    With `only`, it keeps nothing but the figures of those measures, and the effects of rules on those tables' columns.
    It can be applied to its own outcome, which then shows only what both contracts reveal.
    """
    return _censored(comparison, [_Censor(contract, table, only) for table in comparison.tables])


def revealed_with_figures(comparison: Comparison, contract: Contract | None, figures: FiguresByMeasure) -> Comparison:
    """For a result of format 1, in which other rules than the contract's decided which figures are public."""
    censors = [_Censor(contract, table) for table in comparison.tables]
    for censor in censors:
        censor.disclosed = {measure.id: figures(censor.result.id, measure.id) for measure in censor.result.measures}
    return _censored(comparison, censors)


def _censored(comparison: Comparison, censors: Sequence["_Censor"]) -> Comparison:
    numbered = with_names_numbered(comparison.model_copy(update={"tables": tuple(each.table() for each in censors)}))
    return without_values(numbered, tables=numbered.tables)


def with_names_numbered(comparison: Comparison) -> Comparison:
    """With its doubtful names as storage has them."""
    names = comparison.doubtful_names
    behind = tuple(each.model_copy(update={"unread": without_names(each, names).unread}) for each in comparison.behind)
    tables = tuple(without_names(table, names) for table in comparison.tables)
    return comparison.model_copy(update={"tables": tables, "behind": behind})


def revealed_finding(finding: Finding, table: TableResult, contract: Contract | None) -> Finding:
    return _Censor(contract, table).finding(finding)


def without_values(model: M, **decided: object) -> M:
    """The model without any row value, but for the fields that the caller has decided."""
    return _redacted(model, decided, keep_figures=False)


def with_figures_only(model: M, **decided: object) -> M:
    """As `without_values`, but it keeps each `Figure`."""
    return _redacted(model, decided, keep_figures=True)


def _redacted(model: M, decided: dict[str, object], *, keep_figures: bool) -> M:
    redactors = _redactors(type(model), keep_figures)
    held = vars(model)
    rest = {name: redact(held[name]) for name, redact in redactors.items() if name not in decided}
    changed = {name: new for name, new in (rest | decided).items() if new is not held[name]}
    return model.model_copy(update=changed) if changed else model


@cache
def _redactors(model: type, keep_figures: bool) -> dict[str, _Redactor]:
    assert issubclass(model, Model)
    hints = get_type_hints(model, include_extras=True)
    private = (name for name in model.model_fields if not _is_public(hints[name]))
    return {name: _redactor(hints[name], f"{model.__name__}.{name}", keep_figures) for name in private}


def _redactor(hint: Any, field: str, keep_figures: bool) -> _Redactor:
    origin, parts = get_origin(hint), get_args(hint)
    if _is_public(hint) or (keep_figures and hint == Figure):
        return lambda value: value
    if hint in (Value, Figure):
        return _hide
    if isinstance(hint, type) and issubclass(hint, Model):
        return with_figures_only if keep_figures else without_values
    if origin is tuple and parts[1:] == (...,):
        each = _redactor(parts[0], field, keep_figures)
        return lambda values: tuple(map(each, values))
    if origin is dict and _is_public(parts[0]):
        each = _redactor(parts[1], field, keep_figures)
        return lambda values: {name: each(value) for name, value in values.items()}
    if origin in (Union, UnionType) and parts[1:] == (NoneType,):
        each = _redactor(parts[0], field, keep_figures)
        return lambda value: None if value is None else each(value)
    raise TypeError(f"{field} might hold a row value. Give its text the type `Value`, or `Public` if it never can.")


def _is_public(hint: Any) -> bool:
    if get_origin(hint) in (Union, UnionType, tuple):
        return all(map(_is_public, get_args(hint)))
    return hint in (Public, Id, int, bool, NoneType, ...) or get_origin(hint) is Literal


def _hide(value: Value) -> Value:
    """For figures, where None means that there is none, not NULL."""
    return None if value is None else WITHHELD


def _showing(model: M, *fields: str, **decided: object) -> M:
    return without_values(model, **{name: getattr(model, name) for name in fields}, **decided)


def _figures_if(shown: object, model: M) -> M:
    return with_figures_only(model) if shown else without_values(model)


class _Censor:
    def __init__(self, contract: Contract | None, result: TableResult, only: MeasuresByTable | None = None) -> None:
        tables = [table for table in contract.tables if table.id == result.id] if contract else []
        tables = [as_it_applies(table, result) for table in tables if only is None or table.id in only]
        self.result = result
        self.queries = {invariant.id for table in tables for invariant in table.invariants if invariant.query}
        self.shown_in_effects = {fold(name) for table in tables for name in table.reveal}
        self.shown = self.shown_in_effects if only is None else set()
        self.disclosed: dict[str | None, Disclosure] = {
            measure.id: disclosure(table, measure.id, measure.value_reads, chain(*measure.reads.values()))
            for table in tables
            for measure in result.measures
            if only is None or measure.id in only[table.id]
        }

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
        return without_values(
            result,
            findings=tuple(findings),
            columns=tuple(map(self.column, result.columns)),
            patterns=tuple(map(self.pattern, result.patterns)),
            measures=tuple(map(self.measure, result.measures)),
            bridge=tuple(
                without_values(step, measures=self.amounts(step.measures), gross=self.amounts(step.gross))
                for step in result.bridge
            ),
            exceptions=tuple(without_values(use, effects=self.effects(use.effects)) for use in result.exceptions),
            hidden=tuple(map(self.rule, result.hidden)),
            outside_slice=tuple(without_values(rest, gross=self.amounts(rest.gross)) for rest in result.outside_slice),
        )

    def amounts(self, by_measure: Mapping[str, Figure]) -> dict[str, Figure]:
        return {name: figure if self.disclosed.get(name) else _hide(figure) for name, figure in by_measure.items()}

    def effects(self, by_measure: Mapping[str, Effect | None]) -> dict[str, Effect | None]:
        return {name: effect and _figures_if(self.disclosed.get(name), effect) for name, effect in by_measure.items()}

    def rule(self, rule: RuleEffect) -> RuleEffect:
        shown = rule.columns and self.shown_in_effects.issuperset(map(fold, rule.columns))
        in_column = rule.in_column and _figures_if(shown, rule.in_column)
        seconds = rule.largest_seconds if shown else _hide(rule.largest_seconds)
        return without_values(rule, measures=self.effects(rule.measures), in_column=in_column, largest_seconds=seconds)

    def finding(self, finding: Finding) -> Finding:
        if finding.kind in ("measure_variance", "spike"):
            return self.variance(finding, next(each for each in self.result.measures if each.id == finding.check))
        if finding.kind == "control_variance":
            # Its key names the control, in the contract's words.
            disclosed = self.disclosed.get(finding.check)
            return _showing(finding, "key", columns=finding.columns if disclosed else _hidden(finding.columns))
        if finding.kind == "profile_mismatch":
            # Its key is a column's name, and `columns` holds that column's figures.
            shown = self.shows(*map(str, finding.key.values()))
            figures = {
                name: pair if shown or name in _COUNTS else _HIDDEN_DIFFERENCE for name, pair in finding.columns.items()
            }
            return _showing(finding, "key", columns=figures)
        if finding.kind in ("schema_mismatch", "unmapped_column", "structure_mismatch"):
            return _showing(finding, "key", "columns")
        # A query may put any value under a revealed name.
        opaque = finding.kind == "invariant_violation" and finding.check in self.queries
        key = {name: value if self.shows(name) and not opaque else WITHHELD for name, value in finding.key.items()}
        columns = {name: pair if self.shows(name) else _HIDDEN_DIFFERENCE for name, pair in finding.columns.items()}
        return without_values(finding, key=key, columns=columns)

    def variance(self, finding: Finding, measure: MeasureResult) -> Finding:
        labels = {name: value if self.shows(*measure.reads[name]) else WITHHELD for name, value in finding.key.items()}
        shown = self.shows_figures(measure, of_group=bool(labels))
        return without_values(finding, key=labels, columns=finding.columns if shown else _hidden(finding.columns))

    def shows_figures(self, measure: MeasureResult, *, of_group: bool) -> bool:
        return self.disclosed.get(measure.id) in (("groups",) if of_group else ("total", "groups"))

    def column(self, column: ColumnResult) -> ColumnResult:
        if not self.shows(column.name):
            return without_values(column)

        def whole(profile: Profile | None) -> Profile | None:
            return profile and _showing(profile, "sum", "min", "max", "mean")

        profiles = {"source_profile": whole(column.source_profile), "target_profile": whole(column.target_profile)}
        return _showing(column, "tolerated_net", "tolerated_gross", **profiles)

    def pattern(self, pattern: Pattern) -> Pattern:
        columns = self.result.key if pattern.kind == "no_keys_match" else (pattern.column,)
        if columns and self.shows(*columns):
            return _showing(pattern, "amount", "example")
        return without_values(pattern, example=None)

    def measure(self, measure: MeasureResult) -> MeasureResult:
        shown = [self.shows(*columns) for columns in measure.reads.values()]

        def figures(group: Figures) -> Figures:
            labels = tuple(label if shown[level] else WITHHELD for level, label in enumerate(group.labels))
            if group.withheld or self.shows_figures(measure, of_group=bool(labels)):
                return with_figures_only(group, labels=labels)
            verdicts = {"within": group.within, "failing_below": group.failing_below}
            return _HIDDEN_FIGURES.model_copy(update={"labels": labels, **verdicts})

        grains = (without_values(grain, worst=grain.worst and figures(grain.worst)) for grain in measure.grains)
        ends = {
            end: WITHHELD if shown and not shown[0] else getattr(measure, end)
            for end in ("first_period", "last_period")
        }
        total, periods = measure.total and figures(measure.total), tuple(map(figures, measure.periods))
        controls = tuple(_figures_if(self.disclosed.get(measure.id), control) for control in measure.controls)
        return without_values(measure, total=total, grains=tuple(grains), periods=periods, controls=controls, **ends)


def _hidden(columns: Mapping[str, Difference]) -> dict[str, Difference]:
    return dict.fromkeys(columns, _HIDDEN_DIFFERENCE)


# A result holds these words in its own right, so they give nothing away.
_OWN_WORDS = {
    "source", "target", "corrected", "column", "text", "query", "pass", "fail", "count", "nulls", "misfits", "distinct",
    "sum", "min", "max",
}  # fmt: skip
# These fields name tables and checks, even where a column is called the same.
_OF_TABLES = {"id", "table", "relation", "connection", "check", "exception"}


def without_names(model: M, names: Sequence[Value]) -> M:
    """Put numbers in place of column names that may be row values, alone or between quotes in a sentence or SQL."""
    doubtful = (name for name in names if isinstance(name, str) and name not in _OWN_WORDS)
    numbered = {name: f"(column {number})" for number, name in enumerate(doubtful, 1)}
    if not numbered:
        return model
    spellings = numbered | {name.replace('"', '""'): number for name, number in numbered.items()}
    choice = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    quoted = re.compile(f'(?<=[`"{{])(?:{choice})(?=[`"=:])|^(?:{choice})$')
    renamed: M = _renamed(model, lambda text: quoted.sub(lambda found: spellings[found[0]], text))
    return renamed


def _renamed(part: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(part, Model):
        known = type(part).model_fields
        kept = () if isinstance(part, RuleEffect) and part.rule in _COLUMN_RULES else _OF_TABLES
        fields = (name for name in known if name not in kept and _holds_text(known[name].annotation))
        return part.model_copy(update={name: _renamed(getattr(part, name), rename) for name in fields})
    if isinstance(part, dict):
        return {_renamed(name, rename): _renamed(each, rename) for name, each in part.items()}
    if isinstance(part, tuple):
        return tuple(_renamed(each, rename) for each in part)
    return rename(part) if isinstance(part, str) else part


def _holds_text(hint: Any) -> bool:
    """Other than a fixed word."""
    return (isinstance(hint, type) and issubclass(hint, str | Model)) or any(map(_holds_text, get_args(hint)))
