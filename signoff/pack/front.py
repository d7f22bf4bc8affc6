"""Page 1: the decision, its reasons, its scope and who stands behind it.

Only the decision itself may use the words "signed off" or "not ready" here, so that neither a hurried reader nor a
search can take a part for the whole.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten

from signoff.decision.pack_content import PackContent
from signoff.evidence.results import passes
from signoff.pack.cautions import cautions
from signoff.pack.chapters.measures import all_measures, totals
from signoff.pack.document import Badge, Block, Code, Row, Table, Tone
from signoff.pack.subject import DECISION_TONES, Subject, full_name, moment
from signoff.wording.contract import snapshot_in_words
from signoff.wording.grids import figures
from signoff.wording.names import DECISIONS
from signoff.wording.numbers import counted, listed, number

_MOST_REASONS = 4
_MOST_ROWS = 8
_MOST_MEASURES = 3
_LONGEST_LINE = 220


@dataclass(frozen=True)
class Front:
    title: str
    subtitle: str
    headline: str
    tone: Tone
    statement: str
    reasons: Sequence[str]
    figures: Sequence[tuple[str, str]]
    blocks: Sequence[Block]
    cautions: Sequence[str]
    overflows: bool
    """Whether some reason or note has room only in the chapter on contracts."""


def front(content: PackContent, subjects: Sequence[Subject]) -> Front:
    decision = content.decision.decision
    reasons = list(content.decision.reasons)
    if len(subjects) == 1:
        (subject,) = subjects
        reasons += subject.standing.reasons
        title, subtitle = subject.contract.title, f"Contract {subject.id} of the project {content.dossier.project}"
        blocks = [_scope(subject), *_totals(subjects), _people(content, subject)]
    else:
        reasons += [f"{each.id}: {each.standing.reasons[0]}" for each in subjects if each.standing.reasons]
        title, subtitle = content.dossier.project, _programme_scope(content, subjects)
        blocks = [_groups(subjects)] if subjects else []
    warnings = cautions(content, subjects)
    shown_reasons, shown_warnings = list(map(_brief, reasons[:_MOST_REASONS])), list(map(_brief, warnings))
    if len(reasons) > _MOST_REASONS:
        shown_reasons.append(f"And {len(reasons) - _MOST_REASONS:,} more; see chapter 1.")
    return Front(
        title,
        subtitle,
        DECISIONS[decision],
        DECISION_TONES[decision],
        _statement(content, subjects),
        shown_reasons,
        _figures(subjects) if any(subject.comparison for subject in subjects) else [],
        blocks,
        shown_warnings,
        overflows=(shown_reasons, shown_warnings) != (reasons, warnings),
    )


def _brief(text: str) -> str:
    return shorten(text, _LONGEST_LINE, placeholder="… (see chapter 1)") if len(text) > _LONGEST_LINE else text


def _statement(content: PackContent, subjects: Sequence[Subject]) -> str:
    one = len(subjects) == 1
    if content.decision.decision == "not_ready":
        blocked = sum(subject.standing.decision == "not_ready" for subject in subjects)
        return f"{blocked:,} of {len(subjects):,} contracts cannot be signed yet." if len(subjects) > 1 else ""
    passed = f"{'The migration' if one else 'Every contract'} passed under rules that were approved beforehand"
    if content.decision.decision == "signed_off":
        return f"{passed}, and every owner has signed."
    awaited = dict.fromkeys(person for subject in subjects for person in subject.standing.waiting_for)
    return f"{passed}. It awaits the signature of {listed((full_name(content.dossier, each) for each in awaited), 4)}."


def _figures(subjects: Sequence[Subject]) -> list[tuple[str, str]]:
    tables = [table for subject in subjects for table in subject.tables]
    declared = sum(len(subject.tables or subject.contract.tables) for subject in subjects)
    counts = {
        ("source row compared", "source rows compared"): sum(table.rows_compared for table in tables),
        ("open finding", "open findings"): sum(sum(table.counts.values()) for table in tables),
        ("accepted by exception",) * 2: sum(sum(table.excepted.values()) for table in tables),
        ("hidden by rules",) * 2: sum(sum(table.absorbed.values()) for table in tables),
    }
    passed = f"{sum(passes(table.verdict) for table in tables):,} of {declared:,}"
    return [(passed, "tables passed"), *((number(count), names[count != 1]) for names, count in counts.items())]


def _coverage(subjects: Sequence[Subject]) -> str:
    tables = [table for subject in subjects for table in subject.tables]
    if not tables:
        return "Nothing has been compared."
    if short := sum(table.coverage != "full" for table in tables):
        return f"Partial: in {short:,} of {counted(len(tables), 'table')}, not every row was compared."
    return "Full: every row in scope was compared."


def _scope(subject: Subject) -> Block:
    contract = subject.contract
    tables = listed((table.id for table in contract.tables), most=5)
    snapshot = contract.snapshot
    if subject.current and subject.current.until:
        snapshot = snapshot.model_copy(update={"until": subject.current.until})
    rows = [
        Row(["Compared", f"{contract.source} with {contract.target}: {tables}"]),
        Row(["Coverage", _coverage([subject])]),
        Row(["Snapshot", snapshot_in_words(snapshot)]),
    ]
    if subject.run and subject.run.start.commit:
        rows.append(Row(["Commit", Code(subject.run.start.commit)]))
    return Block("Scope", [Table([], rows)])


def _totals(subjects: Sequence[Subject]) -> Iterator[Block]:
    if found := all_measures(subjects):
        heading = f"Totals ({_MOST_MEASURES} of {len(found):,})" if len(found) > _MOST_MEASURES else "Totals"
        yield Block(heading, [totals(found[:_MOST_MEASURES])])


def _people(content: PackContent, subject: Subject) -> Block:
    standing = subject.standing
    run = standing.run

    def row(act: str, people: Sequence[tuple[str, str]], when: str, awaited: Sequence[str] = ()) -> Row:
        names = listed((full_name(content.dossier, person) + remark for person, remark in people), most=5)
        missing = f"awaiting {listed(awaited, most=5)}" if awaited else ""
        return Row([act, "; ".join(filter(None, [names, missing])) or "nobody yet", when])

    approvals = [filed.statement for filed in standing.approvals]
    signed = [filed.statement for filed in standing.sign_offs]
    unapproved = standing.agreement.missing(standing.terms)
    unsigned = [owner for owner in subject.contract.owners if owner not in (each.by for each in signed)]
    rows = [
        row(
            "Approved by",
            [(each.by, "") for each in approvals],
            max((moment(each.at) for each in approvals), default=""),
            unapproved,
        ),
        row("Run by", [(run.by, f", run {run.id}")] if run else [], moment(run.started_at) if run else ""),
        row(
            "Signed by",
            [(each.by, "" if run and each.run == run.id else f" on the earlier run {each.run}") for each in signed],
            max((moment(each.at) for each in signed), default=""),
            unsigned,
        ),
    ]
    return Block("People", [Table([], rows)])


def _programme_scope(content: PackContent, subjects: Sequence[Subject]) -> str:
    scope = content.scope
    parts = [scope.module and f"module {scope.module}", scope.wave and f"wave {scope.wave}"]
    within = f" of {listed(part for part in parts if part)}" if any(parts) else ""
    return f"{counted(len(subjects), 'contract')}{within}. Coverage: {_coverage(subjects).lower().replace(':', ',', 1)}"


def _groups(subjects: Sequence[Subject]) -> Block:
    """By module and wave or, where contracts name neither, by contract."""
    grouped = any(subject.contract.module or subject.contract.wave for subject in subjects)
    groups: dict[tuple[str, str], list[Subject]] = {}
    for subject in subjects:
        contract = subject.contract
        place = (contract.wave or "–", contract.module or "–") if grouped else ("", contract.title)
        groups.setdefault(place, []).append(subject)
    # Subjects come worst first, so the groups that stay are those that need attention.
    kept = list(groups)[: _MOST_ROWS - 1] if len(groups) > _MOST_ROWS else list(groups)
    rows = [_group_row(place, groups[place]) for place in sorted(kept, key=lambda place: (len(place[0]), place))]
    if rest := [subject for place, members in groups.items() if place not in kept for subject in members]:
        rows.append(_group_row(("", f"{len(groups) - len(kept):,} others"), rest))
    head = [
        "Module" if grouped else "Contract",
        "Wave" * grouped,
        "State",
        *figures("Contracts signed", "Tables passed", "Open findings"),
        "Waiting for",
    ]
    return Block("By module and wave" if grouped else "By contract", [Table(head, rows)])


def _group_row(place: tuple[str, str], members: Sequence[Subject]) -> Row:
    states = Counter(subject.standing.decision for subject in members)
    state = Badge("To be signed", "neutral") if states["ready"] else Badge("Signed", "good")
    (passed, _), _, (findings, _), *_ = _figures(members)
    awaited = dict.fromkeys(person for subject in members for person in subject.standing.waiting_for)
    cells = [f"{states['signed_off']:,} of {len(members):,}", passed, findings, listed(awaited, most=1)]
    return Row([place[1], place[0], Badge("Blocked", "bad") if states["not_ready"] else state, *cells])
