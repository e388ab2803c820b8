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
from xm.home import require_unix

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


def _load(module: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(module), module.rpartition(".")[2])
    return command


def _summary(command: click.Command) -> str:
    """The first sentence of the help, up to any colon. A narrow terminal wraps it, and never cuts it."""
    return re.sub(": .*", ".", command.get_short_help_str(limit=sys.maxsize))


class _Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for name, _ in _command_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name, module in _command_modules():
            if name == cmd_name:
                return _load(module)
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands of each folder under its heading, with the summaries in one column."""
        groups: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.list_commands(ctx)))
        for name, module in sorted(_command_modules()):
            row = name.ljust(width), _summary(_load(module))
            groups.setdefault(module.rpartition(".")[0], []).append(row)
        for folder in sorted(map(importlib.import_module, groups), key=lambda each: each.POSITION):
            with formatter.section((folder.__doc__ or "").removesuffix(".")):
                formatter.write_dl(groups[folder.__name__])


@click.group("xm", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xm-node", prog_name="xm")
def xm() -> None:
    """Memory for LLM agents that its owner holds and can share safely.

    A record is a stored item, a link joins records, and a space holds one memory. A node is one home folder
    with its daemon. A share link gives access to a node, on terms that are called a capability.

    \b
    xm setup claude-code
    xm node create -t note -p content="Deploys happen on Tuesdays"
    xm search deploy
    xm demo
    """


def main() -> None:
    cli = Invocation()
    try:
        require_unix()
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
