from collections.abc import Callable
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.errors import InvalidInput


@click.group(cls=Group)
def link() -> None:
    """Link records to each other."""


_ends = options.together(
    click.argument("ends", nargs=-1, metavar="FROM TO"),
    click.option("-t", "--type", required=True, help="The link's type, or a schema relation."),
    click.option("--role", "roles", multiple=True, metavar="ROLE=REF", help="A role of a schema relation."),
    options.writing,
)


def _roles(ends: tuple[str, ...], roles: tuple[str, ...]) -> Json:
    if len(ends) != 2 and (ends or not roles):
        raise InvalidInput("name two records, FROM and TO, or each role with --role ROLE=REF")
    return options.unique([*zip(("source", "target"), ends, strict=False), *options.pairs(roles, "--role")])


def _done(verb: str) -> Callable[[Json], str]:
    return lambda result: f"{verb} {output.link(result)}" if "source" in result else output.receipt(result)


@link.command()
@_ends
def create(cli: Invocation, ends: tuple[str, ...], roles: tuple[str, ...], **arguments: Any) -> None:
    """Link two records, or make a schema relation.

    xm link create billing-api orders-db -t depends-on
    xm link create -t Review --role paper=Attention --role reviewer=Ada
    """
    cli.run("link.create", _done("Linked"), roles=_roles(ends, roles), **arguments)


@link.command()
@_ends
def delete(cli: Invocation, ends: tuple[str, ...], roles: tuple[str, ...], **arguments: Any) -> None:
    """Delete a link. It stays in history.

    xm link delete billing-api orders-db -t depends-on
    """
    cli.run("link.delete", _done("Unlinked"), roles=_roles(ends, roles), **arguments)


@link.command("list", calls="link.list")
@click.argument("ref", required=False)
@click.option("-t", "--type", help="Only links of this type.")
@options.as_of
@options.paged
def list_(page: Json) -> str:
    """List the links of one record, or all links.

    xm link list billing-api
    """
    rows = ([output.time(item["at"]), output.link(item)] for item in page["items"])
    return output.listing(page, "links", ["SINCE", "LINK"], rows)
