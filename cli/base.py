"""What all commands share: global options in any position, the client, and the choice of output."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import click

from xm.api import Client, Json, connect
from xm.cli.text import as_json, plain
from xm.errors import Denied, InvalidInput, XmError
from xm.files import read_text
from xm.home import home_path

F = TypeVar("F", bound=Callable[..., Any])


class Options:
    home: str | None = None
    space: str | None = None
    remote: str | None = None
    cap: str | None = None
    session: str | None = None
    json = False

    def __init__(self) -> None:
        self._notices: list[str] = []
        self._progress_shown = False
        self._next_progress = time.monotonic() + 1

    def client(self) -> Client:
        return connect(
            self.home,
            space=self.space,
            remote=read_text("-") if self.remote == "-" else self.remote,
            cap=self.cap,
            session=self.session,
            on_notice=self.notice,
            on_progress=self._progress,
        )

    def notice(self, text: str) -> None:
        self._notices.append(text)

    def _progress(self, text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{plain(text)}\x1b[K\r", err=True, nl=False)
            self._progress_shown = True
        elif not self.json and (now := time.monotonic()) > self._next_progress:
            self._next_progress = now + 2
            click.echo(plain(text), err=True)

    def show(self, result: Json, as_text: Callable[[Json], str]) -> None:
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

    def run(self, operation: str, as_text: Callable[[Json], str], /, **arguments: Any) -> None:
        self.show(self.client().call(operation, **arguments), as_text)

    def decide(
        self,
        operation: str,
        as_text: Callable[[Json], str],
        question: Callable[[Json], str | None],
        /,
        *,
        yes: bool,
        dry_run: bool,
        shown: str | None,
        **arguments: Any,
    ) -> None:
        """At a terminal, show a trial and ask its `question`, if it has one. Then get just that outcome."""
        client = self.client()
        if not (yes or dry_run or shown or self.json) and sys.stdin.isatty() and sys.stdout.isatty():
            trial = client.call(operation, dry_run=True, **arguments)
            shown = trial.get("shown")
            if asked := question(trial):
                self.show(trial | {"dry_run": None}, lambda _: as_text(trial))
                click.confirm(asked, abort=True, err=True)
            self._notices.clear()
        result = client.call(operation, dry_run=dry_run or None, shown=shown, **arguments)
        if dry_run and not self.json and "shown" in result:
            self.notice(f"to get this outcome or none, repeat the command with --shown {result['shown']}")
        self.show(result, as_text)


def local_home(options: Options, action: str) -> str:
    """For commands about the node itself, of which XM_REMOTE and XM_SPACE say nothing."""
    if options.remote is not None:
        raise Denied(f"only its local owner {action}; leave out --remote")
    for name in ("XM_REMOTE", "XM_SPACE"):
        os.environ.pop(name, None)
    return home_path(options.home)


def _remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value is not None and value is not False:
        setattr(ctx.ensure_object(Options), str(parameter.name), value)


def _global(name: str, metavar: str | None, help: str) -> click.Option:
    return click.Option(
        [name], metavar=metavar, is_flag=metavar is None, help=help, expose_value=False, callback=_remember
    )


_GLOBAL_OPTIONS = (
    _global("--home", "DIR", "The node's folder (XM_HOME)."),
    _global("--space", "NAME", "The space to use (XM_SPACE)."),
    _global("--remote", "LINK|PEER|@FILE", "Act on that peer, or the node that gave this link (XM_REMOTE)."),
    _global("--cap", "NAME", "Act with only this capability."),
    _global("--session", "ID", "The conversation or run that writes belong to (XM_SESSION)."),
    _global("--json", None, "Print one JSON value."),
)


# It checks nothing, and only makes a shell offer file names.
_FILE = click.Path(readable=False)
_FILE_WORDS = {"FILE", "FILES", "PATH", "PATHS", "DIR"}


def _complete_files(parameters: list[click.Parameter]) -> None:
    for each in parameters:
        if each.type is click.STRING and (each.metavar or str(each.name).upper()) in _FILE_WORDS:
            each.type = _FILE


class Command(click.Command):
    """Its callback takes the `Options` first."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _GLOBAL_OPTIONS
        _complete_files(self.params)

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback is not None
        self.callback(ctx.ensure_object(Options), **ctx.params)


class Group(click.Group):
    command_class = Command

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += _GLOBAL_OPTIONS
        _complete_files(self.params)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0]):
            return super().resolve_command(ctx, args)
        near = " or ".join(f"'{ctx.command_path} {name}'" for name in self._near(ctx, args[0].lower())[:3])
        advice = f"Did you mean {near}?" if near else f"There are: {', '.join(self.list_commands(ctx))}."
        raise click.UsageError(f"No such command {args[0]!r}. {advice}", ctx)

    def _near(self, ctx: click.Context, word: str) -> list[str]:
        """Commands of that name one level down, as `query sparql` for `sparql`, or else spelled alike."""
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


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def repeated(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return list(values) or None


def comma_separated(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",")] or None


cursor = click.option("--cursor", metavar="NEXT", help="Continue a listing from its `next`.")
paged = together(
    click.option("--limit", type=click.IntRange(1), metavar="N", help="Items a page (100)."), cursor
)
as_of = click.option("--as-of", metavar="TIME", help="Read the space as it was true then.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the outcome and change nothing.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
deciding = together(
    dry_run,
    click.option(
        "--shown", metavar="TOKEN", help="Refuse unless the outcome is the one shown with this token."
    ),
    yes,
)
mode = click.option(
    "--mode", type=click.Choice(["fast", "deep"]), help="Read the text in one call (fast), or in stages."
)
idempotency_key = click.option(
    "--idempotency-key", metavar="KEY", help="Sent again with this key, the write applies once."
)
MEMORY_TYPES = click.Choice(
    ["session", "project", "semantic", "episodic", "procedural"], case_sensitive=False
)
memory_type = click.option(
    "--memory-type", type=MEMORY_TYPES, help="The kind of memory, which sets how long new records last."
)
memory_types = click.option(
    "--memory-type",
    "memory_types",
    type=MEMORY_TYPES,
    multiple=True,
    callback=repeated,
    help="Only these kinds of memory.",
)
situated = together(
    click.option("--project", envvar="XM_PROJECT", metavar="NAME", help="The current project (XM_PROJECT)."),
    click.option("--role", envvar="XM_ROLE", metavar="NAME", help="The current role (XM_ROLE)."),
)
writing = together(
    click.option("--at", metavar="TIME", help="When this became true (now)."),
    click.option("--source", metavar="TEXT", help="The text that this comes from, kept in history."),
    idempotency_key,
    dry_run,
)


def text_argument(value: str) -> str:
    return read_text("-") if value == "-" else value


def pairs(texts: tuple[str, ...], option: str) -> list[tuple[str, str]]:
    if any("=" not in text for text in texts):
        raise InvalidInput(f"{option} takes KEY=VALUE")
    return [(text.partition("=")[0], text.partition("=")[2]) for text in texts]


def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if key in found:
            raise InvalidInput(f"'{key}' is given twice")
        found[key] = value
    return found


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidInput(f"{question} This cannot be undone; add --yes to go ahead")
    click.confirm(f"{question} This cannot be undone.", abort=True, err=True)
