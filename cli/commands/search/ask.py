from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.cli.commands.search._options import asking_peers, narrowing
from xm.cli.output import plain


def _evidence(result: Json) -> str:
    lines = []
    for record in result["evidence"]:
        origin = f"[{record['peer']}] " if record.get("peer") else ""
        line = f"{origin}{output.day(record['at'])} {record['type']} {record['id']}  {output.found(record)}"
        lines.append(plain(line))
        lines += [f"    {output.transition(record['transition'])}"] if "transition" in record else []
        lines += [f"    {output.link(link)}" for link in record["links"]]
    return "\n".join(lines) or "Nothing stored matches the question."


def _caveats(result: Json) -> list[str]:
    return [
        plain(f"Caveat, written on {output.day(each['at'])} and in no record: {each['passage']}")
        for each in result.get("caveats", ())
    ]


def _answer(result: Json) -> str:
    reported = [plain(f"{p['name']} reports: {p['answer']}") for p in result.get("peers", ()) if p["answer"]]
    if result["answer"] is None:
        return "\n".join([*reported, *_caveats(result), _evidence(result)])
    lines = [output.lines(result["answer"]), *reported, *_caveats(result), ""]
    if result["mode"] == "sparql":
        lines.append(plain(f"Query: {' '.join(result['sparql'].split())}"))
    lines += [plain(f"Quote: {quote}") for quote in result.get("quotes", ())]
    lines.append(plain(f"Trace: {result['trace']}"))
    return "\n".join([*lines, *(["Evidence:", _evidence(result)] if result["evidence"] else [])])


def _rows(result: Json) -> str:
    names = list(dict.fromkeys(name for row in result["rows"] for name in row))
    table = output.table(names, ([row.get(name) for name in names] for row in result["rows"]))
    return "\n".join([table or "No rows.", *_caveats(result)])


_ANSWER_FORMS = {"answer": _answer, "rows": _rows, "records": _evidence}


@click.command(cls=Command)
@click.argument("words", nargs=-1, required=True, metavar="QUESTION")
@click.option(
    "--format",
    type=click.Choice(list(_ANSWER_FORMS)),
    default="answer",
    help="What to print. --json has all three.",
)
@click.option("--limit", type=click.IntRange(1, 100), metavar="N", help="Records of evidence (10).")
@narrowing
@asking_peers
@options.as_of
def ask(cli: Invocation, words: tuple[str, ...], format: str, **arguments: Any) -> None:
    """Answer a question in plain language, with the evidence.

    It shows its query too. Without a language model, it shows only the evidence.

    xm ask "What does billing-api depend on?"
    """
    cli.run("ask", _ANSWER_FORMS[format], question=options.text_of(*words), **arguments)
