"""Commands that record and check decisions."""

import typer

app = typer.Typer()
