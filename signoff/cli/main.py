"""The `signoff` command."""

import gc
import logging
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from signoff.cli.termination import removing_work_on_termination
from signoff.core.errors import SignoffError, from_system
from signoff.core.version import __version__
from signoff.terminal.output import complain

# Each module has an `app`. Help lists their commands in this order.
_MODULES = (
    "contracts", "probe", "diff", "init", "key", "invite", "decisions", "run", "failures", "attach", "reports",
    "verify", "reperform", "ledger", "demo", "show", "sample", "sharing",
)  # fmt: skip

# Rich is left out of help pages, since importing it would double the time that they take.
app = typer.Typer(
    help="Prove that a data migration is right, and record who agreed.\n\nNew here? Try: signoff demo",
    epilog="Exit status: 0 the answer is yes, 1 the answer is no, 2 there is no answer.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in _MODULES:
    app.add_typer(import_module(f"signoff.cli.{module}").app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"signoff {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # JSON and row values must come out whole, whatever the locale.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Loading modules makes many objects and no garbage, and NumPy's threads for matrices would only spin.
    gc.set_threshold(100_000, 50)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Libraries log tracebacks and URLs with passwords; their faults reach the user as our own errors.
    logging.getLogger().addHandler(logging.NullHandler())
    if not os.environ.get("SIGNOFF_DEBUG"):
        warnings.simplefilter("ignore")
    try:
        with removing_work_on_termination():
            app(prog_name="signoff")
    except SignoffError as error:
        complain(error)
        sys.exit(2)
    except Exception as error:
        # Python's own exit status for a crash is 1, which here would be an answer.
        if os.environ.get("SIGNOFF_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        elif isinstance(error, OSError):
            complain(from_system(error))
        else:
            cause = f"signoff met a fault of its own ({type(error).__name__})"
            complain(SignoffError(cause, "Set SIGNOFF_DEBUG=1 to see where, and report it."))
        sys.exit(2)
    finally:
        # Python would otherwise walk all objects once more, only to end.
        gc.freeze()
