import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group
from xm.cli.output import plain


@click.group(cls=Group)
def session() -> None:
    """Start, end and list sessions, which group an agent's writes."""


@session.command(calls="session.start")
@click.argument("id", required=False)
@click.option("--agent", help="The agent's name.")
@click.option("--purpose", help="What the session is for.")
def start(result: Json) -> str:
    """Start a session and print its id.

    export XM_SESSION=$(xm session start --agent claude-code --purpose "Fix the login")
    """
    return plain(result["id"])


@session.command(calls="session.end")
@click.argument("id", required=False)
def end(result: Json) -> str:
    """End a session, by default the current one.

    xm session end
    """
    return f"Ended {plain(result['id'])}"


@session.command("list", calls="session.list")
@options.paged
def list_(page: Json) -> str:
    """List sessions, newest first. 'xm query nodes --in-session ID' shows what one wrote.

    xm session list
    """

    def row(item: Json) -> list[object]:
        times = map(output.time, (item["started_at"], item["ended_at"]))
        return [item["id"], *times, item["records"], item["agent"], item["purpose"]]

    header = ["ID", "STARTED", "ENDED", "RECORDS", "AGENT", "PURPOSE"]
    return output.listing(page, "sessions", header, map(row, page["items"]))
