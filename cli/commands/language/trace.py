import click

from xm.api import Json
from xm.cli import output
from xm.cli.command import Command
from xm.cli.output import plain


@click.command(cls=Command, calls="trace")
@click.argument("id")
def trace(result: Json) -> str:
    """Show the model calls behind a job or a question: stages, retries, queries, tokens and cost.

    xm trace ID
    """

    def row(step: Json) -> list[object]:
        said = "  ".join(plain(step[name]) for name in ("query", "error") if name in step)
        usage = map(step.get, ("model", "seconds", "tokens_in", "tokens_out"))
        return [step["run"], step["stage"], *usage, said]

    cost = "unknown" if result["cost"] is None else f"${result['cost']:.6f}"
    cached = f" ({result['tokens_cached']:,} cached)" if result.get("tokens_cached") else ""
    tokens = f"{result['tokens_in']:,} tokens in{cached}, {result['tokens_out']:,} out"
    total = f"{result['calls']} calls, {tokens}, cost {cost}"
    header = ["RUN", "STAGE", "MODEL", "SECONDS", "IN", "OUT", "QUERY OR ERROR"]
    return f"{output.table((), [header, *map(row, result['steps'])])}\n{plain(total)}"
