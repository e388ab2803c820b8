"""xm session, xm feedback and xm consolidate"""

from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.errors import InvalidInput

_VERBS = {
    "duplicate": "repeats",
    "contradicted": "is contradicted by",
    "decayed": "has decayed",
    "related": "is related to",
    "distilled": "was distilled",
}


@click.group("session", cls=base.Group)
def session() -> None:
    """Group what one run of an agent writes."""


@session.command()
@click.argument("id", required=False)
@click.option("--agent", help="Who runs.")
@click.option("--purpose", help="What for.")
def start(options: Options, **arguments: Any) -> None:
    """Start a session and print its id.

    \b
    export XM_SESSION=$(xm session start --agent claude-code --purpose "Fix the login")
    """
    options.run("session.start", lambda result: text.plain(result["id"]), **arguments)


@session.command()
@click.argument("id", required=False)
def end(options: Options, id: str | None) -> None:
    """End a session, by default the current one.

    \b
    xm session end
    """
    options.run("session.end", lambda result: f"Ended {text.plain(result['id'])}", id=id)


@session.command("list")
@base.paged
def list_(options: Options, **arguments: Any) -> None:
    """List sessions, newest first. 'xm query nodes --in-session ID' shows what one wrote.

    \b
    xm session list
    """

    def row(item: Json) -> list[object]:
        return [
            item["id"],
            text.time(item["started_at"]),
            text.time(item["ended_at"]),
            item["records"],
            item["agent"],
            item["purpose"],
        ]

    options.run(
        "session.list",
        text.listing("sessions", ["ID", "STARTED", "ENDED", "RECORDS", "AGENT", "PURPOSE"], row),
        **arguments,
    )


@click.command("feedback", cls=base.Command)
@click.argument("ref")
@click.option("--helped", is_flag=True, help="It was of use.")
@click.option("--misled", is_flag=True, help="It was wrong, or in the way.")
def feedback(options: Options, ref: str, helped: bool, misled: bool) -> None:
    """Move the trust in a memory, and so its rank.

    \b
    xm feedback ID --helped
    """
    if helped == misled:
        raise InvalidInput("give --helped or --misled")
    options.run(
        "feedback",
        lambda r: text.plain(f"{r['id']}: trust {r['trust']}" if "trust" in r else r["id"]),
        ref=ref,
        helped=helped,
    )


def _consolidated(result: Json) -> str:
    def named(record: Json | None) -> str:
        return f"'{record['label']}' [{record['id']}]" if record else ""

    lines = [
        f"{named(change)} {_VERBS[change['action']]} {named(change.get('by'))}"
        for change in result["changes"]
    ]
    for each in result["offers"]:
        lines.append(f"Both stay. If '{each['by']['label']}' says all of '{each['label']}':")
        lines.append(f"  xm node archive {each['id']} --into {each['by']['id']}")
    if result["offers"]:
        lines.append("Where one replaces the other, leave out --into.")
    nothing = "Nothing was changed" if result["offers"] else "Nothing to consolidate"
    counts = ", ".join(f"{result[name]:,} {name}" for name in _VERBS if result[name]) or nothing
    return "\n".join(
        map(
            text.plain,
            [*lines, f"{counts}; 'xm undo {result['id']}' reverses it." if result["id"] else f"{counts}."],
        )
    )


@click.command("consolidate", cls=base.Command)
@base.dry_run
def consolidate(options: Options, dry_run: bool) -> None:
    """Archive repeats and what has decayed; offer similar notes; distil episodes.

    \b
    xm consolidate --dry-run
    """
    options.run("consolidate", _consolidated, dry_run=dry_run)
