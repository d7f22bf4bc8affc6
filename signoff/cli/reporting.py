"""Commands that present results."""

import typer

app = typer.Typer()
