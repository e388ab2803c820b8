import sys
from pathlib import Path
from typing import IO

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import Denied, InvalidInput
from xm.home import home_path


@click.command(cls=Command)
@click.argument("file", type=click.File("rb"))
@options.dry_run
@options.yes
def restore(cli: Invocation, file: IO[bytes], dry_run: bool, yes: bool) -> None:
    """Make the home what a backup holds: records, history, schemas, keys and share links.

    What the home knows to be revoked or purged stays so. What the backup replaces is kept in a folder.

    xm restore memory.xmb --dry-run
    xm restore memory.xmb --yes
    """
    if cli.remote is not None or not cli.is_owner:
        raise Denied("only its local owner restores a home; leave out --remote, XM_REMOTE and --cap")
    if cli.space is not None:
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

    result = restore_home(Path(home_path(cli.home)), file, agree, dry_run=dry_run)
    if dry_run:
        cli.show(result, _outcome)
    else:
        # This call also starts the daemon, so that links work again.
        cli.show(result | {"listen": cli.client().call("daemon.status")["listen"]}, _restored)


def _restored(result: Json) -> str:
    lines = [_outcome(result), "Restored.", *(f"Listening on {each}" for each in result["listen"])]
    if result["kept_in"]:
        lines.append(
            f"What it replaced is in {plain(result['kept_in'])}. "
            "No purge reaches that folder; delete it when you no longer need it."
        )
    return "\n".join(lines)


def _outcome(plan: Json) -> str:
    rows = ([each["name"], each["records"]] for each in plan["spaces"])
    head = f"Backup of node {plan['node_id']}, made {output.time(plan['created_at'])}"
    return "\n".join([head, output.table(["SPACE", "RECORDS"], rows), *map(plain, _warnings(plan))])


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
            lines.append(f"{name} loses {output.count(space['lost_writes'], 'later write')}.")
        if ids := ", ".join(space["unpurged"]):
            lines.append(f"{name} is a mirror, and gets back until its next sync: {ids}")
        if ids := ", ".join(space["kept_purged"]):
            lines.append(f"{name} stays without what was purged since: {ids}")
    if plan["replaces_config"]:
        lines.append("The backup's config.toml replaces the home's.")
    for key, title in (
        ("kept_ended_links", "Share links that stay revoked or expired"),
        ("lost_links", "Share links that stop working"),
        ("revived_links", "Share links that come back to life"),
    ):
        if names := [f"{each['name']} ({each['id']})" if each["name"] else each["id"] for each in plan[key]]:
            lines.append(f"{title}: {', '.join(names)}")
    if not plan["revocations_known"]:
        lines.append("This home cannot tell what was revoked or purged after the backup; repeat that here.")
    return lines
