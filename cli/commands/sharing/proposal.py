from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.output import plain


@click.group(cls=Group)
def proposal() -> None:
    """Accept or reject the writes that others have proposed.

    They come from capabilities with the permission `propose`.
    """


@proposal.command("list", calls="proposal.list")
@click.option("--all", is_flag=True, help="Also those already accepted or rejected.")
@options.paged
def list_(page: Json) -> str:
    """Show each waiting proposal as a diff. A proposer sees what became of its own proposals.

    xm proposal list
    xm --remote LINK proposal list
    """
    lines = []
    for item in page["items"]:
        who = f"{item['capability_name'] or item['capability']} (node {item['node'][:10]})"
        lines.append(plain(f"{item['id']}  {item['status']}  {output.time(item['created_at'])}  from {who}"))
        lines += [f"  {name}: {plain(item[name])}" for name in ("at", "source", "reason") if item.get(name)]
        lines += [f"  {line}" for line in output.changes(item.get("changes", []))]
        if "changes" not in item:
            lines += [f"  {plain(change)}" for change in item.get("request", ())]
        if "shown" in item:
            lines.append(plain(f"  for just this: xm proposal accept {item['id']} --shown {item['shown']}"))
        if "problem" in item:
            lines.append(f"  cannot be applied now: {plain(item['problem'])}")
    return "\n".join(lines) + output.more(page) or "No proposals."


@proposal.command()
@click.argument("id")
@options.deciding
def accept(cli: Invocation, **arguments: Any) -> None:
    """Apply a proposal, in its author's name.

    xm proposal accept ID
    """
    cli.decide("proposal.accept", output.batch, lambda _: "Accept this?", **arguments)


@proposal.command(calls="proposal.reject")
@click.argument("id")
@click.option("--reason", metavar="TEXT", help="Why. The proposer is shown this.")
def reject(result: Json) -> str:
    """Discard a proposal.

    xm proposal reject ID --reason "That is the old address"
    """
    return f"Rejected {plain(result['id'])}"
