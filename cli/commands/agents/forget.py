import sys

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.errors import InvalidInput, NotFound


def _chosen(cli: Invocation, found: Json, verb: str) -> list[Json]:
    """Ask which of the matches are meant."""
    items: list[Json] = found["items"]
    lines = output.lines(found["text"]).split("\n")
    if not sys.stdin.isatty():
        if not cli.json:
            click.echo("\n".join(lines), err=True)
        raise InvalidInput(
            f"this matches {len(items):,} of your memories; name one by its id, or add --yes to {verb} each"
        )
    if len(items) == 1:
        click.confirm(f"{lines[0]}\n{verb.capitalize()} this?", abort=True, err=True)
        return items
    click.echo("\n".join(f"{number:>3} {line[2:]}" for number, line in enumerate(lines, start=1)), err=True)
    answer = click.prompt(f"{verb.capitalize()} them? y for all, or their numbers", default="n", err=True)
    if answer.strip().lower() in ("y", "yes"):
        return items
    numbered = {str(number): item for number, item in enumerate(items, start=1)}
    if not (numbers := answer.replace(",", " ").split()) or not numbered.keys() >= set(numbers):
        raise click.Abort
    return [numbered[each] for each in dict.fromkeys(numbers)]


def _outcome(result: Json) -> str:
    verb = "Erased for good" if result["erased"] else "Forgot"
    return f"{'Would forget' if result.get('dry_run') else verb}:\n{output.lines(result['text'])}"


@click.command(cls=Command, in_project=True)
@click.argument("words", nargs=-1, required=True, metavar="REF|TEXT")
@click.option(
    "--erase", "--purge", is_flag=True, help="Erase it from history too, even if already forgotten."
)
@options.dry_run
@options.yes
def forget(cli: Invocation, words: tuple[str, ...], erase: bool, dry_run: bool, yes: bool) -> None:
    """Forget a memory by its id, or those that hold some words. It shows them and asks first.

    xm forget 4f9c01ab
    xm forget "old staging password" --erase
    """
    client = cli.client()
    found = client.call("recall.match", text=options.text_of(*words), deleted=erase)
    if not found["items"]:
        raise NotFound("no memory here has that id or all of those words; 'xm recall' finds similar ones")
    if (more := found["total"] - len(found["items"])) > 0:
        cli.notice(f"{more:,} more match; run this again for those")
    if dry_run:
        cli.show(found | {"erased": erase, "dry_run": True}, _outcome)
        return
    items = found["items"] if yes else _chosen(cli, found, "erase" if erase else "forget")
    result = client.call("forget", refs=[item["id"] for item in items], erase=erase)
    if not erase:
        cli.notice("what is forgotten stays in history; --erase removes it for good")
    cli.show(result, _outcome)
