"""Options that several commands share, and the reading of their values."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from xm.errors import InvalidInput, XmError
from xm.files import read_text
from xm.wire import parse_json

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def repeated(*names: str, **settings: Any) -> Callable[[F], F]:
    """An option that may be given several times. Its value is a list, or None."""
    return click.option(*names, multiple=True, callback=lambda _, __, given: list(given) or None, **settings)


def listed(*names: str, **settings: Any) -> Callable[[F], F]:
    """Like `repeated`, and each value may also be a list with commas."""

    def split(ctx: click.Context, parameter: click.Parameter, given: Sequence[str]) -> list[str] | None:
        return [name.strip() for value in given for name in value.split(",")] or None

    return click.option(*names, multiple=True, callback=split, **settings)


cursor = click.option("--cursor", metavar="NEXT", help="Continue a listing from its `next`.")
_limit = click.option("--limit", type=click.IntRange(1), metavar="N", help="Items per page (100).")
paged = together(_limit, cursor)
as_of = click.option("--as-of", metavar="TIME", help="Read the space as it was true then.")
in_session = click.option("--in-session", metavar="ID", help="Only what this session wrote.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the outcome and change nothing.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
shown = click.option(
    "--shown", metavar="TOKEN", help="Refuse unless the outcome matches the dry run that gave TOKEN."
)
deciding = together(dry_run, shown, yes)
mode = click.option(
    "--mode",
    type=click.Choice(["fast", "deep"]),
    help="Read the text in one model call, or in stages (deep).",
)
idempotency_key = click.option(
    "--idempotency-key", metavar="KEY", help="A write that is repeated with this key applies only once."
)
expires = click.option(
    "--expires", metavar="3d|TIME|never", help="When it leaves search and context. It stays stored."
)
MEMORY_TYPES = click.Choice(
    ["session", "project", "semantic", "episodic", "procedural"], case_sensitive=False
)
memory_type = click.option(
    "--memory-type", type=MEMORY_TYPES, help="The kind of memory, which sets how long new records last."
)
memory_types = repeated(
    "--memory-type", "memory_types", type=MEMORY_TYPES, help="Only these kinds of memory."
)
project_and_role = together(
    click.option("--project", envvar="XM_PROJECT", metavar="NAME", help="The current project (XM_PROJECT)."),
    click.option("--role", envvar="XM_ROLE", metavar="NAME", help="The current role (XM_ROLE)."),
)
writing = together(
    click.option("--at", metavar="TIME", help="When this became true (now)."),
    click.option("--source", metavar="TEXT", help="The text that this comes from, kept in history."),
    idempotency_key,
    dry_run,
)


_COMPARISON = re.compile(r"([^=<>]+?) *(!=|<=|>=|[<>](?!.*=)) *(.*)", re.DOTALL)
_IN_WORDS = re.compile(r"([^=]+?) (?:(in|not in) ([^=]*)|(exists|missing))")
_CONTAINS = re.compile(r"([^=<> ]+) (i?contains) (.*)", re.DOTALL)
_OPERATORS = {"!=": "ne", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "in": "in", "not in": "nin"}


def _condition(text: str) -> tuple[str, Any]:
    if found := _CONTAINS.fullmatch(text):
        return found[1], {found[2]: found[3]}
    if found := _COMPARISON.fullmatch(text):
        return found[1], {_OPERATORS[found[2]]: found[3]}
    if found := _IN_WORDS.fullmatch(text):
        if found[4]:
            return found[1], {"exists": found[4] == "exists"}
        return found[1], {_OPERATORS[found[2]]: [each.strip() for each in found[3].strip("[]").split(",")]}
    key, sign, value = text.partition("=")
    if not sign:
        raise click.UsageError(
            "--filter takes KEY=VALUE, the same with !=, <, <=, > or >=, 'KEY in A,B', 'KEY not in A,B', "
            "'KEY contains TEXT', 'KEY exists' or 'KEY missing'."
        )
    return key, value.removeprefix(" ") if key.endswith(" ") else value


filters = click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _, __, given: list(map(_condition, given)) or None,
    help="Only records with this value. Also meta.topic=x, 'n>=3', 'n!=3', 'tag in a,b', 'due exists'.",
)


def text_of(*words: str) -> str:
    """The words as one text. A lone `-` stands for standard input."""
    return read_text("-") if words == ("-",) else " ".join(words)


def link_in(text: str) -> str:
    """The link itself, `@FILE`, or `-` for standard input."""
    return read_text(text[1:]) if text.startswith("@") else text_of(text)


def json_in(file: str) -> Any:
    source = read_text(file)
    try:
        return parse_json(source)
    except XmError as error:
        raise error.within(file) from None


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
