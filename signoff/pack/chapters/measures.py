"""The totals that a business signs for."""

from collections.abc import Iterator, Sequence

from signoff.evidence.figures import MeasureResult
from signoff.evidence.findings import Withheld
from signoff.evidence.results import TableResult
from signoff.pack.chart import measure_chart
from signoff.pack.document import Badge, Block, Chapter, Chart, Paragraph, Part, Row, Table
from signoff.pack.subject import Subject, all_tables, severity, verdict_badge
from signoff.wording.grids import figures
from signoff.wording.measures import amounts, measure_grid, summary
from signoff.wording.numbers import counted, number

_MOST_PERIODS = 13

Located = tuple[Subject, TableResult, MeasureResult]


def all_measures(subjects: Sequence[Subject]) -> list[Located]:
    """The worst first."""
    found = [(subject, table, measure) for subject, table in all_tables(subjects) for measure in table.measures]
    return sorted(found, key=lambda each: severity(each[2].verdict))


def totals(found: Sequence[Located]) -> Table:
    rows = []
    for subject, table, measure in found:
        cells = amounts(measure.total) if measure.total else ["n/a"] * 4
        rows.append(Row([f"{measure.id} in {subject.place(table.id)}", *cells, verdict_badge(measure.verdict)]))
    return Table(["Measure", *figures("Source", "Target", "Variance", "Percent"), "Result"], rows)


def measures(subjects: Sequence[Subject]) -> Chapter:
    found = all_measures(subjects)
    blocks = [
        Block(
            f"{measure.id} in {subject.place(table.id)}",
            list(measure_parts(table, measure)),
            verdict_badge(measure.verdict),
        )
        for subject, table, measure in found
    ]
    intro = (
        "Totals, compared overall and group by group, since errors can cancel out in a sum."
        " A variance is the target less the source."
    )
    return Chapter("Measures", intro, [Block("", [totals(found)]), *blocks] if len(found) > 1 else blocks)


def measure_parts(table: TableResult, measure: MeasureResult) -> Iterator[Part]:
    yield Paragraph(" ".join(summary(measure)))
    spikes = [
        label
        for finding in table.findings
        if (finding.kind, finding.check) == ("spike", measure.id)
        for label in finding.key.values()
        if not isinstance(label, Withheld)
    ]
    if chart := measure_chart(measure, spikes):
        yield Chart(chart)
    grid, left_out = measure_grid(measure, _MOST_PERIODS)
    notes = [f"{counted(left_out, 'other group')} not printed, but counted in the total."] if left_out else []
    if chart and measure.grains[0].groups > len(measure.periods):
        notes.append(f"The chart and this table draw on the first {number(len(measure.periods))} groups.")
    if any(heading.text == "Explained" for heading in grid.head):
        notes.append("The explained part of a variance comes from rows under an exception.")
    if any(heading.text == "Corrected" for heading in grid.head):
        notes.append("The corrected figure comes from the third, corrected version of the table.")
    rows = [
        Row(
            [*cells[:-1], Badge("out", "bad") if cells[-1] == "OUT" else cells[-1]],
            style="total" if cells is grid.rows[-1] else "",
        )
        for cells in grid.rows
    ]
    yield Table(grid.head, rows, note=" ".join(notes))
