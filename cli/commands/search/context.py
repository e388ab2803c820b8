from typing import Any

import click

from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.commands.search._options import searching


@click.command(cls=Command, in_project=True)
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option(
    "--budget", type=click.IntRange(1), metavar="TOKENS", help="The most cl100k_base tokens to print (2000)."
)
@click.option(
    "--format", type=click.Choice(["toon", "markdown", "json"]), help="How to write the pack (toon)."
)
@click.option("--focus", metavar="REF", help="Start from this record and its links.")
@click.option("--compress", is_flag=True, help="Drop filler words, keeping names, numbers and negations.")
@click.option("--hook", is_flag=True, help="As an agent's start hook: brief, quick, and never failing.")
@options.project_and_role
@searching
def context(cli: Invocation, words: tuple[str, ...], hook: bool, **arguments: Any) -> None:
    """Pack the records that are relevant to a text, for a prompt. With no text, it packs the newest.

    xm context "the billing migration" --budget 1000
    """
    if hook:
        from xm.cli.hooks.context import print_context  # only here: it would slow the command down

        print_context(cli, {"text": " ".join(words), **arguments})
    cli.run("context", lambda pack: output.lines(pack["text"]), text=options.text_of(*words), **arguments)
