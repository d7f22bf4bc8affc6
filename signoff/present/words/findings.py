"""Findings and their patterns, as tables."""

from collections.abc import Sequence

from signoff.core.results.comparison import TableResult
from signoff.core.results.findings import Difference, Finding, Pattern, Value, WithheldValue
from signoff.present.blocks import Cell, Grid, figures, grid
from signoff.present.words.measures import label, plain_date
from signoff.present.words.numbers import EXACT, amount_of, counted, number, places_of
from signoff.present.words.values import WITHHELD_TEXT, contrast, legible, shown, visible

# Past these widths, a key's columns share one cell, so that both values still fit beside it.
_KEY_WIDTH = 30
_ROW_WIDTH = 76
_FEW_ROWS = 10
ALL_GROUPS = "(all)"


def findings_grid(findings: Sequence[Finding], longest: int = 400, *, plain: bool = True) -> Grid:
    """Findings of one kind, with a line for each differing column. Without `plain`, groups keep their exact labels."""
    if not findings:
        return Grid((), ())
    kind = findings[0].kind
    names = list(dict.fromkeys(name for finding in findings for name in finding.key))
    if kind in ("measure_variance", "spike"):
        return _groups_grid(findings, names, plain)
    if kind == "control_variance":
        return _controls_grid(findings)
    widths = [max(len(name), *(len(visible(each.key.get(name))) for each in findings)) + 2 for name in names]
    spread = len(names) == 1 or sum(widths) <= (_KEY_WIDTH if any(each.columns for each in findings) else _ROW_WIDTH)
    rows: list[list[Cell]] = []
    for finding in findings:
        key: list[Cell] = [shown(finding.key[name], longest) if name in finding.key else "" for name in names]
        key = key if spread else [key_in_words(finding, longest)]
        notes = [finding.side or "", legible(finding.detail or ""), finding.exception or ""]
        pairs: list[list[Cell]] = [[legible(name), *contrast(pair, longest)] for name, pair in finding.columns.items()]
        if kind == "unmapped_value":
            pairs = [[name, source, ""] for name, source, _ in pairs]
        first, *others = pairs or [["", "", ""]]
        rows.append([finding.check or "", *key, *first, *notes])
        rows += [[*[""] * (1 + len(key)), *pair, "", "", ""] for pair in others]
    keys = map(legible, names) if spread else ["Row"]
    what = "Figure" if kind == "profile_mismatch" else "Column"
    sides = ("Target", "Corrected") if kind == "correction" else ("Source", "Target")
    return grid(["Check", *keys, what, *sides, "Side", "Detail", "Exception"], rows)


def _groups_grid(findings: Sequence[Finding], names: Sequence[str], plain: bool) -> Grid:
    pairs = [next(iter(finding.columns.values()), Difference(source=None, target=None)) for finding in findings]
    places = places_of(figure for pair in pairs for figure in (pair.source, pair.target))
    rows = []
    for finding, pair in zip(findings, pairs, strict=True):
        key = {name: plain_date(value, name) if plain else value for name, value in finding.key.items()}
        labels = [label(key[name]) if name in key else ALL_GROUPS for name in names]
        sides = [_figure(each, places) for each in (pair.source, pair.target)]
        notes = [legible(finding.detail or ""), finding.exception or ""]
        rows.append([finding.check or "", *labels, *sides, _step(pair, places), *notes])
    head = figures("From", "To", "Step") if findings[0].kind == "spike" else figures("Source", "Target", "Variance")
    return grid(["Measure", *map(legible, names), *head, "Detail", "Exception"], rows)


def _controls_grid(findings: Sequence[Finding]) -> Grid:
    rows = []
    for finding in findings:
        pair = next(iter(finding.columns.values()), Difference(source=None, target=None))
        places = places_of([pair.source, pair.target])
        title = ", ".join(visible(each) for each in finding.key.values())
        amounts = [_figure(pair.source, places), _figure(pair.target, places), _step(pair, places)]
        notes = [legible(finding.detail or ""), finding.exception or ""]
        rows.append([finding.check or "", title, finding.side or "", *amounts, *notes])
    head = figures("Its total", "In the data", "Variance")
    return grid(["Measure", "Control total", "Side", *head, "Detail", "Exception"], rows)


def _figure(value: Value, places: int) -> str:
    return "none" if value is None else legible(number(value, places)) if isinstance(value, str) else WITHHELD_TEXT


def _step(pair: Difference, places: int) -> str:
    if any(isinstance(end, WithheldValue) for end in (pair.source, pair.target)):
        return WITHHELD_TEXT
    ends = [end for end in map(amount_of, (pair.target, pair.source)) if end is not None]
    return number(EXACT.subtract(*ends), places, signed=True) if len(ends) == 2 else ""


def key_in_words(finding: Finding, longest: int = 200) -> str:
    known = {name: value for name, value in finding.key.items() if not isinstance(value, WithheldValue)}
    parts = [f"{legible(name)}={visible(value, longest)}" for name, value in known.items()]
    if withheld := len(finding.key) - len(known):
        parts.append(f"({counted(withheld, 'value')} withheld)")
    return ", ".join(parts)


def telling_patterns(table: TableResult) -> Sequence[Pattern]:
    """Where there are few rows, only those of the columns in which some cause was recognised."""
    if table.counts.get("value_mismatch", 0) > _FEW_ROWS and len(table.patterns) > 1:
        return table.patterns
    diagnosed = {pattern.column for pattern in table.patterns if pattern.kind != "other"}
    return [pattern for pattern in table.patterns if pattern.column in diagnosed]


def pattern_in_words(pattern: Pattern) -> str:
    """Such as "3 rows differ by a constant amount (0.01)"."""
    verb, _, rest = pattern.description.partition(" ")
    if pattern.rows == 1:
        verb = {"are": "is", "have": "has", "found": "found"}.get(verb, f"{verb}s")
    amount = f" ({pattern.amount})" if isinstance(pattern.amount, str) else ""
    return legible(f"{counted(pattern.rows, 'row')} {verb} {rest}{amount}")
