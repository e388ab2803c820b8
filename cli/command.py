"""What every command is built on: the global options, the client, and printing a result."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import click

from xm.api import Client, Json, connect
from xm.cli.output import as_json, plain
from xm.errors import Denied, InvalidInput, XmError
from xm.files import read_text
from xm.home import home_path

AsText = Callable[[Json], str]


class Invocation:
    """One run of `xm`: the global options that it was given, and the notices that it has yet to print."""

    home: str | None = None
    space: str | None = None
    remote: str | None = None
    cap: str | None = None
    session: str | None = None
    json = False
    missing_ok = False
    # Where the caller works, for a command that follows the project.
    folder: str | None = None

    def __init__(self) -> None:
        self._notices: list[str] = []
        self._progress_shown = False
        self._next_progress = time.monotonic() + 1

    @property
    def is_remote(self) -> bool:
        return bool(self.remote or os.environ.get("XM_REMOTE"))

    @property
    def is_owner(self) -> bool:
        return not self.is_remote and self.cap in (None, "root-cap")

    def local_home(self, action: str) -> str:
        """The home, for a command about the node itself. It ignores XM_REMOTE and XM_SPACE from here on."""
        if self.remote is not None:
            raise Denied(f"only its local owner {action}; leave out --remote")
        for name in ("XM_REMOTE", "XM_SPACE"):
            os.environ.pop(name, None)
        return home_path(self.home)

    def client(self) -> Client:
        return connect(
            self.home,
            space=self.space,
            remote=read_text("-") if self.remote == "-" else self.remote,
            cap=self.cap,
            session=self.session,
            folder=self.folder,
            missing_ok=self.missing_ok,
            on_notice=self.notice,
            on_progress=self.progress,
        )

    def notice(self, text: str) -> None:
        self._notices.append(text)

    def progress(self, text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{plain(text)}\x1b[K\r", err=True, nl=False)
            self._progress_shown = True
        elif not self.json and (now := time.monotonic()) > self._next_progress:
            self._next_progress = now + 2
            click.echo(plain(text), err=True)

    def show(self, result: Json, as_text: AsText) -> None:
        """Print a result, then the notices that came with it."""
        if self._progress_shown:
            click.echo("\x1b[K", err=True, nl=False)
        try:
            text = as_json(result) if self.json else as_text(result)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise XmError("the reply has an unknown form; see it with --json") from None
        if text:
            sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
            sys.stdout.flush()
        if result.get("dry_run") and not self.json:
            self.notice("this was a dry run; nothing was changed")
        for notice in dict.fromkeys(self._notices):
            click.echo(f"Note: {plain(notice)}", err=True)
        self._notices.clear()

    def run(self, operation: str, as_text: AsText, /, **arguments: Any) -> None:
        self.show(self.client().call(operation, **arguments), as_text)

    def decide(
        self,
        operation: str,
        as_text: AsText,
        question: Callable[[Json], str | None],
        /,
        *,
        insist: bool = False,
        **arguments: Any,
    ) -> None:
        """Run an operation for a command that has `options.deciding`.

        At a terminal, the user first sees a dry run and is asked its `question`, if it has one. The node
        then gives exactly the outcome that was shown, or refuses. With `insist`, a script has to say --yes.
        """
        yes, dry_run, shown = map(arguments.pop, ("yes", "dry_run", "shown"))
        client, can_ask = self.client(), not self.json and sys.stdin.isatty() and sys.stdout.isatty()
        if not (yes or dry_run or shown) and (can_ask or insist):
            trial = client.call(operation, dry_run=True, **arguments)
            shown = trial.get("shown")
            if asked := question(trial):
                if not can_ask:
                    raise InvalidInput(f"{asked} Add --yes to go ahead, or --dry-run to see examples")
                self.show(trial | {"dry_run": None}, lambda _: as_text(trial))
                click.confirm(asked, abort=True, err=True)
            self._notices.clear()
        result = client.call(operation, dry_run=dry_run or None, shown=shown, **arguments)
        if dry_run and not self.json and "shown" in result:
            self.notice(f"to get this outcome or none, repeat the command with --shown {result['shown']}")
        self.show(result, as_text)


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidInput(f"{question} This cannot be undone; add --yes to go ahead")
    click.confirm(f"{question} This cannot be undone.", abort=True, err=True)


def _remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value is not None and value is not False:
        setattr(ctx.ensure_object(Invocation), str(parameter.name), value)


def _global(name: str, metavar: str | None, help: str) -> click.Option:
    return click.Option(
        [name], metavar=metavar, is_flag=metavar is None, help=help, expose_value=False, callback=_remember
    )


# Every command and group has these, so that they may stand anywhere on the line.
_GLOBAL_OPTIONS = (
    _global("--home", "DIR", "The node's home folder (XM_HOME)."),
    _global("--space", "NAME", "The space to use (XM_SPACE)."),
    _global("--missing-ok", None, "Read a space that does not exist as empty."),
    _global("--remote", "LINK|PEER|@FILE", "Act on another node, by share link or peer name (XM_REMOTE)."),
    _global("--cap", "NAME", "Act with only this capability."),
    _global("--session", "ID", "The conversation or run that writes belong to (XM_SESSION)."),
    _global("--json", None, "Print one JSON value."),
)

# This type checks nothing. It only makes a shell offer file names.
_FILE = click.Path(readable=False)
_FILE_WORDS = {"FILE", "FILES", "PATH", "PATHS", "DIR"}


def _complete_parameters(command: click.Command) -> None:
    command.params += _GLOBAL_OPTIONS
    for each in command.params:
        if each.type is click.STRING and (each.metavar or str(each.name).upper()) in _FILE_WORDS:
            each.type = _FILE


def follow_only_options() -> None:
    """For what a client runs. A repository's settings can set its variables, and must not choose a memory."""
    for name in ("XM_SPACE", "XM_REMOTE"):
        os.environ.pop(name, None)


class Command(click.Command):
    """A command whose function takes the `Invocation`, and then its own arguments and options.

    With `calls="OPERATION"`, the arguments and options go straight to that operation. The function then
    takes the result, and returns it as text.

    With `in_project`, the node is told which repository the command runs in.

    The last paragraph of the function's docstring holds examples, which `--help` prints unwrapped.
    """

    def __init__(self, *args: Any, calls: str | None = None, in_project: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._follows_project = in_project
        self._operation = calls
        _complete_parameters(self)
        about, gap, examples = (self.help or "").rpartition("\n\n")
        if gap:
            indent = examples.removesuffix(examples.lstrip())
            self.help = f"{about}{gap}{indent}\b\n{examples}"

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback is not None
        cli = ctx.ensure_object(Invocation)
        if self._follows_project:
            cli.folder = "."
        if self._operation:
            cli.run(self._operation, self.callback, **ctx.params)
        else:
            self.callback(cli, **ctx.params)


class Group(click.Group):
    """A group of `Command`s, which answers a mistyped name with the nearest ones."""

    command_class = Command

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _complete_parameters(self)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0]):
            return super().resolve_command(ctx, args)
        near = " or ".join(f"'{ctx.command_path} {name}'" for name in self._near(ctx, args[0].lower())[:3])
        advice = f"Did you mean {near}?" if near else f"There are: {', '.join(self.list_commands(ctx))}."
        raise click.UsageError(f"No such command {args[0]!r}. {advice}", ctx)

    def _near(self, ctx: click.Context, word: str) -> list[str]:
        """Subcommands of that name, as `query sparql` for `sparql`, or else commands with a similar name."""
        from difflib import get_close_matches

        names = self.list_commands(ctx)
        if word in names:
            return [word]
        groups = {name: self.get_command(ctx, name) for name in names}
        below = [f"{name} {word}" for name, each in groups.items() if word in getattr(each, "commands", ())]
        # Records are what most people mean.
        below.sort(key=lambda each: not each.startswith("node "))
        alike = get_close_matches(word, names, n=1, cutoff=0.65)
        return below or alike or [name for name in names if name.startswith(word)]
