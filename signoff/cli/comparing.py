"""Commands that read contracts and data: check, diff, draft."""

import typer

app = typer.Typer()
