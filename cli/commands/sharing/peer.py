import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain


@click.group(cls=Group)
def peer() -> None:
    """Name the nodes that share with you, and mirror their records.

    A peer is another node whose share link you keep under a name. A mirror is a local copy of what it shares.
    """


def _mirror(item: Json) -> str:
    since = (
        f" since {output.time(item['synced_at'])}" if item["synced_at"] and item["state"] != "current" else ""
    )
    return f"{item['space']} ({item['state']}{since})"


def _row(item: Json) -> list[str]:
    permissions = ",".join(item["permissions"] or "?")
    expires, mirrors = output.time(item["expires_at"]) or "never", ", ".join(map(_mirror, item["mirrors"]))
    way = {"relay": "relay ", "incoming": "it dialled; "}.get(item.get("way", ""), "") + item["address"]
    return [item["name"], way, item["status"], permissions, expires, mirrors, item["problem"]]


_HEADER = ["NAME", "ADDRESS", "STATUS", "PERMISSIONS", "EXPIRES", "MIRRORS", ""]


def _one(item: Json) -> str:
    return output.table(_HEADER, [_row(item)]) + _failed_hints([item])


def _failed_hints(items: list[Json]) -> str:
    rows = [
        [f"  {item['name']}", each["hint"], each["problem"]]
        for item in items
        for each in item.get("hints", ())
        if each["problem"] and len(item["hints"]) > 1
    ]
    return f"\nOther hints:\n{output.table((), rows)}" if rows else ""


@peer.command()
@click.argument("name")
@click.argument("link", metavar="LINK|@FILE|-")
def add(cli: Invocation, name: str, link: str) -> None:
    """Keep a share link as NAME, for --remote and --peers.

    A new share link to the same node replaces the old one.

    xm peer add bob @bob.link
    """
    cli.run("peer.add", _one, name=name, link=options.link_in(link))


@peer.command("list", calls="peer.list")
@options.paged
def list_(page: Json) -> str:
    """List the peers, and check whether and how each is reached.

    xm peer list
    """
    return output.listing(page, "peers", _HEADER, map(_row, page["items"])) + _failed_hints(page["items"])


@peer.command(calls="peer.move")
@click.argument("name")
@click.argument("address", metavar="HOST[:PORT]|URL")
def move(result: Json) -> str:
    """Give a peer a new address, or the URL of its relay. Its share links stay valid.

    xm peer move bob bob.example:8555
    """
    return _one(result)


@peer.command(calls="peer.remove")
@click.argument("name")
def remove(result: Json) -> str:
    """Forget a peer's share link, and drop its mirrors.

    xm peer remove bob
    """
    return f"Removed peer {plain(result['name'])}"


@peer.command(calls="peer.follow")
@click.argument("name")
@click.option("--into", metavar="SPACE", help="The new space for the copy (NAME).")
@click.option("--from", "source", metavar="SPACE", help="The peer's space, if the share link covers several.")
@click.option("--keep", is_flag=True, help="Keep the copy when the share link expires or is revoked.")
@click.option("--write", is_flag=True, help="Take writes, also offline, and send them to the peer.")
def follow(item: Json) -> str:
    """Keep a mirror, a local copy of what a peer shares. 'xm space drop' ends that.

    xm peer follow bob --into bob
    xm peer follow team --write
    """
    return plain(f"Following {item['peer']} into space {item['space']}; 'xm peer sync' waits for it")


@peer.command(calls="peer.sync")
@click.argument("name", required=False)
def sync(page: Json) -> str:
    """Wait until the mirrors of one peer, or of all, are up to date. They send their own writes too.

    xm peer sync bob
    """
    rows = ([m["space"], m["peer"], m["state"], m.get("records")] for m in page["items"])
    return output.listing(page, "mirrors", ["SPACE", "PEER", "STATE", "RECORDS"], rows)
