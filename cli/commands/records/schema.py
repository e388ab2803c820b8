import json
import sys
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain, shown
from xm.errors import InvalidInput
from xm.files import read_chunks, read_text, schema_source


@click.group(cls=Group)
def schema() -> None:
    """Define the record types, keys and relations of a space.

    A FILE is XMD (YAML), a JSON Schema, or the name of a bundled schema: coding-project, research,
    tasks or user-profile.
    """


_COUNTS = (
    *("records_touched", "values_unconvertible", "values_dropped", "records_deleted"),
    *("links_deleted", "key_collisions", "required_missing"),
)


_allow_loss = click.option("--allow-loss", is_flag=True, help="Drop what does not fit. It stays in history.")


def _steps(items: list[Json]) -> list[str]:
    return [
        plain(f"{s['action']} {s['kind']} {s['name']}" + (f": {s['detail']}" if s["detail"] else ""))
        for s in items
    ]


def _migration(result: Json) -> str:
    if not result["changed"]:
        return "The schema is already in force."
    lines = _steps(result["steps"])
    lines += [f"{name.replace('_', ' ')}: {result[name]:,}" for name in _COUNTS if result.get(name)]
    lines += [f"    {plain(example)}" for example in result.get("examples", ())]
    if not result.get("dry_run"):
        lines.append(f"Schema version {plain(result['version'])} is in force.")
    elif result["refusal"]:
        lines.append(f"Applying this would be refused: {plain(result['refusal'].partition(': ')[2])}")
    return "\n".join(lines)


def _question(trial: Json) -> str | None:
    """Only a migration that would go ahead, and change what is stored, is worth asking about."""
    return "Migrate these?" if not trial["refusal"] and any(map(trial.get, _COUNTS)) else None


@schema.command()
@click.argument("file")
@click.option("--plan", metavar="FILE", help="A file of renames and conversions.")
@click.option("--strict/--no-strict", default=None, help="Refuse types that the schema does not declare.")
@_allow_loss
@options.deciding
def apply(cli: Invocation, file: str, plan: str | None, **arguments: Any) -> None:
    """Put a schema in force, and migrate the stored records to it.

    xm schema apply tasks
    xm schema apply people.yml --plan renames.yml --dry-run
    """
    arguments |= schema_source(file)
    if plan is not None:
        arguments |= {"plan": read_text(plan), "plan_filename": plan}
    cli.decide("schema.apply", _migration, _question, **arguments)


@schema.command()
@_allow_loss
@options.deciding
def rollback(cli: Invocation, **arguments: Any) -> None:
    """Take back the last schema change, with what it did to records.

    xm schema rollback --dry-run
    """
    cli.decide("schema.rollback", _migration, _question, **arguments)


@schema.command()
@click.argument("file")
def validate(cli: Invocation, file: str) -> None:
    """Check a schema without applying it.

    xm schema validate people.yml
    """

    def as_text(result: Json) -> str:
        objects, relations = (", ".join(result[name]) or "none" for name in ("objects", "relations"))
        return plain(f"Valid. Objects: {objects}. Relations: {relations}.")

    cli.run("schema.validate", as_text, **schema_source(file))


@schema.command(calls="schema.show")
@click.option(
    "--format", type=click.Choice(["xmd", "json-schema", "shacl"]), help="The language to print it in (xmd)."
)
def show(result: Json) -> str:
    """Print the space's schema.

    xm schema show --format json-schema
    """
    if "text" not in result:
        return json.dumps(result, indent=2)
    return output.lines(result["text"] or "This space has no schema, so it takes any type.")


@schema.command(calls="schema.history")
@options.paged
def history(page: Json) -> str:
    """List the versions of the schema.

    xm schema history
    """
    rows = (
        [item["version"], output.time(item["recorded_at"]), item["status"], "; ".join(_steps(item["steps"]))]
        for item in page["items"]
    )
    return output.listing(page, "schema", ["VERSION", "TIME", "STATUS", "STEPS"], rows)


@schema.command()
@click.argument("words", nargs=-1, metavar="TEXT")
@click.option("--sample", metavar="FILE", help="Data or texts that the schema should hold.")
@click.option("--revise", is_flag=True, help="Start from the space's schema.")
def generate(cli: Invocation, words: tuple[str, ...], sample: str | None, revise: bool) -> None:
    """Have a language model write a schema. It is printed, not applied.

    xm schema generate "Customers, their plans and their tickets" > support.yml
    xm schema generate --revise "Also keep scheduled changes of plan"
    """
    cli.run(
        "schema.generate",
        lambda result: output.lines(result["text"]),
        description=options.text_of(*words),
        sample=sample and next(read_chunks(sample), ""),
        revise=revise,
    )


def _difference(found: Json) -> list[str]:
    if found["problem"] == "differs":
        return [
            f"{found['type']}.{name}: expected {shown(each['expected'])}, got {shown(each['got'])}"
            for name, each in found["fields"].items()
        ]
    if "message" in found:
        return [found["message"]]
    return [f"{found['problem']} {found['type']} {shown(found['values'])}"]


def _outcome(result: Json) -> str:
    lines = []
    for item in result["items"]:
        lines.append(f"{'ok  ' if item['passed'] else 'FAIL'} {item['place']}: {item['text'][:70]}")
        lines += [f"     {line}" for found in item["differences"] for line in _difference(found)]
        lines += [f"     dropped {each['what']}: {each['reason']}" for each in item["dropped"]]
    return output.joined(*lines, f"{result['passed']} of {result['total']} cases pass")


@schema.command()
@click.argument("file")
@click.option("--schema", metavar="FILE", help="Test this schema, not the space's.")
@options.mode
def test(cli: Invocation, file: str, schema: str | None, **arguments: Any) -> None:
    """Check that a model extracts the records that you expect.

    xm schema test cases.yml
    """
    chosen = {f"schema_{name}": value for name, value in schema_source(schema).items()} if schema else {}
    result = cli.client().call("schema.test", text=read_text(file), filename=file, **chosen, **arguments)
    cli.show(result, _outcome)
    if result["passed"] < result["total"]:
        sys.exit(1)


def _suggestion(result: Json) -> str:
    if result["id"] is None:
        return "No fact or question has fallen outside the schema."
    gaps = [plain(f"{kind}: {gap}") for each in result["gaps"] for kind, gap in each.items()]
    pinned = f" --shown {token}" if (token := result["migration"].get("shown")) else ""
    decide = plain(f"Decide with 'xm schema suggest --accept {result['id']}{pinned}' or --reject.")
    return "\n".join([*gaps, "", plain(result["reason"]), _migration(result["migration"]), decide])


@schema.command()
@click.option("--accept", metavar="ID", help="Apply the suggestion.")
@click.option("--reject", metavar="ID", help="Discard it, with the gaps that it was made for.")
@_allow_loss
@options.deciding
def suggest(cli: Invocation, accept: str | None, reject: str | None, **arguments: Any) -> None:
    """Suggest a migration for facts and questions that did not fit.

    xm schema suggest
    """
    if accept and reject:
        raise InvalidInput("give --accept or --reject, not both")
    if not accept and (arguments["dry_run"] or arguments["shown"]):
        raise InvalidInput("--dry-run and --shown go with --accept")
    if accept:
        cli.decide("schema.accept", _migration, _question, id=accept, **arguments)
    elif reject:
        cli.run("schema.reject", lambda result: f"Rejected {plain(result['id'])}", id=reject)
    else:
        cli.run("schema.suggest", _suggestion)
