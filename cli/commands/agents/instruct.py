from typing import Any

import click

from xm.cli import options
from xm.cli.command import Command, Invocation
from xm.cli.commands.agents.instruction import place_rule, placing


@click.command(cls=Command)
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@placing
def instruct(cli: Invocation, words: tuple[str, ...], **arguments: Any) -> None:
    """Store a rule for agents to follow. It never expires, and comes first in every context pack.

    xm instruct "Never push to main" --layer org --lock
    """
    place_rule(cli, "instruct", {"text": options.text_of(*words), **arguments})
