from typing import Any

import click

from xm.api import Json
from xm.cli.command import Command, Invocation
from xm.errors import InvalidInput


@click.command(cls=Command)
@click.argument("file", default="-")
@click.option(
    "--format",
    metavar="F",
    help="markdown, jsonl, csv, tsv, turtle, ntriples, nquads, trig or jsonld (by extension, else jsonl).",
)
@click.option("--type", "-t", metavar="TYPE", help="Only the records of this type.")
@click.option("--yes", "-y", is_flag=True, help="Replace a Markdown export of other records.")
def export(cli: Invocation, file: str, **arguments: Any) -> None:
    """Export a space to a file, or to a folder of Markdown.

    The export holds all that you may see. With no FILE, it goes to standard output.

    xm export memory.jsonl
    xm export ~/xm-vault --format markdown
    xm export --format turtle
    """
    if file == "-" and cli.json:
        raise InvalidInput("--json prints a summary, so the export needs a FILE")

    def summary(result: Json) -> str:
        texts = f", {result['texts']:,} texts" if result["texts"] else ""
        files = (
            f"; {result['written']:,} files written, {result['removed']:,} removed"
            if "written" in result
            else ""
        )
        return f"Exported {result['records']:,} records{texts} and {result['links']:,} links{files}"

    result = cli.client().export_file(file, **arguments)
    cli.show(result, (lambda _: "") if file == "-" else summary)
