import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.output import plain
from xm.errors import Conflict
from xm.transfer import download, save

_ids = click.argument("ids", nargs=-1, metavar="[ID]...")
_all = click.option("--all", "all_", is_flag=True, help="Every write that is set aside.")


@click.group(cls=Group)
def outbox() -> None:
    """Review the writes that are not yet synced, or were refused.

    They wait for a home node or a peer. One that it refuses is set aside, for you to retry or drop.
    """


def _change(step: Json) -> str:
    values = "  ".join(f"{name}={output.shown(value)}" for name, value in step.get("values", {}).items())
    return " ".join(filter(None, [step.get("mark", step["op"]), step.get("type"), step["id"], values[:200]]))


def _write(item: Json) -> str:
    state = "waiting" if item["reason"] is None else f"set aside: {item['reason']}"
    head = f"{item['id']}  {output.time(item['made_at'])}  {item['operation']} in {item['space']}, {state}"
    more = item["changes"] - len(item["examples"])
    lines = [*map(_change, item["examples"]), *([f"and {more:,} more"] if more else [])]
    return "\n".join(map(plain, [head, *(f"    {line}" for line in lines)]))


@outbox.command("list", calls="outbox.list")
@options.paged
def list_(page: Json) -> str:
    """List waiting and refused writes, of all spaces or of --space.

    xm outbox list
    """
    return ("\n".join(map(_write, page["items"])) or "The outbox is empty.") + output.more(page)


@outbox.command()
@_ids
@_all
@click.option(
    "--force",
    is_flag=True,
    help="Use your own authority, skip version checks, and set aside only what still fails.",
)
def retry(cli: Invocation, ids: list[str], all_: bool, force: bool) -> None:
    """Try refused writes again, as new writes.

    xm outbox retry --all
    """
    result = cli.client().call("outbox.retry", ids=list(ids), all=all_, force=force)
    cli.show(result, lambda _: f"Retried {output.count(len(result['retried']), 'write')}")
    if failed := result["failed"]:
        first, reason = next(iter(failed.items()))
        advice = "" if force else "; --force retries with your authority, over what has changed since"
        raise Conflict(
            f"still set aside: {output.count(len(failed), 'write')}, such as {first}: {reason}{advice}"
        )


@outbox.command()
@_ids
@_all
@click.option(
    "-o", "--output", "path", metavar="FILE", default="-", help="Write there, not to standard output."
)
def export(cli: Invocation, ids: list[str], all_: bool, path: str) -> None:
    """Print refused writes as JSON Lines. Each has a line with the reason, then one for each change.

    xm outbox export --all -o refused.jsonl
    """
    client = cli.client()
    save(download(client.call, client.call("outbox.export", ids=list(ids), all=all_)["download"]), path)


@outbox.command()
@_ids
@_all
@options.yes
def drop(cli: Invocation, ids: list[str], all_: bool, yes: bool) -> None:
    """Erase refused writes.

    xm outbox drop --all --yes
    """
    confirm("Erase these writes?", yes=yes)
    cli.run(
        "outbox.drop",
        lambda result: f"Dropped {output.count(len(result['dropped']), 'write')}",
        ids=list(ids),
        all=all_,
    )
