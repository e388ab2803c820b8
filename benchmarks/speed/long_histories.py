"""Work on one record with a long history or many links, at one size and at ten times that.

Argument: the smaller size (500).
"""

import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import new_node, report, timed, without_embedder

import xm

SCHEMA = """
objects:
  Person:
    fields: {name: {type: str}, city: {type: str}, salary: {type: int}}
    primary_key: [name]
  Firm:
    fields: {name: {type: str}}
    primary_key: [name]
relations:
  Job:
    objects: {person: {type: Person, on_delete: cascade}, firm: {type: Firm, on_delete: cascade}}
    keys: {one: [person]}
"""

# Fills a space, and returns the work to time. The second client sees only a part of the space.
Case = Callable[[xm.Client, Callable[..., xm.Client], int], Callable[[], object]]


def ago(hours: int) -> str:
    return (datetime(2025, 1, 1, tzinfo=UTC) - timedelta(hours=hours)).isoformat()


def facts(size: int) -> list[dict[str, object]]:
    values = ({"name": "Ada", "city": f"town {n}"} for n in range(size))
    return [{"op": "put", "type": "Person", "values": each, "at": ago(n)} for n, each in enumerate(values)]


def jobs(size: int) -> list[dict[str, object]]:
    roles = ({"person": "Ada", "firm": f"firm {n}"} for n in range(size))
    return [{"op": "link", "type": "Job", "roles": each, "at": ago(n)} for n, each in enumerate(roles)]


def firms(owner: xm.Client, size: int) -> None:
    owner.apply([{"op": "put", "type": "Firm", "values": {"name": f"firm {n}"}} for n in range(size)])


def hub(owner: xm.Client, size: int) -> None:
    firms(owner, size)
    roles = ({"source": f"firm {n}", "target": "Ada"} for n in range(size))
    owner.apply([{"op": "link", "type": "pays", "roles": each, "at": ago(n)} for n, each in enumerate(roles)])


def history(owner: xm.Client, batches: list[list[dict[str, object]]]) -> None:
    for each in batches:
        owner.apply(each)
    owner.search("Ada town", pools=["notes", "transitions"])
    owner.create("Firm", {"name": "last"})


CASES: dict[str, Case] = {
    "Back-dated facts, newest first, in one batch": lambda owner, part, size: (
        lambda: owner.apply(facts(size))
    ),
    "The same, proposed by a part": lambda owner, part, size: lambda: part("propose").apply(facts(size)),
    "The same, one request each": lambda owner, part, size: (
        lambda: [owner.apply([each]) for each in facts(size)]
    ),
    "Back-dated links with one key": lambda owner, part, size: (
        firms(owner, size) or (lambda: owner.apply(jobs(size)))
    ),
    "`context` over a record's versions": lambda owner, part, size: (
        history(owner, [[each] for each in reversed(facts(size))])
        or (lambda: owner.context("Ada changed town"))
    ),
    "The same, if one batch wrote them all": lambda owner, part, size: (
        history(owner, [facts(size)]) or (lambda: owner.context("Ada changed town"))
    ),
    "All pages of a hub's links, backlinks and history, for a part": lambda owner, part, size: (
        hub(owner, size) or (lambda: all_pages(part("read", "history")))
    ),
    "Dry run of undoing a hub's links": lambda owner, part, size: (
        hub(owner, size) or (lambda: owner.undo(dry_run=True))
    ),
}


def all_pages(client: xm.Client) -> None:
    for listing in (client.links, client.backlinks, client.history):
        list(client.each(listing, "Ada"))


def measure(home: Path, space: str, case: Case, size: int) -> float:
    with xm.connect(home, space=space) as owner:
        owner.call("schema.apply", text=SCHEMA)
        owner.create("Person", {"name": "Ada", "salary": 1})

        def part(*permissions: str) -> xm.Client:
            made = owner.call("cap.attenuate", permissions=permissions, hide=["salary"])
            return xm.connect(home, cap=made["id"])

        return timed(case(owner, part, size))


def main() -> None:
    small = int(sys.argv[1]) if sys.argv[1:] else 500
    without_embedder()
    with new_node() as node:
        for n, (name, case) in enumerate(CASES.items()):
            few, many = (measure(node.home, f"s{n}-{size}", case, size) for size in (small, 10 * small))
            figure = f"{few:,.0f} ms, {many:,.0f} ms: {many / few:.1f}x"
            report(f"{name}: {small:,} and {10 * small:,}", figure, "15x")


if __name__ == "__main__":
    main()
