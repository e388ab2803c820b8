import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command

_VERBS = {
    "duplicate": "repeats",
    "contradicted": "is contradicted by",
    "decayed": "has decayed",
    "related": "is related to",
    "distilled": "was distilled",
}


@click.command(cls=Command, calls="consolidate")
@options.dry_run
def consolidate(result: Json) -> str:
    """Tidy a space by archiving duplicate and stale records.

    It also lists similar notes for you to decide on. With a language model, it turns episodes into
    procedures.

    xm consolidate --dry-run
    """

    def named(record: Json | None) -> str:
        return f"'{record['label']}' [{record['id']}]" if record else ""

    lines = [
        f"{named(change)} {_VERBS[change['action']]} {named(change.get('by'))}"
        for change in result["changes"]
    ]
    for each in result["offers"]:
        lines.append(f"Both stay. If '{each['by']['label']}' says all of '{each['label']}':")
        lines.append(f"  xm node archive {each['id']} --into {each['by']['id']}")
    if result["offers"]:
        lines.append("Where one replaces the other, leave out --into.")
    nothing = "Nothing was changed" if result["offers"] else "Nothing to consolidate"
    counts = ", ".join(f"{result[name]:,} {name}" for name in _VERBS if result[name]) or nothing
    undo = f"; 'xm undo {result['id']}' reverses it" if result["id"] else ""
    return output.joined(*lines, f"{counts}{undo}.")
