"""xm schema"""

import json
from typing import Any

import click

from xm.api import Json
from xm.cli import authoring, base, text
from xm.cli.base import Options
from xm.cli.migrations import allow_loss, migration, question, steps
from xm.files import read_text, schema_source


@click.group("schema", cls=base.Group)
def schema() -> None:
    """Give a space types, keys and relations.

    A FILE is XMD (YAML), a JSON Schema, or the name of a bundled schema: coding-project, research,
    tasks or user-profile.
    """


for command in (authoring.generate, authoring.suggest, authoring.test):
    schema.add_command(command)


@schema.command()
@click.argument("file")
@click.option("--plan", metavar="FILE", help="Renames and conversions.")
@click.option("--strict/--no-strict", default=None, help="Refuse types that the schema does not declare.")
@allow_loss
@base.deciding
def apply(options: Options, file: str, plan: str | None, **arguments: Any) -> None:
    """Put a schema in force, and migrate the stored records to it.

    \b
    xm schema apply tasks
    xm schema apply people.yml --plan renames.yml --dry-run
    """
    arguments |= schema_source(file)
    if plan is not None:
        arguments |= {"plan": read_text(plan), "plan_filename": plan}
    options.decide("schema.apply", migration, question, **arguments)


@schema.command()
@allow_loss
@base.deciding
def rollback(options: Options, **arguments: Any) -> None:
    """Take back the last schema change, with what it did to records.

    \b
    xm schema rollback --dry-run
    """
    options.decide("schema.rollback", migration, question, **arguments)


@schema.command()
@click.argument("file")
def validate(options: Options, file: str) -> None:
    """Check a schema without applying it.

    \b
    xm schema validate people.yml
    """

    def as_text(result: Json) -> str:
        objects, relations = (", ".join(result[name]) or "none" for name in ("objects", "relations"))
        return text.plain(f"Valid. Objects: {objects}. Relations: {relations}.")

    options.run("schema.validate", as_text, **schema_source(file))


def _document(result: Json) -> str:
    if "text" not in result:
        return json.dumps(result, indent=2)
    return text.lines(result["text"] or "This space has no schema, so it takes any type.")


@schema.command()
@click.option(
    "--format", type=click.Choice(["xmd", "json-schema", "shacl"]), help="The language to print it in (xmd)."
)
def show(options: Options, **arguments: Any) -> None:
    """Print the space's schema.

    \b
    xm schema show --format json-schema
    """
    options.run("schema.show", _document, **arguments)


@schema.command()
@base.paged
def history(options: Options, **arguments: Any) -> None:
    """List the versions of the schema.

    \b
    xm schema history
    """

    def row(item: Json) -> list[object]:
        return [
            item["version"],
            text.time(item["recorded_at"]),
            item["status"],
            "; ".join(steps(item["steps"])),
        ]

    options.run(
        "schema.history", text.listing("schema", ["VERSION", "TIME", "STATUS", "STEPS"], row), **arguments
    )
