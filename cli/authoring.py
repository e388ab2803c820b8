"""xm schema generate, test and suggest"""

import sys
from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options
from xm.cli.migrations import allow_loss, migration, question
from xm.errors import InvalidInput
from xm.files import read_chunks, read_text, schema_source


@click.command(cls=base.Command)
@click.argument("words", nargs=-1, metavar="TEXT")
@click.option("--sample", metavar="FILE", help="Data or texts that the schema should hold.")
@click.option("--revise", is_flag=True, help="Start from the space's schema.")
def generate(options: Options, words: tuple[str, ...], sample: str | None, revise: bool) -> None:
    """Have a language model write a schema. It is printed, not applied.

    \b
    xm schema generate "Customers, their plans and their tickets" > support.yml
    xm schema generate --revise "Also keep scheduled changes of plan"
    """
    options.run(
        "schema.generate",
        lambda result: text.lines(result["text"]),
        description=base.text_argument(" ".join(words)),
        sample=sample and next(read_chunks(sample), ""),
        revise=revise,
    )


def _difference(found: Json) -> list[str]:
    if found["problem"] == "differs":
        return [
            f"{found['type']}.{name}: expected {text.shown(each['expected'])}, got {text.shown(each['got'])}"
            for name, each in found["fields"].items()
        ]
    return [
        found["message"]
        if "message" in found
        else f"{found['problem']} {found['type']} {text.shown(found['values'])}"
    ]


def _outcome(result: Json) -> str:
    lines = []
    for item in result["items"]:
        lines.append(
            text.plain(f"{'ok  ' if item['passed'] else 'FAIL'} {item['place']}: {item['text'][:70]}")
        )
        problems = [line for found in item["differences"] for line in _difference(found)]
        lines += [
            f"     {text.plain(line)}"
            for line in problems + [f"dropped {d['what']}: {d['reason']}" for d in item["dropped"]]
        ]
    return "\n".join([*lines, text.plain(f"{result['passed']} of {result['total']} cases pass")])


@click.command(cls=base.Command)
@click.argument("file")
@click.option("--schema", metavar="FILE", help="Test this schema, not the space's.")
@base.mode
def test(options: Options, file: str, schema: str | None, **arguments: Any) -> None:
    """Check what a model extracts from texts against the records that you expect.

    \b
    xm schema test cases.yml
    """
    chosen = {f"schema_{name}": value for name, value in schema_source(schema).items()} if schema else {}
    result = options.client().call("schema.test", text=read_text(file), filename=file, **chosen, **arguments)
    options.show(result, _outcome)
    if result["passed"] < result["total"]:
        sys.exit(1)


def _suggestion(result: Json) -> str:
    if result["id"] is None:
        return "No fact or question has fallen outside the schema."
    gaps = [text.plain(f"{kind}: {gap}") for each in result["gaps"] for kind, gap in each.items()]
    shown = f" --shown {token}" if (token := result["migration"].get("shown")) else ""
    decide = text.plain(f"Decide with 'xm schema suggest --accept {result['id']}{shown}' or --reject.")
    return "\n".join([*gaps, "", text.plain(result["reason"]), migration(result["migration"]), decide])


@click.command(cls=base.Command)
@click.option("--accept", metavar="ID", help="Apply the suggestion.")
@click.option("--reject", metavar="ID", help="Discard it, with the gaps that it was made for.")
@allow_loss
@base.deciding
def suggest(options: Options, accept: str | None, reject: str | None, **arguments: Any) -> None:
    """Propose a migration for the facts and questions that the schema had no place for.

    \b
    xm schema suggest
    """
    if accept and reject:
        raise InvalidInput("give --accept or --reject, not both")
    if not accept and (arguments["dry_run"] or arguments["shown"]):
        raise InvalidInput("--dry-run and --shown go with --accept")
    if accept:
        options.decide("schema.accept", migration, question, id=accept, **arguments)
    elif reject:
        options.run("schema.reject", lambda result: f"Rejected {text.plain(result['id'])}", id=reject)
    else:
        options.run("schema.suggest", _suggestion)
