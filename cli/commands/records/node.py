from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.commands.records._choosing import by_filter, names_one, one_or_many
from xm.cli.output import plain

_properties = click.option(
    "-p",
    "--property",
    "values",
    multiple=True,
    metavar="KEY=VALUE",
    help="A value. It is text unless the schema gives it a type.",
)

_among = click.option("-t", "--type", help="Look for REF among records of this type.")

_expected = click.option(
    "--expected-version", type=int, metavar="N", help="Refuse unless the record is at this version."
)


@click.group(cls=Group)
def node() -> None:
    """Create, read, change and delete records.

    Despite its name, this command is about records. To run the node itself, see 'xm daemon'.

    A REF is a record's id, IRI, key, name or title. PEER:REF names a record on a peer.
    """


@node.command()
@click.option("-t", "--type", required=True, help="The record's type.")
@_properties
@_expected
@options.memory_type
@options.expires
@options.writing
def create(cli: Invocation, values: tuple[str, ...], **arguments: Any) -> None:
    """Create a record, or update the one that has its key.

    xm node create -t preference -p user=ada -p content="Prefers tabs"
    """
    cli.run("node.create", output.record, properties=options.unique(options.pairs(values, "-p")), **arguments)


def _with_references(result: Json) -> str:
    def reference(item: Json) -> str:
        found = output.record(item["record"]) if item["record"] else plain(item["error"]["message"])
        return f"{plain(item['type'])}: {found}"

    return "\n".join([output.record(result), *map(reference, result.get("references", ()))])


@node.command()
@click.argument("ref")
@_among
@click.option("--follow", is_flag=True, help="Also fetch the records on peers that it is linked with.")
@options.as_of
def get(cli: Invocation, follow: bool, **arguments: Any) -> None:
    """Show a record.

    xm node get billing-api
    """
    cli.run("node.get", _with_references, follow=follow or None, **arguments)


@node.command()
@click.argument("ref")
@_properties
@click.option("--unset", multiple=True, metavar="KEY", help="Clear a property.")
@_among
@_expected
@options.expires
@options.writing
def update(cli: Invocation, values: tuple[str, ...], unset: tuple[str, ...], **arguments: Any) -> None:
    """Change some properties of a record and keep the others.

    xm node update billing-api -p owner=payments --unset port
    """
    properties = options.unique([*options.pairs(values, "-p"), *((name, None) for name in unset)])
    cli.run("node.update", output.record, properties=properties, **arguments)


def _deleted(result: Json) -> str:
    if "deleted" not in result:
        return output.receipt(result)
    return f"{'Deleted' if result['deleted'] else 'Kept'} {plain(result['id'])}"


@node.command()
@one_or_many
@_expected
@options.writing
def delete(cli: Invocation, **arguments: Any) -> None:
    """Delete a record and its links, or all records that match. They stay in history.

    xm node delete billing-api
    xm node delete --filter metadata.app=gym --type message --dry-run
    """
    if not names_one(arguments, ("ref", "expected_version", "at", "source", "idempotency_key")):
        return by_filter(cli, "bulk.delete", "delete", "Deleted", **arguments)
    del arguments["yes"]
    return cli.run("node.delete", _deleted, **arguments)


@node.command()
@one_or_many
@click.option("--into", metavar="REF", help="The record that it repeats. See also 'xm node merge'.")
@click.option("--restore", is_flag=True, help="Bring it back.")
@options.dry_run
def archive(cli: Invocation, **arguments: Any) -> None:
    """Keep a record, or all that match, out of search and context. 'xm search --archived' still finds them.

    xm node archive ID
    xm node archive --filter status=done --yes
    """
    if not names_one(arguments, ("ref", "into"), ("type", "dry_run")):
        verbs = ("restore", "Restored") if arguments["restore"] else ("archive", "Archived")
        return by_filter(cli, "bulk.archive", *verbs, **arguments)
    del arguments["yes"]
    return cli.run("node.archive", output.record, **arguments)


def _merged(result: Json) -> str:
    gone, kept = result["merged"], result["record"]
    text = [plain(f"{gone['type']} {gone['label']} [{gone['id']}] goes into {kept['id']}")]
    text += [f"  moved {plain(name)}: {output.shown(value)}" for name, value in result["moved"].items()]
    text += [
        f"  clash in {plain(each['field'])}: "
        f"kept {output.shown(each['kept'])}, not {output.shown(each['dropped'])}"
        for each in result["clashes"]
    ]
    text += [f"  moved {output.count(result['links_moved'], 'link')}"] if result["links_moved"] else []
    text += [f"  dropped {output.link(each)}" for each in result["links_dropped"]]
    return "\n".join(text if result["status"] == "dry_run" else [*text, f"Batch {plain(result['id'])}"])


@node.command()
@click.argument("ref")
@click.option("--into", required=True, metavar="OTHER", help="The record that stays, and wins any clash.")
@click.option("-t", "--type", help="Look for both among records of this type.")
@options.deciding
def merge(cli: Invocation, **arguments: Any) -> None:
    """Move a duplicate's values and links to another record. Its name and id then refer to that one.

    xm node merge "A. Lovelace" --into Ada
    """
    cli.decide("node.merge", _merged, lambda _: "Merge them?", **arguments)


def _author(event: Json) -> str:
    node, capability = event["by"]["node"], event["by"]["capability"]
    if capability == "root-cap":
        return f"owner on {event['device']}" if "device" in event else "owner"
    where = node.partition(":")[0] if ":" in node else f"node {node[:10]}"
    return f"{event.get('capability_name') or capability} ({where})"


def _event(event: Json) -> list[str]:
    what = output.link(event["link"]) if "link" in event else "; ".join(output.diff(event["diff"]))
    is_merge = (event["action"], event["operation"]) == ("deleted", "node.merge")
    action = ("merged" if is_merge else event["action"]) + " (undone)" * event["undone"]
    return [output.time(event["at"]), event["batch"], _author(event), action, what]


@node.command(calls="node.history")
@click.argument("ref")
@_among
@options.paged
def history(page: Json) -> str:
    """Show what happened to a record and its links, oldest first.

    xm node history billing-api
    """
    header = ["TRUE FROM", "BATCH", "BY", "ACTION", "CHANGE"]
    return output.listing(page, "history", header, map(_event, page["items"]))


@node.command()
@one_or_many
@options.dry_run
def purge(cli: Invocation, **arguments: Any) -> None:
    """Erase a record, or all that match, for good. It leaves the state, history, journal and indexes.

    xm node purge door-code --yes
    xm node purge --in-session chat-7 --dry-run
    """
    if not names_one(arguments, ("ref",), ("dry_run",)):
        return by_filter(cli, "bulk.purge", "purge", "Purged", **arguments)
    confirm("Erase this record with its history and links?", yes=arguments.pop("yes"))
    return cli.run("node.purge", lambda result: f"Purged {plain(result['id'])}", **arguments)
