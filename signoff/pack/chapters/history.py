"""Every run, with the cause and resolution of those that failed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from signoff.evidence.dossier import Explained, Run
from signoff.evidence.statements import SignOff, Withdrawal
from signoff.pack.document import Block, Cell, Chapter, Code, Detail, Paragraph, Part, Row, Table
from signoff.pack.revisions import versions
from signoff.pack.subject import Subject, moment, verdict_badge
from signoff.wording.names import findings_counted
from signoff.wording.numbers import counted, listed

# Up to here each run has a line. A contract that runs daily for months has its like runs in a row folded.
_MOST_UNFOLDED = 30


def history(subjects: Sequence[Subject]) -> Chapter:
    ran = [subject for subject in subjects if subject.standing.history.runs]
    ran.sort(key=lambda subject: all(run.passed for run in subject.standing.history.runs))
    fold = sum(len(subject.standing.history.runs) for subject in ran) > _MOST_UNFOLDED
    blocks = [Block("" if subject.alone else subject.id, list(_parts(subject, fold))) for subject in ran]
    intro = "Every run on record, the latest first. A rehearsal is a run without prior approval; it decides nothing."
    return Chapter("Runs", intro, blocks, "the attached ledger")


def _parts(subject: Subject, fold: bool) -> Iterator[Part]:
    standing = subject.standing
    for filed in reversed(standing.history.statements):
        match statement := filed.statement:
            case Withdrawal():
                yield Paragraph(statement.reason, f"{statement.by} withdrew an approval on {moment(statement.at)}:")
            case SignOff(rejection=str(reason)):
                yield Paragraph(reason, f"{statement.by} rejected run {statement.run} on {moment(statement.at)}:")
    numbers = {terms.id: str(number) for number, (terms, _) in enumerate(versions(standing), 1)}

    def explanation(run: Run) -> Explained | None:
        found = standing.history.explanation_of(run)
        return found if found and (not run.passed or found.explanation.run == run.id) else None

    def likeness(run: Run) -> object:
        if not fold or run is standing.run:
            return run.id
        return run.verdict, run.start.unofficial, run.start.terms, run.by, explanation(run)

    rows = []
    for _, group in groupby(reversed(standing.history.runs), key=likeness):
        run, *earlier = group
        cells: list[Cell] = [
            Code(run.id),
            moment(run.started_at),
            run.by,
            "Official" if run.official else "Rehearsal",
            numbers.get(run.start.terms, "unapproved"),
            Code((run.start.commit or "")[:8]),
            verdict_badge(run.verdict),
        ]
        rows.append(Row(cells, list(_details(run, earlier, explanation(run)))))
    yield Table(["Run", "Started", "By", "Kind", "Version", "Commit", "Result"], rows)


def _details(run: Run, earlier: Sequence[Run], explained: Explained | None) -> Iterator[Detail]:
    if run.outcome and run.outcome.counts:
        yield Detail("Found", f"{listed(findings_counted(run.outcome.counts))}.")
    if not run.outcome:
        yield Detail("No result", "It was abandoned, or was still going when this pack was made.")
    if run.start.resumed:
        yield Detail("Resumed", "It went on from the work of an interrupted run.")
    if run.start.unofficial:
        yield Detail("Not official", " ".join(run.start.unofficial))
    if explained:
        yield Detail("Cause", explained.explanation.cause)
        yield Detail("Resolution", explained.explanation.resolution)
        yield Detail("Recorded by", f"{explained.by}, {moment(explained.at)}")
    elif run.failed and run.official:
        yield Detail("Cause", "None is on record.")
    if earlier:
        since = f"back to {earlier[-1].id} on {moment(earlier[-1].started_at)}"
        yield Detail("Before it", f"{counted(len(earlier), 'run')} with the same verdict, {since}.")
