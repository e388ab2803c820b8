import click

from xm.api import Json
from xm.cli import output
from xm.cli.command import Command, Invocation
from xm.cli.commands.admin._model_check import try_model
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


def _working(result: Json) -> str:
    model = result["model"]
    return plain(
        f"{model['name']} read a text and answered a question in {model['seconds']} s: "
        f"{model['calls']} calls, {model['tokens_in']:,} tokens in, {model['tokens_out']:,} out."
    )


@click.command(cls=Command)
@click.option("--wait", is_flag=True, help="Return once the indexes have caught up.")
@click.option("--rebuild", is_flag=True, help="Rebuild all derived data from the journal.")
@click.option(
    "--model", is_flag=True, help="Instead, try the language model with one small write and question."
)
def doctor(cli: Invocation, wait: bool, rebuild: bool, model: bool) -> None:
    """Check the home, and rebuild what is damaged or missing.

    With --cap or --remote, only the search index is checked.

    xm doctor --wait
    xm doctor --rebuild
    xm doctor --model
    """
    client = cli.client()
    if model:
        cli.show({"model": try_model(client)}, _working)
        return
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
