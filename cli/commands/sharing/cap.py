import os

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain
from xm.errors import XmError


@click.group(cls=Group)
def cap() -> None:
    """Give others narrow, expiring access with share links.

    A capability is a set of terms: what its holder may see and do, and for how long. A share link (LINK) is
    the signed URL that gives access on those terms. 'xm cap create' makes a capability, and 'xm cap export'
    prints its share link.
    """


_terms = options.together(
    options.listed(
        "--permissions",
        metavar="A,B",
        help="From: read, query, create, update, delete, write, history, propose, "
        "instruct, schema, reshare, peers, conversations, relay, admin.",
    ),
    click.option("--name", help="A name to refer to it by."),
    click.option("--ttl", metavar="DURATION", help="Expire after this long, like 7d or 90m."),
    options.listed("-t", "--type", "types", metavar="TYPE", help="Only records of these types."),
    options.listed("--fields", metavar="A,B", help="Only these fields."),
    options.listed("--hide", metavar="FIELD", help="Not this field or link type, nor any field added later."),
    options.repeated("--record", "records", metavar="REF", help="Only these records."),
    click.option("--holder", metavar="NODE_ID", help="Work only from this node."),
    click.option("--claim", is_flag=True, default=None, help="Work only from the first node that uses it."),
    click.option("--rate", metavar="N/PERIOD", help="At most this many requests, like 60/min."),
    options.memory_types,
    click.option(
        "--model-budget", type=click.IntRange(0), metavar="TOKENS", help="Model tokens that it may spend (0)."
    ),
    click.option("--all-spaces", is_flag=True, help="Cover every space, not only the current one."),
    options.repeated("--join", metavar="SPACE", help="Let its searches --join this shared space."),
)


def _holder(item: Json) -> str | None:
    if item.get("claimed_at"):
        return f"{item['holder']}, which claimed it at {output.time(item['claimed_at'])}"
    return "the first node that uses it" if item.get("claim") else item["holder"]


def _limits(item: Json) -> list[tuple[str, object]]:
    fields = item["fields"] and "; ".join(
        f"{name}: {', '.join(names)}" for name, names in item["fields"].items()
    )
    limits = {
        "spaces": "all" if item["spaces"] is None else ", ".join(item["spaces"]),
        "may join": ", ".join(item.get("join", ())) or None,
        "types": item["types"] and ", ".join(item["types"]),
        "memory types": item["memory_types"] and ", ".join(item["memory_types"]),
        "fields": fields,
        "link types": None if item.get("link_types") is None else ", ".join(item["link_types"]) or "none",
        "records": item["records"] and ", ".join(item["records"]),
        "holder": _holder(item),
        "rate": item["rate"],
        "model budget": item["model_budget"] or None,
    }
    return [(name, value or "none") for name, value in limits.items() if value is not None]


def _capability(item: Json) -> str:
    rows: list[tuple[str, object]] = [
        (name, item[name]) for name in ("id", "name", "status", "issuer", "address") if item.get(name)
    ]
    rows.append(("expires", output.time(item["expires_at"]) or "never"))
    if item.get("last_used_at"):
        rows.append(("last used", output.time(item["last_used_at"])))
    if "permissions" in item:
        rows += [("permissions", ",".join(item["permissions"])), *_limits(item)]
    return output.table((), rows)


def _made(item: Json) -> str:
    """A child of a link is printed as its own link, as `cap export` would print it."""
    return plain(item["link"]) if "link" in item else _capability(item)


@cap.command(calls="cap.attenuate")
@_terms
def create(result: Json) -> str:
    """Make a capability for the current space.

    xm cap create --permissions read,query --name for-b --ttl 7d
    xm cap create --permissions read --type Person --hide salary
    """
    return _made(result)


@cap.command(calls="cap.attenuate")
@click.argument("parent", required=False)
@_terms
def attenuate(result: Json) -> str:
    """Make a narrower capability from an existing one.

    That is PARENT, or the capability of the share link in --remote.

    xm cap attenuate root-cap --permissions read --ttl 7d
    xm --remote LINK cap attenuate --permissions read --ttl 1h
    """
    return _made(result)


@cap.command(calls="cap.export")
@click.argument("ref", metavar="NAME")
@click.option(
    "--format",
    type=click.Choice(["sturdyref", "ocapn", "token", "websocket"]),
    help="A share link (the default), a standard OCapN locator, a bearer token for HTTP, or one for Endo.",
)
def export(result: Json) -> str:
    """Print a capability's share link. Whoever has it has the access.

    xm cap export for-b --format sturdyref
    xm cap export my-agent --format token
    """
    return plain(result.get("token", result["link"]))


@cap.command(calls="cap.budget")
@click.argument("ref", metavar="NAME")
@click.argument("tokens", type=click.IntRange(0))
def budget(result: Json) -> str:
    """Set how many more model tokens a capability may spend. They are your model's, for ask and write.

    xm cap budget for-b 200000
    """
    return _capability(result)


@cap.command("list", calls="cap.list")
@options.paged
def list_(page: Json) -> str:
    """Show the tree of capabilities.

    xm cap list
    """

    def row(item: Json) -> list[object]:
        name = "  " * min(item["depth"], 16) + (item["name"] or "-")
        permissions = "all" if item["id"] == "root-cap" else ",".join(item["permissions"])
        limits = "  ".join(f"{name}={value}" for name, value in _limits(item))
        expires = output.time(item["expires_at"]) or "never"
        return [name, item["id"], item["status"], expires, permissions, limits]

    header = ["NAME", "ID", "STATUS", "EXPIRES", "PERMISSIONS", "COVERS"]
    return output.listing(page, "capabilities", header, map(row, page["items"]))


@cap.command()
@click.argument("ref", required=False, metavar="[NAME|LINK]")
def inspect(cli: Invocation, ref: str | None) -> None:
    """Show a capability's terms. For another node's share link, this asks that node.

    xm cap inspect for-b
    """
    ref = ref and options.text_of(ref).strip()
    if ref and "://" in ref:
        # A link is a secret, so it is sent only to the node that issued it.
        cli.remote = None
        os.environ.pop("XM_REMOTE", None)
    result = cli.client().call("cap.inspect", ref=ref)
    if "permissions" not in result:
        cli.remote, cli.space = ref, None
        try:
            result = cli.client().call("cap.inspect") | result
        except XmError as error:
            cli.notice(f"this is only what the share link itself says: {error.message}")
    cli.show(result, _capability)


@cap.command(calls="cap.revoke")
@click.argument("ref", metavar="NAME")
def revoke(item: Json) -> str:
    """End a capability and all that were made from it, at once.

    xm cap revoke for-b
    """
    return f"Revoked {plain(item['name'] or item['id'])}"
