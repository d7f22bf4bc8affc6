"""Findings and their patterns, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from signoff.contract.base import FindingKind
from signoff.evidence.findings import Difference, Finding, Pattern, Withheld
from signoff.evidence.results import TableResult
from signoff.wording.grids import Cell, Grid, Heading, grid
from signoff.wording.names import KINDS
from signoff.wording.numbers import counted, number, places_of
from signoff.wording.values import contrast, legible, shown, visible

# Past this, a key's columns share one cell, since a row without a key is its own key and can be very wide.
_MOST_KEY_COLUMNS = 4
_SIDES = {"correction": ("Target", "Corrected"), "spike": ("From", "To")}
_OF_MEASURES = ("measure_variance", "spike")


@dataclass(frozen=True)
class Listing:
    """The first findings of one kind."""

    title: str
    grid: Grid
    left_out: int
    exception: str | None = None


def listings(table: TableResult, most: int, *, covered: bool = False, longest: int = 400) -> Iterator[Listing]:
    """Up to `most` findings of each kind that no exception covers or, with `covered`, of each exception."""
    if covered:
        for name, count in table.excepted.items():
            found = [finding for finding in table.findings if finding.exception == name][:most]
            title = f"{counted(count, *KINDS[found[0].kind]) if found else counted(count, 'finding')}, under {name}"
            yield Listing(title, findings_grid(found, longest, exceptions=False), count - len(found), name)
        return
    for kind, names in KINDS.items():
        if count := table.counts.get(kind, 0):
            found = [finding for finding in table.findings if finding.kind == kind and not finding.exception][:most]
            yield Listing(counted(count, *names), findings_grid(found, longest), count - len(found))


def findings_grid(findings: Sequence[Finding], longest: int = 400, *, exceptions: bool = True) -> Grid:
    """Findings of one kind, with a line for each differing column."""
    if not findings:
        return Grid((), ())
    kind = findings[0].kind
    names = list(dict.fromkeys(name for finding in findings for name in finding.key))
    spread = len(names) <= _MOST_KEY_COLUMNS
    places = places_of(value for each in findings for pair in each.columns.values() for value in dict(pair).values())
    rows: list[list[Cell]] = []
    for finding in findings:
        key = _key_cells(finding, names, longest) if spread else [key_in_words(finding, longest)]
        check = "" if kind in _OF_MEASURES else finding.check or ""
        notes = [finding.side or "", legible(finding.detail or ""), (exceptions and finding.exception) or ""]
        pairs = [[legible(name), *_pair(kind, pair, places, longest)] for name, pair in finding.columns.items()]
        first, *others = pairs or [["", "", ""]]
        rows.append([check, *key, *first, *notes])
        rows += [[*[""] * (1 + len(key)), *pair, "", "", ""] for pair in others]
    what = "Measure" if kind in _OF_MEASURES else "Figure" if kind == "profile_mismatch" else "Column"
    sides = [Heading(side, figures=kind in _OF_MEASURES) for side in _SIDES.get(kind, ("Source", "Target"))]
    return grid(
        ["Check", *(map(legible, names) if spread else ["Row"]), what, *sides, "Side", "Detail", "Exception"], rows
    )


def _key_cells(finding: Finding, names: Sequence[str], longest: int) -> list[Cell]:
    absent = "all" if finding.kind in _OF_MEASURES else ""
    return [shown(finding.key[name], longest) if name in finding.key else absent for name in names]


def key_in_words(finding: Finding, longest: int = 200) -> str:
    known = {name: value for name, value in finding.key.items() if not isinstance(value, Withheld)}
    parts = [f"{legible(name)}={visible(value, longest)}" for name, value in known.items()]
    if withheld := len(finding.key) - len(known):
        parts.append(f"({counted(withheld, 'value')} withheld)")
    return ", ".join(parts)


def _pair(kind: FindingKind, pair: Difference, places: int, longest: int) -> Sequence[Cell]:
    if kind not in _OF_MEASURES:
        return contrast(pair, longest)
    return [number(value, places) if isinstance(value, str) else "none" for value in (pair.source, pair.target)]


def telling_patterns(table: TableResult) -> Sequence[Pattern]:
    """Those of the columns in which some cause was recognised."""
    diagnosed = {pattern.column for pattern in table.patterns if pattern.kind != "other"}
    return [pattern for pattern in table.patterns if pattern.column in diagnosed]


def pattern_in_words(pattern: Pattern) -> str:
    """Such as "3 rows differ by a constant amount (0.01)"."""
    verb, _, rest = pattern.description.partition(" ")
    if pattern.rows == 1:
        verb = {"are": "is", "have": "has", "found": "found"}.get(verb, f"{verb}s")
    amount = f" ({pattern.amount})" if isinstance(pattern.amount, str) else ""
    return legible(f"{counted(pattern.rows, 'row')} {verb} {rest}{amount}")
