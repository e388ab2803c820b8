"""xm proposal"""

from typing import Any

import click

from xm.api import Json
from xm.cli import base, text
from xm.cli.base import Options


@click.group("proposal", cls=base.Group)
def proposal() -> None:
    """Review the writes that holders of `propose` have sent."""


def _proposals(page: Json) -> str:
    lines = []
    for item in page["items"]:
        who = f"{item['capability_name'] or item['capability']} (node {item['node'][:10]})"
        lines.append(
            text.plain(f"{item['id']}  {item['status']}  {text.time(item['created_at'])}  from {who}")
        )
        lines += [f"  {name}: {text.plain(item[name])}" for name in ("at", "source") if item.get(name)]
        lines += [f"  {line}" for line in text.changes(item.get("changes", []))]
        if "shown" in item:
            lines.append(
                text.plain(f"  for just this: xm proposal accept {item['id']} --shown {item['shown']}")
            )
        if "problem" in item:
            lines.append(f"  cannot be applied now: {text.plain(item['problem'])}")
    return "\n".join(lines) + text.more(page) or "No proposals."


@proposal.command("list")
@click.option("--all", is_flag=True, help="Also those already accepted or rejected.")
@base.paged
def list_(options: Options, **arguments: Any) -> None:
    """Show each waiting proposal as a diff.

    \b
    xm proposal list
    """
    options.run("proposal.list", _proposals, **arguments)


@proposal.command()
@click.argument("id")
@base.deciding
def accept(options: Options, **arguments: Any) -> None:
    """Apply a proposal, in its author's name.

    \b
    xm proposal accept ID
    """
    options.decide("proposal.accept", text.batch, lambda _: "Accept this?", **arguments)


@proposal.command()
@click.argument("id")
def reject(options: Options, id: str) -> None:
    """Discard a proposal.

    \b
    xm proposal reject ID
    """
    options.run("proposal.reject", lambda result: f"Rejected {text.plain(result['id'])}", id=id)
