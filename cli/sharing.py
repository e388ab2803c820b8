"""xm cap and xm audit"""

import os
from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.errors import XmError


@click.group("cap", cls=base.Group)
def cap() -> None:
    """Give others narrow, expiring access."""


_terms = base.together(
    click.option(
        "--permissions",
        multiple=True,
        callback=base.comma_separated,
        metavar="A,B",
        help="From: read, query, create, update, delete, write, history, propose, "
        "instruct, schema, reshare, peers, admin.",
    ),
    click.option("--name", help="A name to refer to it by."),
    click.option("--ttl", metavar="DURATION", help="Expire after this long, like 7d or 90m."),
    click.option(
        "-t",
        "--type",
        "types",
        multiple=True,
        callback=base.comma_separated,
        metavar="TYPE",
        help="Only records of these types.",
    ),
    click.option(
        "--fields", multiple=True, callback=base.comma_separated, metavar="A,B", help="Only these fields."
    ),
    click.option(
        "--hide",
        multiple=True,
        callback=base.comma_separated,
        metavar="FIELD",
        help="Not this field or link type, nor any field added later.",
    ),
    click.option("--record", "records", multiple=True, metavar="REF", help="Only these records."),
    click.option("--holder", metavar="NODE_ID", help="Work only from this node."),
    click.option("--rate", metavar="N/PERIOD", help="At most this many requests, like 60/min."),
    base.memory_types,
    click.option(
        "--model-budget",
        type=click.IntRange(0),
        metavar="TOKENS",
        help="Model tokens that it may spend (0).",
    ),
    click.option("--all-spaces", is_flag=True, help="Cover every space, not only the current one."),
)


def _limits(item: Json) -> list[tuple[str, object]]:
    fields = item["fields"] and "; ".join(
        f"{name}: {', '.join(names)}" for name, names in item["fields"].items()
    )
    limits = {
        "spaces": "all" if item["spaces"] is None else ", ".join(item["spaces"]),
        "types": item["types"] and ", ".join(item["types"]),
        "memory types": item["memory_types"] and ", ".join(item["memory_types"]),
        "fields": fields,
        "link types": None if item.get("link_types") is None else ", ".join(item["link_types"]) or "none",
        "records": item["records"] and ", ".join(item["records"]),
        "holder": item["holder"],
        "rate": item["rate"],
        "model budget": item["model_budget"] or None,
    }
    return [(name, value or "none") for name, value in limits.items() if value is not None]


def _capability(item: Json) -> str:
    rows: list[tuple[str, object]] = [
        (name, item[name]) for name in ("id", "name", "status", "issuer", "address") if item.get(name)
    ]
    rows.append(("expires", text.time(item["expires_at"]) or "never"))
    if item.get("last_used_at"):
        rows.append(("last used", text.time(item["last_used_at"])))
    if "permissions" in item:
        rows += [("permissions", ",".join(item["permissions"])), *_limits(item)]
    return text.table((), rows)


def _attenuate(options: Options, records: tuple[str, ...], **arguments: Any) -> None:
    def as_text(item: Json) -> str:
        # The link alone, as `cap export` prints it.
        return text.plain(item["link"]) if "link" in item else _capability(item)

    options.run("cap.attenuate", as_text, records=list(records) or None, **arguments)


@cap.command()
@_terms
def create(options: Options, **arguments: Any) -> None:
    """Make a capability for the current space.

    \b
    xm cap create --permissions read,query --name for-b --ttl 7d
    xm cap create --permissions read --type Person --hide salary
    """
    _attenuate(options, **arguments)


@cap.command()
@click.argument("parent", required=False)
@_terms
def attenuate(options: Options, **arguments: Any) -> None:
    """Make a narrower child of a capability, or of the link in --remote.

    \b
    xm cap attenuate root-cap --permissions read --ttl 7d
    xm --remote LINK cap attenuate --permissions read --ttl 1h
    """
    _attenuate(options, **arguments)


@cap.command()
@click.argument("ref", metavar="NAME")
@click.option(
    "--format",
    type=click.Choice(["sturdyref", "ocapn", "token"]),
    help="xm's link (the default), a standard OCapN locator, or a bearer token for HTTP.",
)
def export(options: Options, **arguments: Any) -> None:
    """Print a capability's link. Whoever has the link has the access.

    \b
    xm cap export for-b --format sturdyref
    xm cap export my-agent --format token
    """
    options.run("cap.export", lambda result: text.plain(result.get("token", result["link"])), **arguments)


@cap.command()
@click.argument("ref", metavar="NAME")
@click.argument("tokens", type=click.IntRange(0))
def budget(options: Options, **arguments: Any) -> None:
    """Set how many more of your model's tokens a capability may spend on ask and write.

    \b
    xm cap budget for-b 200000
    """
    options.run("cap.budget", _capability, **arguments)


@cap.command("list")
@base.paged
def list_(options: Options, **arguments: Any) -> None:
    """Show the tree of capabilities.

    \b
    xm cap list
    """

    def row(item: Json) -> list[object]:
        name = "  " * min(item["depth"], 16) + (item["name"] or "-")
        permissions = "all" if item["id"] == "root-cap" else ",".join(item["permissions"])
        limits = "  ".join(f"{name}={value}" for name, value in _limits(item))
        return [
            name,
            item["id"],
            item["status"],
            text.time(item["expires_at"]) or "never",
            permissions,
            limits,
        ]

    options.run(
        "cap.list",
        text.listing("capabilities", ["NAME", "ID", "STATUS", "EXPIRES", "PERMISSIONS", "COVERS"], row),
        **arguments,
    )


@cap.command()
@click.argument("ref", required=False, metavar="[NAME|LINK]")
def inspect(options: Options, ref: str | None) -> None:
    """Show a capability. For another node's link, this asks that node.

    \b
    xm cap inspect for-b
    """
    ref = ref and base.text_argument(ref).strip()
    if ref and "://" in ref:
        # A link goes to no node but its issuer.
        options.remote = None
        os.environ.pop("XM_REMOTE", None)
    result = options.client().call("cap.inspect", ref=ref)
    if "permissions" not in result:
        options.remote, options.space = ref, None
        try:
            result = options.client().call("cap.inspect") | result
        except XmError as error:
            options.notice(f"this is only what the link itself says: {error.message}")
    options.show(result, _capability)


@cap.command()
@click.argument("ref", metavar="NAME")
def revoke(options: Options, ref: str) -> None:
    """End a capability and all that were made from it, at once.

    \b
    xm cap revoke for-b
    """
    options.run("cap.revoke", lambda item: f"Revoked {text.plain(item['name'] or item['id'])}", ref=ref)


@click.command("audit", cls=base.Command)
@click.option("--capability", metavar="NAME", help="Only this capability and those below it.")
@click.option("--outcome", metavar="CODE", help="Only this outcome, like ok or denied.")
@base.paged
def audit(options: Options, **arguments: Any) -> None:
    """Show which capability and node did what, newest first.

    \b
    xm audit --outcome denied
    """

    def row(entry: Json) -> list[object]:
        outcome = entry["outcome"] if entry["count"] == 1 else f"{entry['outcome']} x{entry['count']}"
        who = entry["capability_name"] or entry["capability"]
        return [
            text.time(entry["at"]),
            entry["node"][:10],
            who,
            entry["operation"],
            entry["space"],
            outcome,
            entry["detail"],
        ]

    header = ["TIME", "NODE", "CAPABILITY", "OPERATION", "SPACE", "OUTCOME", "DETAIL"]
    options.run("audit", text.listing("entries", header, row), **arguments)
