from typing import Any

import click

from xm.api import Json
from xm.cli.command import Command, Invocation
from xm.errors import InvalidInput
from xm.transfer import export_file


@click.command(cls=Command)
@click.argument("file", default="-")
@click.option(
    "--format",
    metavar="F",
    help="jsonl, csv, tsv, turtle, ntriples, nquads, trig or jsonld (by FILE's extension, else jsonl).",
)
@click.option("--type", "-t", metavar="TYPE", help="Only the records of this type.")
def export(cli: Invocation, file: str, **arguments: Any) -> None:
    """Write all that you may see of a space to FILE, or to standard output.

    xm export memory.jsonl
    xm export --format turtle
    """
    if file == "-" and cli.json:
        raise InvalidInput("--json prints a summary, so the export needs a FILE")

    def summary(result: Json) -> str:
        texts = f", {result['texts']:,} texts" if result["texts"] else ""
        return f"Exported {result['records']:,} records{texts} and {result['links']:,} links"

    result = export_file(cli.client().call, file, **arguments)
    cli.show(result, (lambda _: "") if file == "-" else summary)
