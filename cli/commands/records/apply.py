from typing import Any

import click

from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.errors import InvalidInput


@click.command(cls=Command)
@click.argument("file")
@options.memory_type
@options.writing
def apply(cli: Invocation, file: str, **arguments: Any) -> None:
    """Apply a JSON list of changes in order, all or none.

    echo '[{"op": "put", "type": "Person", "values": {"name": "Ada"}}]' | xm apply -
    """
    changes = options.json_in(file)
    if not isinstance(changes, list):
        raise InvalidInput(f'{file} must hold a JSON list of changes, like [{{"op": "put", ...}}]')
    cli.run("apply", output.batch, changes=changes, **arguments)
