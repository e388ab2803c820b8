"""xm backup and xm restore"""

import os
import sys
from pathlib import Path
from typing import IO

import click

from xm import backups
from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.errors import Denied, InvalidInput
from xm.home import home_path

_OWNER = (None, "root-cap")


@click.command("backup", cls=base.Command)
@click.argument("file")
def backup(options: Options, file: str) -> None:
    """Save the whole home, with its keys, to one file. Writes go on meanwhile.

    \b
    xm backup memory.xmb
    xm backup - | gpg --symmetric --output memory.xmb.gpg
    """
    if file == "-" and options.json:
        raise InvalidInput("standard output cannot hold both the backup and JSON; name a file")
    if file == "-" and sys.stdout.isatty():
        raise InvalidInput("a backup is binary and holds keys; name a file, or redirect the output")
    result = backups.backup(options.client().call, file)
    spaces, size = _count(len(result["spaces"]), "space"), _count(result["bytes"], "byte")
    options.show(result, lambda _: "" if file == "-" else f"Saved {spaces} to {text.plain(file)} ({size}).")


@click.command("restore", cls=base.Command)
@click.argument("file", type=click.File("rb"))
@base.dry_run
@base.yes
def restore(options: Options, file: IO[bytes], dry_run: bool, yes: bool) -> None:
    """Make the home what a backup holds: records, history, schemas, keys and links.

    What the home knows to be revoked or purged stays so. What the backup replaces is kept in a folder.

    \b
    xm restore memory.xmb --dry-run
    xm restore memory.xmb --yes
    """
    if options.remote is not None or os.environ.get("XM_REMOTE") or options.cap not in _OWNER:
        raise Denied("only its local owner restores a home; leave out --remote, XM_REMOTE and --cap")
    if options.space is not None:
        raise InvalidInput("a restore replaces every space; leave out --space")
    from xm.node.daemon.backups.restore import restore as restore_home

    def agree(plan: Json) -> None:
        if yes:
            return
        if not sys.stdin.isatty():
            raise InvalidInput(
                "this home has data, which the backup would replace; "
                "see how with --dry-run, and add --yes to go ahead"
            )
        click.echo(_outcome(plan), err=True)
        click.confirm("Replace this home's data with the backup?", abort=True, err=True)

    result = restore_home(Path(home_path(options.home)), file, agree, dry_run=dry_run)
    if dry_run:
        options.show(result, _outcome)
    else:
        # Starts the daemon, so that links work again.
        options.show(result | {"listen": options.client().call("daemon.status")["listen"]}, _restored)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _restored(result: Json) -> str:
    lines = [_outcome(result), "Restored.", *(f"Listening on {each}" for each in result["listen"])]
    if result["kept_in"]:
        lines.append(
            f"What it replaced is in {text.plain(result['kept_in'])}. "
            "No purge reaches that folder; delete it when you no longer need it."
        )
    return "\n".join(lines)


def _outcome(plan: Json) -> str:
    rows = ([each["name"], each["records"]] for each in plan["spaces"])
    head = f"Backup of node {plan['node_id']}, made {text.time(plan['created_at'])}"
    return "\n".join([head, text.table(["SPACE", "RECORDS"], rows), *map(text.plain, _warnings(plan))])


def _warnings(plan: Json) -> list[str]:
    lines = []
    if plan["replaces_data"]:
        if plan["replaces_node_id"]:
            lines.append(f"It replaces another node: {plan['replaces_node_id']}")
        lines += [
            f"Space '{name}' is not in the backup, and leaves the home." for name in plan["lost_spaces"]
        ]
    for space in plan["spaces"]:
        name = f"Space '{space['name']}'"
        if space["returns"]:
            lines.append(f"{name} is no longer in the home, and comes back.")
        if space["lost_writes"]:
            lines.append(f"{name} loses {_count(space['lost_writes'], 'later write')}.")
        if ids := ", ".join(space["unpurged"]):
            lines.append(f"{name} is a mirror, and gets back until its next sync: {ids}")
        if ids := ", ".join(space["kept_purged"]):
            lines.append(f"{name} stays without what was purged since: {ids}")
    if plan["replaces_config"]:
        lines.append("The backup's config.toml replaces the home's.")
    for key, title in (
        ("kept_ended_links", "Links that stay revoked or expired"),
        ("lost_links", "Links that stop working"),
        ("revived_links", "Links that come back to life"),
    ):
        if names := [f"{each['name']} ({each['id']})" if each["name"] else each["id"] for each in plan[key]]:
            lines.append(f"{title}: {', '.join(names)}")
    if not plan["revocations_known"]:
        lines.append("This home cannot tell what was revoked or purged after the backup; repeat that here.")
    return lines
