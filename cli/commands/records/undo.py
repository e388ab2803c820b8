from typing import Any

import click

from xm.cli import options, output
from xm.cli.command import Command, Invocation


@click.command(cls=Command)
@click.argument("batch", required=False)
@options.deciding
def undo(cli: Invocation, **arguments: Any) -> None:
    """Withdraw a batch, by default your last one. Naming an undo's batch restores what it withdrew.

    xm undo
    """
    cli.decide("undo", output.batch, lambda _: "Undo this batch?", **arguments)
