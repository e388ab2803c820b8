import click

from xm.cli import options, output
from xm.cli.command import Command, Invocation


@click.command(cls=Command, in_project=True)
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--limit", type=click.IntRange(1, 100), metavar="N", help="How many (10).")
def recall(cli: Invocation, words: tuple[str, ...], limit: int | None) -> None:
    """Show the memories that are relevant to a text, or the newest.

    They come from this project's memory and your own.

    xm recall "when do we deploy?"
    """
    text = options.text_of(*words)
    cli.run("recall", lambda found: output.lines(found["text"]) or "Nothing found.", text=text, limit=limit)
