from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation


def _question(trial: Json) -> str:
    counts = ", ".join(f"{count:,} {action}" for action, count in trial.get("counts", {}).items())
    return f"Undo this batch ({counts})?" if counts else "Undo this batch?"


@click.command(cls=Command)
@click.argument("batch", required=False)
@options.deciding
def undo(cli: Invocation, **arguments: Any) -> None:
    """Undo a write, by default your last one.

    BATCH is the id of a write, as 'xm node history' shows it. To redo a write, undo its undo.

    xm undo
    """
    cli.decide("undo", output.batch, _question, **arguments)
