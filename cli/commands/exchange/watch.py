import sys
import time

import click

from xm.cli import output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import LimitExceeded, Unreachable

_WAIT_SECONDS = 30

_RETRY_SECONDS = 1


@click.command(cls=Command)
@click.option("--cursor", metavar="CURSOR", help="Go on after the line that carried this.")
@click.option("--new", is_flag=True, help="Leave out what is there already.")
@click.option("--once", is_flag=True, help="Stop at the end, instead of waiting for changes.")
def watch(cli: Invocation, cursor: str | None, new: bool, once: bool) -> None:
    """Stream every record and link, then each change, as JSON Lines.

    xm watch --once
    """
    client, is_unreachable = cli.client(), False
    wait = 0
    while True:
        try:
            page = client.call("feed", cursor=cursor, wait=wait, latest=new and cursor is None)
        except LimitExceeded as error:
            if error.retry_after is None:
                raise
            time.sleep(min(error.retry_after + 0.01, _WAIT_SECONDS))
            continue
        except Unreachable as error:
            if not wait:
                raise
            if not is_unreachable:
                click.echo(f"Note: {plain(error.message)}; trying again", err=True)
            is_unreachable = True
            time.sleep(_RETRY_SECONDS)
            continue
        cursor, is_unreachable, wait = page["cursor"], False, 0 if once else _WAIT_SECONDS
        for last in page["items"][-1:]:
            last["cursor"] = cursor
        sys.stdout.buffer.writelines(
            output.as_json(item).encode(errors="replace") + b"\n" for item in page["items"]
        )
        sys.stdout.flush()
        if once and not page["more"]:
            return
