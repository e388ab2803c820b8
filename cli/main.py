"""The entry point: finds the command, and turns every failure into one line and an exit code."""

# ruff: noqa: E402
import gc

# Imports leave no garbage, so collecting during them only slows the start.
gc.disable()

import importlib
import json
import os
import re
import sys
from collections.abc import Iterator

import click

from xm.cli import commands
from xm.cli.command import Group, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput, XmError

# Freezing also spares the interpreter a collection of all those objects at its exit.
gc.freeze()
gc.enable()


def _command_modules() -> Iterator[tuple[str, str]]:
    """Each command's name and module, read from the file names so that nothing has to be imported."""
    (root,) = commands.__path__
    for folder in os.listdir(root):
        if folder.isalpha():
            for file in os.listdir(f"{root}/{folder}"):
                if file.endswith(".py") and file[0].isalpha():
                    yield file[:-3].rstrip("_"), f"{commands.__name__}.{folder}.{file[:-3]}"


class _Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for name, _ in _command_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name, module in _command_modules():
            if name == cmd_name:
                command: click.Command = getattr(importlib.import_module(module), module.rpartition(".")[2])
                return command
        return None


@click.group("xm", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xm-node", prog_name="xm")
def xm() -> None:
    """Memory for LLM agents that its owner holds and can share safely.

    \b
    xm node create -t note -p content="Deploys happen on Tuesdays"
    xm search deploy
    xm demo
    """


def main() -> None:
    cli = Invocation()
    try:
        xm.main(prog_name="xm", standalone_mode=False, obj=cli)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        sys.exit(error.exit_code)
    except click.ClickException as error:
        path = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "xm"
        # Parsing may have stopped before it came to --json.
        cli.json = "--json" in sys.argv
        _fail(cli, InvalidInput(f"{error.format_message()} See '{path} --help'."))
    except XmError as error:
        _fail(cli, error)
    except (click.Abort, KeyboardInterrupt):
        _fail(cli, XmError("stopped"))
    except OSError as error:
        # Such as a full disk under standard output; keep the interpreter from flushing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(cli, XmError(str(error)))


def _fail(cli: Invocation, error: XmError) -> None:
    # A link typed in the wrong place must not be repeated into a log.
    error.message = re.sub(r"xm1_[\w-]{20,}", "TOKEN", error.message)
    if cli.json:
        click.echo(json.dumps({"error": error.to_json()}), err=True)
    else:
        click.echo(f"Error: {plain(error.message)}", err=True)
    sys.exit(error.exit_code)
