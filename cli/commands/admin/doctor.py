import click

from xm.api import Json
from xm.cli import output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import XmError


def _health(result: Json) -> str:
    rows = ([each["name"], each["passages"], each["unembedded"]] for each in result["spaces"])
    lines = [output.table(["SPACE", "PASSAGES", "NOT EMBEDDED"], rows)] if result["spaces"] else []
    notes = [f"Embedder: {result['embedder']}"] if result["embedder"] else []
    notes += [f"Mended: {each}" for each in result.get("mended", ())]
    notes += [f"Problem: {each['message']}; {each['advice']}" for each in result.get("problems", ())]
    notes += ["The home is healthy."] if result.get("healthy") else []
    return "\n".join([*lines, *map(plain, notes)])


@click.command(cls=Command)
@click.option("--wait", is_flag=True, help="Return once the indexes have caught up.")
@click.option("--rebuild", is_flag=True, help="Make everything that is derived again from the journal.")
def doctor(cli: Invocation, wait: bool, rebuild: bool) -> None:
    """Check the home, and rebuild what is damaged or missing. A capability checks only its search index.

    xm doctor --wait
    xm doctor --rebuild
    """
    client = cli.client()
    checked = client.call("doctor.check", rebuild=rebuild) if cli.is_owner or rebuild else {}
    problems = checked.get("problems")
    try:
        indexes = client.call("doctor", wait=wait)
    except XmError:
        if not problems:
            raise
        indexes = {"caught_up": False, "embedder": None, "spaces": []}
    cli.show(indexes | checked, _health)
    if problems:
        first, more = problems[0], f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
        raise XmError(f"the home needs attention: {first['advice']}{more}", problems=problems)
