import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput


@click.group(cls=Group)
def relay() -> None:
    """Reach a node that has no public address, through one that has."""


def _grant(item: Json) -> list[object]:
    state = item["status"] if item["status"] != "active" else "registered" if item["registered"] else "away"
    state = "unused" if state == "away" and not item["node"] else state
    return [
        item["name"] or item["id"],
        state,
        item["connections"],
        f"{item['bytes'] / 1e6:,.1f}",
        item["node"],
    ]


def _status(result: Json) -> str:
    text = []
    if serving := result["serving"]:
        text.append(plain(f"Serving as a relay at {serving['url']}, listening on {serving['listen']}"))
        if serving["grants"]:
            header = ["GRANT", "STATE", "CONNECTIONS", "MB TODAY", "NODE"]
            text.append(output.table(header, map(_grant, serving["grants"])))
    for each in result["using"]:
        text.append(plain(f"Using the relay {each['url']}: {each['problem'] or each['state']}"))
    return "\n".join(text) or "This node is no relay, and uses none."


@relay.command(calls="relay.serve")
@click.option("--listen", metavar="HOST:PORT", help="Where to accept nodes and those who dial them.")
@click.option("--url", metavar="URL", help="The public URL, such as wss://relay.example.org behind a proxy.")
@click.option("--connections", type=int, metavar="N", help="At most this many for each grant (64).")
@click.option(
    "--daily-megabytes", type=int, metavar="N", help="At most this much a day for each grant (10,000)."
)
@click.option("--idle", metavar="DURATION", help="End a connection that is silent for this long (10m).")
def serve(result: Json) -> str:
    """Serve as a relay, now and after restarts. It cannot read what it carries.

    xm relay serve --listen 0.0.0.0:8557
    xm relay serve --listen 127.0.0.1:8557 --url wss://relay.example.org
    """
    return _status(result)


@relay.command(calls="relay.stop")
def stop(result: Json) -> str:
    """Stop serving as a relay. The grants stay.

    xm relay stop
    """
    return _status(result)


@relay.command(calls="relay.grant")
@click.argument("name")
@click.option("--ttl", metavar="DURATION", help="Expire after this long, like 90d.")
def grant(result: Json) -> str:
    """Print a grant, a share link that lets one node use this relay. The first node to use it keeps it.

    xm relay grant ada-laptop --ttl 90d
    """
    return plain(result["link"])


@relay.command()
@click.argument("ref", metavar="NAME")
def revoke(cli: Invocation, ref: str) -> None:
    """End a grant, and the connections that it carries.

    xm relay revoke ada-laptop
    """
    # Grants and links share their names, and a revocation cannot be undone.
    found = cli.client().call("cap.inspect", ref=ref)
    if "relay" not in found["permissions"]:
        raise InvalidInput(
            "that is not a grant; see 'xm relay status', or end a share link with 'xm cap revoke'"
        )
    cli.run("cap.revoke", lambda result: f"Revoked {plain(result['name'] or result['id'])}", ref=ref)


@relay.command()
@click.argument("link", metavar="LINK|@FILE|-")
def use(cli: Invocation, link: str) -> None:
    """Become reachable through the relay that gave this grant.

    This node's share links then lead through it.

    xm relay use @relay.link
    """
    cli.run("relay.use", _status, link=options.link_in(link))


@relay.command(calls="relay.leave")
@click.argument("url", required=False)
def leave(result: Json) -> str:
    """Stop using one relay, or all.

    xm relay leave
    """
    return _status(result)


@relay.command(calls="relay.status")
def status(result: Json) -> str:
    """Show the grants of this relay, and the relays that this node uses.

    xm relay status
    """
    return _status(result)
