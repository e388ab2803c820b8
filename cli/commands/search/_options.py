"""The options that search, context and ask share."""

import click

from xm.cli import options

_SIGNALS = (
    *("keywords", "meaning", "entities", "time", "links"),
    *("neighbours", "freshness", "speaker", "standing"),
)


asking_peers = options.together(
    options.listed("--peers", metavar="A,B|all", help="Ask these peers too."),
    click.option(
        "--peer-timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="How long peers may take.",
    ),
)

narrowing = options.together(
    options.repeated("-t", "--type", "types", metavar="TYPE", help="Only records of these types."),
    options.filters,
    options.in_session,
    options.repeated("--join", metavar="SPACE", help="Search this space too, in one ranking."),
)

searching = options.together(
    narrowing,
    options.repeated(
        "--pool",
        "pools",
        type=click.Choice(["events", "notes", "transitions"]),
        help="Only these kinds of result.",
    ),
    click.option("--since", metavar="TIME", help="Only what happened since then."),
    click.option("--until", metavar="TIME", help="Only what happened by then."),
    click.option(
        "--expand", type=click.Choice(["queries", "hyde"]), help="Have a language model reword the text."
    ),
    options.repeated("--without", type=click.Choice(_SIGNALS), help="Switch a ranking signal off."),
    options.memory_types,
    click.option("--archived", is_flag=True, help="Also what is archived or has expired."),
    options.as_of,
    asking_peers,
)
