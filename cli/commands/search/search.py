import os
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.commands.search._options import searching

_SEARCH_ROWS = 10


def _hits(page: Json) -> str:
    from_peers, explained = "peers" in page, any("explain" in item for item in page["items"])

    def row(item: Json) -> list[str]:
        what = output.found(item)
        if change := item.get("transition"):
            what = f"{output.transition(change)}  ({what})"
        marks = "".join(f"({mark}) " for mark in ("superseded", "archived") if item.get(mark))
        node = [item["peer"] or "(here)"] if from_peers else []
        signals = " ".join(f"{name}={value:.2g}" for name, value in item.get("explain", {}).items() if value)
        return [*node, item["id"], output.day(item["at"]), item["type"], *[signals] * explained, marks + what]

    header = [*["NODE"] * from_peers, "ID", "DATE", "TYPE", *["SIGNALS"] * explained, "PROPERTIES"]
    return output.listing(page, "records", header, map(row, page["items"]))


@click.command(cls=Command)
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help=f"Items per page ({_SEARCH_ROWS}; with --json, 100)."
)
@options.cursor
@click.option("--explain", is_flag=True, help="Show what each ranking signal adds.")
@searching
def search(cli: Invocation, words: tuple[str, ...], limit: int | None, **arguments: Any) -> None:
    """Find records by words, meaning, names, dates and links. The best come first.

    xm search "when do we deploy?" --explain
    """
    limit = limit or (None if cli.json else _SEARCH_ROWS)
    page = cli.client().call("search", text=options.text_of(*words), limit=limit, **arguments)
    if not (page["items"] or cli.json or cli.space or os.environ.get("XM_SPACE")) and cli.is_owner:
        _point_to_the_project(cli)
    cli.show(page, _hits)


def _point_to_the_project(cli: Invocation) -> None:
    """`xm remember` writes to the project's space, where a plain search does not look."""
    from xm.checkouts import repository_at  # only here: most searches find something

    if repository := repository_at(os.getcwd()):
        spaces = cli.client().call("space.list", counts=False, limit=1_000)["items"]
        for name in (each["name"] for each in spaces if each.get("folder") == repository.root):
            cli.notice(f"this project's memory is in the space '{name}'; 'xm recall' searches that too")
