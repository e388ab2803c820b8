import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain


def _confirmation(result: Json) -> str:
    if result.get("status") == "proposed":
        return output.receipt(result)
    where = "your own memory" if result["source"] == "user" else f"the space '{result['space']}'"
    return plain(
        f"{'Remembered' if result['new'] else 'Already remembered'} as {result['short_id']} in {where}"
    )


@click.command(cls=Command, in_project=True)
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option("--user", is_flag=True, help="Into your own memory, which every project reads.")
@options.expires
def remember(cli: Invocation, words: tuple[str, ...], user: bool, expires: str | None) -> None:
    """Store a statement in this project's memory. Outside a project, it goes into your own.

    xm remember "Deploys happen on Tuesdays"
    xm remember --user "I prefer small commits"
    """
    cli.run(
        "remember",
        _confirmation,
        text=options.text_of(*words),
        scope="user" if user else None,
        expires=expires,
    )
