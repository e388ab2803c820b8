"""For the commands that act on one record, or on all that a filter matches."""

from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput

one_or_many = options.together(
    click.argument("ref", required=False),
    options.filters,
    options.in_session,
    click.option("-t", "--type", help="Only among records of this type."),
    options.shown,
    options.yes,
)


def by_filter(cli: Invocation, operation: str, verb: str, done: str, **arguments: Any) -> None:
    def amount(result: Json) -> str:
        facts = f" and {output.count(result['facts'], 'fact')} read from them" if result["facts"] else ""
        return output.count(result["count"], "record") + facts

    def as_text(result: Json) -> str:
        rows = [["", each["id"], each["type"], each["label"]] for each in result["examples"]]
        more = f"\n  and {more:,} more" if (more := result["count"] - len(rows)) > 0 else ""
        title = f"{f'Would {verb}' if result.get('batch') is None and rows else done} {amount(result)}"
        footer = f"\nBatch {plain(result['batch'])}" if result["batch"] else ""
        return f"{title}:\n{output.table((), rows)}{more}{footer}" if rows else "No record matches."

    def question(trial: Json) -> str | None:
        final = " This cannot be undone." if operation == "bulk.purge" else ""
        return f"{verb.capitalize()} {amount(trial)}?{final}" if trial["count"] else None

    cli.decide(operation, as_text, question, insist=True, **arguments)


def names_one(arguments: dict[str, Any], one: tuple[str, ...], many: tuple[str, ...] = ()) -> bool:
    """Whether a REF is given. It takes out those in `many` if so, and otherwise those in `one`."""
    has_ref, many = arguments["ref"] is not None, ("filters", "in_session", "shown", *many)
    if not (has_ref or arguments["filters"] or arguments["in_session"]):
        raise InvalidInput("name a record, or choose several with --filter KEY=VALUE or --in-session ID")
    for name in many if has_ref else one:
        if arguments.pop(name) not in (None, False):
            option = "--filter" if name == "filters" else f"--{name.replace('_', '-')}"
            raise InvalidInput(f"{option} does not go with {'a REF' if has_ref else 'a filter'}")
    return has_ref
