import os
import sys

import click

from xm import wire
from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput


@click.group(cls=Group)
def config() -> None:
    """Show and change the node's settings. A change needs no restart.

    \b
    xm config list
    xm config set model ollama_chat/qwen3
    """


def _value(item: Json) -> str:
    return "(hidden)" if item["secret"] and item["source"] != "default" else plain(item["value"])


def _assignment(item: Json) -> str:
    return f"{plain(item['name'])} = {_value(item) or '(none)'} ({item['source']})"


def _home(cli: Invocation) -> str:
    return cli.local_home("sees or changes a node's settings")


def _call(cli: Invocation, operation: str, **arguments: str) -> Json:
    _home(cli)
    result = cli.client().call(operation, **arguments)
    for item in result.get("items", [result]):
        variable = f"XM_{item['name'].upper()}"
        if os.environ.get(variable) and item["source"] != "environment":
            cli.notice(
                f"{variable} is set here, but the daemon started without it; "
                "after 'xm daemon restart' it overrides the file"
            )
    return result


@config.command("list")
def listing(cli: Invocation) -> None:
    """List every setting, with its value and where that comes from.

    xm config list
    """

    def as_text(page: Json) -> str:
        rows = ([item["name"], item["source"], _value(item)] for item in page["items"])
        return output.listing(page, "settings", ["NAME", "SOURCE", "VALUE"], rows)

    cli.show(_call(cli, "config.list"), as_text)


@config.command()
@click.argument("name")
def get(cli: Invocation, name: str) -> None:
    """Print one setting. An API key is never printed.

    xm config get model
    """
    cli.show(_call(cli, "config.get", name=name), _value)


@config.command("set")
@click.argument("name")
@click.argument("value", required=False)
def assign(cli: Invocation, name: str, value: str | None) -> None:
    """Change a setting, if the value is valid.

    A VALUE of - is read from standard input, and with none it is asked for without echo.
    Either keeps a key out of the shell's history.

    xm config set lifetime_session 12h
    xm config set model_options.reasoning_effort low
    xm config set api_key - < key.txt
    """
    if value is None and not sys.stdin.isatty():
        raise InvalidInput("give a NAME and a VALUE, or - to read the value from standard input")
    given = click.prompt("Value", hide_input=True, err=True) if value is None else options.text_of(value)
    result = _call(cli, "config.set", name=name, value=given)
    if result["secret"] and value not in (None, "-"):
        cli.notice("the shell's history may now hold that key; next time leave the value out, or give -")
    cli.show(result, _assignment)


@config.command()
@click.argument("name")
def unset(cli: Invocation, name: str) -> None:
    """Go back to a setting's default.

    xm config unset model
    """
    cli.show(_call(cli, "config.unset", name=name), _assignment)


@config.command()
def path(cli: Invocation) -> None:
    """Print the path of the settings file. This starts no daemon.

    xm config path
    """
    file = os.path.join(_home(cli), wire.CONFIG)
    cli.show({"path": file}, lambda result: plain(result["path"]))
