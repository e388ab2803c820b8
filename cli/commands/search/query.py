from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation
from xm.cli.commands.search import _diagrams
from xm.cli.output import plain


def _records(page: Json) -> str:
    rows = ([each["id"], each["type"], output.properties(each)] for each in page["items"])
    return output.listing(page, "records", ["ID", "TYPE", "PROPERTIES"], rows)


@click.group(cls=Group)
def query() -> None:
    """Find records by type, value, link or SPARQL."""


@query.command()
@click.option("-t", "--type", help="Only records of this type.")
@options.filters
@options.in_session
@click.option("--memory-type", type=options.MEMORY_TYPES, help="Only this kind of memory.")
@options.as_of
@options.paged
def nodes(cli: Invocation, **arguments: Any) -> None:
    """List records, oldest first.

    xm query nodes --type preference --filter user=ada
    """
    cli.run("query.nodes", _records, **arguments)


@query.command(calls="query.backlinks")
@click.argument("ref")
@options.as_of
@options.paged
def backlinks(page: Json) -> str:
    """List the records that link to a given record.

    xm query backlinks orders-db
    """
    rows = (
        [item["type"], item["source"]["id"], item["source"]["type"], output.properties(item["source"])]
        for item in page["items"]
    )
    return output.listing(page, "backlinks", ["LINK", "FROM", "TYPE", "PROPERTIES"], rows)


@query.command(calls="query.path")
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@options.as_of
def path(result: Json) -> str:
    """Show the shortest path between two records. It follows links in either direction.

    xm query path billing-api orders-db
    """
    return "\n".join(map(output.link, result["links"])) or "That is one record."


@query.command(calls="query.types")
@options.paged
def types(page: Json) -> str:
    """List the types in the space, with their counts and fields.

    xm query types
    """
    rows = ([item["type"], item["records"], ", ".join(item["fields"])] for item in page["items"])
    return output.listing(page, "types", ["TYPE", "RECORDS", "FIELDS"], rows)


_DRAWINGS = {"mermaid": _diagrams.mermaid, "dot": _diagrams.dot}


@query.command()
@click.argument("ref")
@click.option(
    "--format",
    type=click.Choice(list(_DRAWINGS), case_sensitive=False),
    default="mermaid",
    help="The language (mermaid).",
)
@click.option("--depth", type=click.IntRange(1, 10), metavar="N", help="Follow this many links (1).")
@click.option(
    "--limit", type=click.IntRange(1, 1000), metavar="N", help="Draw at most this many records (50)."
)
@options.as_of
def graph(cli: Invocation, format: str, **arguments: Any) -> None:
    """Draw a record's neighbourhood, as Mermaid or Graphviz source.

    xm query graph billing-api --depth 2 --format dot
    """
    result = cli.client().call("query.graph", **arguments)
    if result.get("truncated"):
        cli.notice("only the nearest records are drawn; raise --limit for more")
    cli.show(result, _DRAWINGS[format])


def _solutions(result: Json) -> str:
    if "boolean" in result:
        return plain(result["boolean"])
    names, rows = result["head"]["vars"], result["results"]["bindings"]
    if not (names and rows):
        return "One result, with no variables." if rows else "No results."
    return output.table(names, ([row.get(name, {}).get("value") for name in names] for row in rows))


@query.command()
@click.argument("query")
@click.option(
    "--timeout", type=click.FloatRange(0.001), metavar="SECONDS", help="Stop the query after this long (10)."
)
@options.repeated("--join", metavar="SPACE", help="Also query this space or mirror.")
@options.as_of
def sparql(cli: Invocation, query: str, **arguments: Any) -> None:
    """Run a read-only SPARQL query.

    xm query sparql "SELECT ?c WHERE { ?s a xm:preference ; xm:content ?c }"
    """
    cli.run("query.sparql", _solutions, query=options.text_of(query), **arguments)
