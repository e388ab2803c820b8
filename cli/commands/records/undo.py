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
    """Withdraw a batch, by default your last one. Naming an undo's batch restores what it withdrew.

    xm undo
    """
    cli.decide("undo", output.batch, _question, **arguments)
