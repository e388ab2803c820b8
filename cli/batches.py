"""xm apply and xm undo"""

from typing import Any

import click

from xm.cli import base, text
from xm.cli.base import Options
from xm.errors import InvalidInput, XmError
from xm.files import read_text
from xm.wire import parse_json


@click.command("apply", cls=base.Command)
@click.argument("file")
@base.memory_type
@base.writing
def apply(options: Options, file: str, **arguments: Any) -> None:
    """Apply a JSON list of changes in order, all or none.

    \b
    echo '[{"op": "put", "type": "Person", "values": {"name": "Ada"}}]' | xm apply -
    """
    source = read_text(file)
    try:
        changes = parse_json(source)
    except XmError as error:
        raise error.within(file) from None
    if not isinstance(changes, list):
        raise InvalidInput(f'{file} must hold a JSON list of changes, like [{{"op": "put", ...}}]')
    options.run("apply", text.batch, changes=changes, **arguments)


@click.command("undo", cls=base.Command)
@click.argument("batch", required=False)
@base.deciding
def undo(options: Options, **arguments: Any) -> None:
    """Withdraw a batch, by default your last one. Naming an undo's batch restores what it withdrew.

    \b
    xm undo
    """
    options.decide("undo", text.batch, lambda _: "Undo this batch?", **arguments)
