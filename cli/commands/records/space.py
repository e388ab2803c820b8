import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.output import plain


@click.group(cls=Group)
def space() -> None:
    """Manage spaces. Each is one memory, with its own records and schema."""


@space.command("list", calls="space.list")
@options.paged
def list_(page: Json) -> str:
    """List the spaces, with the folder of each project.

    xm space list
    """

    def row(item: Json) -> list[object]:
        mirror = item.get("mirror")
        note = mirror and f"mirror of {mirror['peer']}, {mirror['state']}"
        captured = item.get("conversations", {}).get("records")
        return [item["name"], item.get("records"), item.get("links"), captured, note or item.get("folder")]

    header = ["NAME", "RECORDS", "LINKS", "CAPTURED", ""]
    return output.listing(page, "spaces", header, map(row, page["items"]))


@space.command(calls="space.create")
@click.argument("name")
def create(result: Json) -> str:
    """Create an empty space. A first write does that too.

    xm space create work
    """
    return f"Created space {plain(result['name'])}"


@space.command()
@click.argument("name")
@options.yes
def drop(cli: Invocation, name: str, yes: bool) -> None:
    """Erase a space with its history. Links to it stop working for good.

    xm space drop work --yes
    """
    confirm(f"Erase space '{name}' with all its records, history and captured conversation?", yes=yes)
    cli.run("space.drop", lambda result: f"Dropped space {plain(result['name'])}", name=name)
