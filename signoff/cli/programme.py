"""Commands for a whole programme."""

import typer

app = typer.Typer()
