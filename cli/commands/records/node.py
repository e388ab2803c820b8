from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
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

    A REF is a record's id, IRI, key, name or title. PEER:REF names a record on a peer.
    """


@node.command()
@click.option("-t", "--type", required=True, help="The record's type.")
@_properties
@_expected
@options.memory_type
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
@options.writing
def update(cli: Invocation, values: tuple[str, ...], unset: tuple[str, ...], **arguments: Any) -> None:
    """Change some properties of a record and keep the others.

    xm node update billing-api -p owner=payments --unset port
    """
    properties = options.unique([*options.pairs(values, "-p"), *((name, None) for name in unset)])
    cli.run("node.update", output.record, properties=properties, **arguments)


@node.command(calls="node.delete")
@click.argument("ref")
@_among
@_expected
@options.writing
def delete(result: Json) -> str:
    """Delete a record and its links. They stay in history.

    xm node delete billing-api
    """
    if "deleted" not in result:
        return output.receipt(result)
    return f"{'Deleted' if result['deleted'] else 'Kept'} {plain(result['id'])}"


@node.command(calls="node.archive")
@click.argument("ref")
@click.option("--into", metavar="REF", help="The record that it repeats.")
@click.option("--restore", is_flag=True, help="Bring it back.")
def archive(result: Json) -> str:
    """Keep a record out of search and packs. 'xm search --archived' still finds it.

    xm node archive ID
    """
    return output.record(result)


def _event(event: Json) -> list[str]:
    what = output.link(event["link"]) if "link" in event else "; ".join(output.diff(event["diff"]))
    action = f"{event['action']} (undone)" if event["undone"] else event["action"]
    return [output.time(event["at"]), event["batch"], action, what]


@node.command(calls="node.history")
@click.argument("ref")
@_among
@options.paged
def history(page: Json) -> str:
    """Show what happened to a record and its links, oldest first.

    xm node history billing-api
    """
    header = ["TRUE FROM", "BATCH", "ACTION", "CHANGE"]
    return output.listing(page, "history", header, map(_event, page["items"]))


@node.command()
@click.argument("ref")
@_among
@options.yes
def purge(cli: Invocation, yes: bool, **arguments: Any) -> None:
    """Erase a record from the state, history, journal and indexes.

    xm node purge door-code --yes
    """
    confirm("Erase this record with its history and links?", yes=yes)
    cli.run("node.purge", lambda result: f"Purged {plain(result['id'])}", **arguments)
