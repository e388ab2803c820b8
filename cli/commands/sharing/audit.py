import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command


@click.command(cls=Command, calls="audit")
@click.option("--capability", metavar="NAME", help="Only this capability and those made from it.")
@click.option("--outcome", metavar="CODE", help="Only this outcome, like ok or denied.")
@options.paged
def audit(page: Json) -> str:
    """Show who did what, by node and capability, newest first.

    xm audit --outcome denied
    """

    def row(entry: Json) -> list[object]:
        outcome = entry["outcome"] if entry["count"] == 1 else f"{entry['outcome']} x{entry['count']}"
        who = [entry["node"][:10], entry["capability_name"] or entry["capability"]]
        return [output.time(entry["at"]), *who, entry["operation"], entry["space"], outcome, entry["detail"]]

    header = ["TIME", "NODE", "CAPABILITY", "OPERATION", "SPACE", "OUTCOME", "DETAIL"]
    return output.listing(page, "entries", header, map(row, page["items"]))
