"""xm peer and xm watch"""

import sys
import time
from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.errors import LimitExceeded, Unreachable
from xm.files import read_text

_WAIT_SECONDS = 30
_RETRY_SECONDS = 1


@click.group("peer", cls=base.Group)
def peer() -> None:
    """Keep other nodes' links under names, and mirror what they share."""


def _mirror(item: Json) -> str:
    since = (
        f" since {text.time(item['synced_at'])}" if item["synced_at"] and item["state"] != "current" else ""
    )
    return f"{item['space']} ({item['state']}{since})"


def _row(item: Json) -> list[str]:
    permissions = ",".join(item["permissions"] or "?")
    expires, mirrors = text.time(item["expires_at"]) or "never", ", ".join(map(_mirror, item["mirrors"]))
    return [item["name"], item["address"], item["status"], permissions, expires, mirrors, item["problem"]]


_HEADER = ["NAME", "ADDRESS", "STATUS", "PERMISSIONS", "EXPIRES", "MIRRORS", ""]


def _one(item: Json) -> str:
    return text.table(_HEADER, [_row(item)])


@peer.command()
@click.argument("name")
@click.argument("link", metavar="LINK|@FILE|-")
def add(options: Options, name: str, link: str) -> None:
    """Keep a link as NAME, for --remote and --peers. A new link to the same node replaces the old one.

    \b
    xm peer add bob @bob.link
    """
    link = read_text(link[1:]) if link.startswith("@") else base.text_argument(link)
    options.run("peer.add", _one, name=name, link=link)


@peer.command("list")
@base.paged
def list_(options: Options, **arguments: Any) -> None:
    """List the peers, and try each one's link.

    \b
    xm peer list
    """
    options.run("peer.list", text.listing("peers", _HEADER, _row), **arguments)


@peer.command()
@click.argument("name")
@click.argument("address", metavar="HOST[:PORT]")
def move(options: Options, **arguments: Any) -> None:
    """Give a peer a new address. Its links stay good.

    \b
    xm peer move bob bob.example:8555
    """
    options.run("peer.move", _one, **arguments)


@peer.command()
@click.argument("name")
def remove(options: Options, name: str) -> None:
    """Forget a peer's link, and drop its mirrors.

    \b
    xm peer remove bob
    """
    options.run("peer.remove", lambda result: f"Removed peer {text.plain(result['name'])}", name=name)


@peer.command()
@click.argument("name")
@click.option("--into", metavar="SPACE", help="The new space for the copy (NAME).")
@click.option("--from", "source", metavar="SPACE", help="The peer's space, if the link covers several.")
@click.option("--keep", is_flag=True, help="Keep the copy when the link expires or is revoked.")
def follow(options: Options, **arguments: Any) -> None:
    """Keep a read-only copy of what the link may see. 'xm space drop' ends that.

    \b
    xm peer follow bob --into bob
    """

    def as_text(item: Json) -> str:
        return text.plain(f"Following {item['peer']} into space {item['space']}; 'xm peer sync' waits for it")

    options.run("peer.follow", as_text, **arguments)


@peer.command()
@click.argument("name", required=False)
def sync(options: Options, **arguments: Any) -> None:
    """Wait until the mirrors of one peer, or of all, are current.

    \b
    xm peer sync bob
    """
    rows = text.listing(
        "mirrors",
        ["SPACE", "PEER", "STATE", "RECORDS"],
        lambda m: [m["space"], m["peer"], m["state"], m.get("records")],
    )
    options.run("peer.sync", rows, **arguments)


@click.command("watch", cls=base.Command)
@click.option("--cursor", metavar="CURSOR", help="Go on after the line that carried this.")
@click.option("--new", is_flag=True, help="Leave out what is there already.")
@click.option("--once", is_flag=True, help="End when there is no more, in place of waiting.")
def watch(options: Options, cursor: str | None, new: bool, once: bool) -> None:
    """Print every record and link, and then each change, as JSON Lines.

    \b
    xm watch --once
    """
    client, is_cut = options.client(), False
    wait = 0
    while True:
        try:
            page = client.call("feed", cursor=cursor, wait=wait, latest=new and cursor is None)
        except LimitExceeded as error:
            if error.retry_after is None:
                raise
            time.sleep(min(error.retry_after + 0.01, _WAIT_SECONDS))
            continue
        except Unreachable as error:
            if not wait:
                raise
            if not is_cut:
                click.echo(f"Note: {text.plain(error.message)}; trying again", err=True)
            is_cut = True
            time.sleep(_RETRY_SECONDS)
            continue
        cursor, is_cut, wait = page["cursor"], False, 0 if once else _WAIT_SECONDS
        for last in page["items"][-1:]:
            last["cursor"] = cursor
        sys.stdout.buffer.writelines(
            text.as_json(item).encode(errors="replace") + b"\n" for item in page["items"]
        )
        sys.stdout.flush()
        if once and not page["more"]:
            return
