"""Commands with which owners agree, or stop agreeing: approve, withdraw, sign, retire."""

import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from signoff.cli import options
from signoff.cli.options import AsOption, CommitOption, ContractArgument, ReasonOption, UnaskedOption, YesOption
from signoff.cli.output import JsonOption
from signoff.errors import SignoffError

app = typer.Typer()


def _showing(as_json: bool) -> AbstractContextManager[object]:
    """Under --json, what is about to be signed is still shown, on standard error."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


@app.command()
def approve(
    contract: ContractArgument,
    as_: AsOption = None,
    yes: YesOption = False,
    commit: CommitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read a contract in plain words, and sign it.

    It shows what has changed since the last approval.
    It needs neither the data nor the ledger, so a fresh clone will do.

    \b
    Example:
      signoff approve sales --as finance-owner --commit
    """
    from signoff.cli.reviews import print_proposal
    from signoff.workflow import approve as workflow

    project = options.current_project()
    person = options.require_person(project, as_)
    contract = options.located(contract)
    proposal = workflow.propose(project, person, contract)
    with _showing(as_json):
        print_proposal(proposal)
    if not yes:
        options.confirm(f"Approve this as {person}?")
    written = workflow.approve(project, options.signer(project, person), contract, terms=proposal.terms.id)
    done = f"Approved {proposal.terms.contract_id} as {person}."
    if awaited := proposal.awaited_after(person):
        done += f"\nStill to approve: {', '.join(awaited)}."
    options.conclude(project, done, written, commit=commit, as_json=as_json)


@app.command()
def withdraw(
    contract: ContractArgument,
    reason: ReasonOption,
    as_: AsOption = None,
    _yes: UnaskedOption = False,
    commit: CommitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take your approval back. Any sign-off falls with it.

    \b
    Example:
      signoff withdraw sales --reason "The tolerance is too wide" --as finance-owner
    """
    from signoff.workflow import approve as workflow

    project = options.current_project()
    contract = options.contract_id(project, contract)
    written = workflow.withdraw(project, options.signer(project, as_), contract, reason)
    options.conclude(project, f"Withdrew the approval of {contract} as {as_}.", written, commit=commit, as_json=as_json)


@app.command()
def sign(
    subject: Annotated[str, typer.Argument(metavar="CONTRACT|PACK", help="A contract's id or path, or a pack.")],
    reject: Annotated[str | None, typer.Option(metavar="REASON", help="Refuse to sign off, and say why.")] = None,
    contract: Annotated[str | None, typer.Option(help="From a pack: this one alone. [default: all you own]")] = None,
    as_: AsOption = None,
    yes: YesOption = False,
    commit: CommitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Sign off the latest official run, or reject it.

    Given a pack, it verifies that and needs no ledger, so a fresh clone will do.

    \b
    Examples:
      signoff sign sales --as finance-owner --commit
      signoff sign sales-ready.pdf --as finance-owner
      signoff sign sales --reject "March is not in the source" --as finance-owner
    """
    from signoff.cli.reviews import print_review
    from signoff.workflow.sign import review_contract, review_pack

    project = options.current_project()
    person = options.require_person(project, as_)
    if subject.lower().endswith(".pdf"):
        reviews = review_pack(project, person, Path(subject), contract, reject)
    elif contract:
        raise SignoffError("--contract chooses from a pack", "Leave it out.")
    else:
        reviews = [review_contract(project, person, options.contract_id(project, subject), reject)]
    with _showing(as_json):
        for review in reviews:
            print_review(review)
    what = ", ".join(f"run {review.run.id} of {review.standing.id}" for review in reviews)
    if not yes:
        options.confirm(f"{'Reject' if reject else 'Sign off'} {what} as {person}?")
    signer = options.signer(project, person)
    written = [path for review in reviews for path in review.sign(signer)]
    done = f"{'Rejected' if reject else 'Signed off'} {what} as {person}."
    options.conclude(project, done, written, commit=commit, as_json=as_json)


@app.command()
def retire(
    contract: ContractArgument,
    reason: ReasonOption,
    as_: AsOption = None,
    yes: YesOption = False,
    commit: CommitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take a contract that you own out of scope. Packs go on listing it.

    A new approval brings it back, with its history.

    \b
    Example:
      signoff retire payroll --reason "Payroll stays on the old system" --as finance-owner
    """
    from signoff.workflow import retire as workflow

    project = options.current_project()
    contract = options.contract_id(project, contract)
    if not yes and sys.stdin.isatty():
        options.confirm(f"Take {contract} out of scope?")
    written = workflow.retire(project, options.signer(project, as_), contract, reason)
    options.conclude(project, f"Retired {contract} as {as_}.", written, commit=commit, as_json=as_json)
