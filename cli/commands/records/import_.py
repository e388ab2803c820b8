from typing import Any

import click

from xm.api import Json
from xm.cli import options
from xm.cli.command import Command, Invocation
from xm.transfer import import_file


def _imported(result: Json) -> str:
    outcomes = ("created", "updated", "unchanged", "skipped")
    counts = ", ".join(f"{result[name]:,} {name}" for name in outcomes if result.get(name))
    line = f"Imported {result['imported']:,} records" + (f": {counts}" if counts else "")
    if result.get("links"):
        line += f"; {result['links']:,} links" + (f": {result['linked']:,} new" if "linked" in result else "")
    return line


@click.command("import", cls=Command)
@click.argument("file")
@click.option(
    "--format",
    metavar="F",
    help="jsonl, csv, tsv, turtle, ntriples, nquads, trig, jsonld, mcp-memory or mem0 (recognised).",
)
@click.option("--type", "-t", metavar="TYPE", help="The type of rows, memories or subjects that name none.")
@options.memory_type
@options.writing
def import_(cli: Invocation, file: str, **arguments: Any) -> None:
    """Import JSON Lines, CSV, RDF or another memory system's file, all or nothing.

    echo '{"type": "note", "properties": {"content": "Hello"}}' | xm import -
    xm import people.csv --type Person
    xm import memory.jsonl
    """
    cli.show(import_file(cli.client().call, file, **arguments), _imported)
