import click

from xm.api import Json
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput


@click.command(cls=Command)
@click.argument("ref")
@click.option("--helped", is_flag=True, help="It was of use.")
@click.option("--misled", is_flag=True, help="It was wrong, or in the way.")
def feedback(cli: Invocation, ref: str, helped: bool, misled: bool) -> None:
    """Say whether a record helped or misled, to change its rank.

    xm feedback ID --helped
    """
    if helped == misled:
        raise InvalidInput("give --helped or --misled")

    def as_text(result: Json) -> str:
        return plain(f"{result['id']}: trust {result['trust']}" if "trust" in result else result["id"])

    cli.run("feedback", as_text, ref=ref, helped=helped)
