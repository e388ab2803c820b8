import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.output import plain


@click.group(cls=Group)
def space() -> None:
    """Create, list and drop spaces, which are separate memories. Each has its own records and schema."""


def _mirror_note(mirror: Json, folder: str | None) -> str:
    what = "synced" if mirror.get("own") else f"mirror of {mirror['peer']}"
    counts = (
        f"{mirror[key]:,} {key.replace('_', ' ')}" for key in ("waiting", "set_aside") if mirror.get(key)
    )
    return ", ".join(filter(None, [folder, what, mirror["state"], *counts]))


@space.command("list", calls="space.list")
@options.paged
def list_(page: Json) -> str:
    """List the spaces, with the folder of each project.

    xm space list
    """

    def row(item: Json) -> list[object]:
        mirror = item.get("mirror")
        note = mirror and _mirror_note(mirror, item.get("folder"))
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


@space.command(calls="project.use", in_project=True)
@click.argument("name")
def use(result: Json) -> str:
    """Store this project's new memories in another space.

    That may be a team's space. The project still recalls its earlier memories.

    xm space use team
    """
    return f"This project now remembers into space {plain(result['space'])}"


@space.command()
@click.argument("name")
@options.yes
def drop(cli: Invocation, name: str, yes: bool) -> None:
    """Erase a space with its history, on all your devices. Share links to it stop working for good.

    xm space drop work --yes
    """
    confirm(f"Erase space '{name}' with all its records, history and captured conversation?", yes=yes)
    cli.run("space.drop", lambda result: f"Dropped space {plain(result['name'])}", name=name)
