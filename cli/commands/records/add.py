from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.output import plain
from xm.errors import InvalidInput


def _added(result: Json) -> str:
    new = [plain(f"{item['id']}  {item['role']}") for item in result["items"] if item["new"]]
    known = len(result["items"]) - len(new)
    summary = f"Added {output.count(len(new), 'message')}" + (f"; {known:,} stored before" if known else "")
    return "\n".join([*new, summary])


@click.command(cls=Command)
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--role", help="Who said the text (user).")
@click.option(
    "--messages", "file", metavar="FILE", help="A JSON list of messages with role and content, or -."
)
@click.option("-m", "--metadata", multiple=True, metavar="KEY=VALUE", help="Stored with each new message.")
@click.option("--no-extract", is_flag=True, help="Have no model read facts from them.")
@options.memory_type
@options.expires
@options.writing
def add(
    cli: Invocation,
    words: tuple[str, ...],
    role: str | None,
    file: str | None,
    metadata: tuple[str, ...],
    no_extract: bool,
    **arguments: Any,
) -> None:
    """Store the messages of a conversation. Those that an earlier call stored are skipped.

    xm --space user/ada add "I train on Mondays" -m app=gym
    xm --space user/ada --session chat-7 add --messages chat.json
    """
    if bool(words) == (file is not None) or (role and file):
        raise InvalidInput("give either a TEXT, perhaps with --role, or --messages FILE")
    messages = options.json_in(file) if file else {"role": role or "user", "content": options.text_of(*words)}
    if isinstance(messages, dict) and "messages" in messages:
        messages = messages["messages"]  # the body of a request to a chat API
    cli.run(
        "add",
        _added,
        messages=messages,
        metadata=options.unique(options.pairs(metadata, "--metadata")) or None,
        extract=False if no_extract else None,
        **arguments,
    )
