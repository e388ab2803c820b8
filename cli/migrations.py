"""What the schema commands share: showing a migration, and accepting its losses."""

import click

from xm.api import Json
from xm.cli import text

_COUNTS = (
    *("records_touched", "values_unconvertible", "values_dropped", "records_deleted"),
    *("links_deleted", "key_collisions", "required_missing"),
)

allow_loss = click.option("--allow-loss", is_flag=True, help="Drop what does not fit. It stays in history.")


def steps(items: list[Json]) -> list[str]:
    return [
        text.plain(f"{s['action']} {s['kind']} {s['name']}" + (f": {s['detail']}" if s["detail"] else ""))
        for s in items
    ]


def migration(result: Json) -> str:
    if not result["changed"]:
        return "The schema is already in force."
    lines = steps(result["steps"])
    lines += [f"{name.replace('_', ' ')}: {result[name]:,}" for name in _COUNTS if result.get(name)]
    lines += [f"    {text.plain(example)}" for example in result.get("examples", ())]
    if not result.get("dry_run"):
        lines.append(f"Schema version {text.plain(result['version'])} is in force.")
    elif result["refusal"]:
        lines.append(f"Applying this would be refused: {text.plain(result['refusal'].partition(': ')[2])}")
    return "\n".join(lines)


def question(trial: Json) -> str | None:
    """Only a migration that would go ahead, and change what is stored, is worth asking about."""
    return "Migrate these?" if not trial["refusal"] and any(map(trial.get, _COUNTS)) else None
