import sys

import click

from xm import backups
from xm.cli import output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput


@click.command(cls=Command)
@click.argument("file")
def backup(cli: Invocation, file: str) -> None:
    """Save the whole home, with its keys, to one file. Writes go on meanwhile.

    xm backup memory.xmb
    xm backup - | gpg --symmetric --output memory.xmb.gpg
    """
    if file == "-" and cli.json:
        raise InvalidInput("standard output cannot hold both the backup and JSON; name a file")
    if file == "-" and sys.stdout.isatty():
        raise InvalidInput("a backup is binary and holds keys; name a file, or redirect the output")
    result = backups.backup(cli.client().call, file)
    spaces, size = output.count(len(result["spaces"]), "space"), output.count(result["bytes"], "byte")
    cli.show(result, lambda _: "" if file == "-" else f"Saved {spaces} to {plain(file)} ({size}).")
