from typing import Any

import click

from xm.cli import options
from xm.cli.command import Command, Invocation
from xm.cli.commands.language.job import describe_job, in_background


@click.command(cls=Command)
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@in_background
@options.mode
@options.memory_type
@options.expires
@click.option("--at", metavar="TIME", help="When the text was written (now). Relative dates count from it.")
@options.idempotency_key
@options.dry_run
def write(cli: Invocation, words: tuple[str, ...], **arguments: Any) -> None:
    """Store a text, and have a language model turn it into records.

    xm write "Ada moved to Bergen yesterday and now leads the platform team."
    """
    cli.run("write", describe_job, text=options.text_of(*words), **arguments)
