import os

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.output import plain
from xm.errors import InvalidInput

_leave_out = click.option(
    "--leave-out", multiple=True, metavar="SPACE", help="Keep this space off the other devices. Repeatable."
)


@click.group(cls=Group)
def device() -> None:
    """Keep one memory on all your machines, even offline.

    The node that invites the others is their home node, and they sync with it.
    """


def _devices(page: Json) -> str:
    rows = (
        [each["name"], each["state"], output.time(each["seen_at"]), each["waiting"], each["set_aside"]]
        for each in page["items"]
    )
    table = output.listing(page, "devices", ["NAME", "STATE", "LAST SEEN", "WAITING", "SET ASIDE"], rows)
    return table + (f"\nLeft out: {plain(', '.join(page['left_out']))}" if page["left_out"] else "")


@device.command(calls="device.invite")
@click.argument("name")
@_leave_out
def invite(result: Json) -> str:
    """Print a share link with which one other machine can join.

    The invitation lasts 15 minutes. This node becomes that machine's home node.

    xm device invite laptop
    """
    return str(result["link"])


def _meetings(result: Json) -> str:
    def row(each: Json) -> list[object]:
        renamed = f" with {each['into']}" if each["into"] not in (None, each["space"]) else ""
        return [each["space"], each["action"] + renamed, each["here"], each["there"]]

    return output.table(["SPACE", "ACTION", "RECORDS HERE", "AT HOME"], map(row, result["spaces"]))


@device.command()
@click.argument("link", metavar="LINK|@FILE|-")
@_leave_out
@click.option("--dry-run", is_flag=True, help="Show what would be merged, and change nothing.")
@options.yes
def join(cli: Invocation, link: str, leave_out: list[str], dry_run: bool, yes: bool) -> None:
    """Join the node that made an invitation. What this one holds is merged in, after a preview.

    xm device join @invitation.link
    """
    if os.path.isfile(link):
        raise InvalidInput(f"that is a file; write @{link} for the share link in it")
    client, arguments = cli.client(), {"link": options.link_in(link), "leave_out": list(leave_out)}
    if dry_run or not yes:
        preview = client.call("device.join", dry_run=True, **arguments)
        if dry_run or not cli.json:
            cli.show(preview | {"dry_run": dry_run}, _meetings)
        if dry_run:
            return
        confirm("Join, and merge these spaces?", yes=False)
    result = client.call("device.join", **arguments)
    joined = f"Joined as {plain(result['name'])}"
    cli.show(result, lambda _: f"{_meetings(result)}\n{joined}" if yes else joined)


@device.command(calls="device.sync")
def sync(page: Json) -> str:
    """Wait until this node and your other devices are in sync. The daemons do this by themselves too.

    xm device sync
    """
    return _devices(page)


@device.command("list", calls="device.list")
def list_(page: Json) -> str:
    """List the devices, with their last contact and waiting writes.

    xm device list
    """
    return _devices(page)


@device.command()
@click.argument("name")
@options.yes
def remove(cli: Invocation, name: str, yes: bool) -> None:
    """Cut a device off, or have this one leave. It keeps its copy, as ordinary spaces.

    xm device remove laptop --yes
    """
    confirm(f"Cut device '{name}' off? It keeps what it has.", yes=yes)
    cli.run("device.remove", lambda result: f"Removed device {plain(result['name'])}", name=name)


@device.command()
@options.yes
def promote(cli: Invocation, yes: bool) -> None:
    """Make this device the home node, if the old one is lost.

    xm device promote --yes
    """
    confirm("Leave the home node, and make this device's copy the home?", yes=yes)
    cli.run(
        "device.promote",
        lambda result: f"This node is now the home of {output.count(result['spaces'], 'space')}",
    )


@device.command("leave-out", calls="device.leave_out")
@click.argument("name", metavar="SPACE")
@click.option("--undo", is_flag=True, help="Sync it again. What each side has gained is merged.")
def leave_out(page: Json) -> str:
    """Keep a space on this node alone.

    xm device leave-out diary
    """
    return _devices(page)


@device.command(calls="device.move")
@click.argument("address", metavar="HOST[:PORT]|URL")
def move(page: Json) -> str:
    """Give the home node a new address, or the URL of its relay.

    xm device move desktop.example:8555
    """
    return _devices(page)
