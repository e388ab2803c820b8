"""What xm itself adds to a write and a question in plain language, and how large its prompts are.

The model is a loopback server with scripted replies, reached through litellm. Its time is included, and
the figures say nothing about accuracy.
"""

import itertools
import json
import os
import random
import statistics
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness import Node, new_node, report, sentences, timed

import xm

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

from model_server import ModelServer, Request

ROUNDS = 60
WARM_UP = 5

SCHEMA = """
objects:
  Person:
    description: Someone who works on projects.
    fields:
      name: {type: str, required: true}
      notes: {type: str}
      hours: {type: int, description: Hours worked in a week.}
    primary_key: [name]
  Project:
    description: A piece of work with a name.
    fields:
      name: {type: str, required: true}
      notes: {type: str}
    primary_key: [name]
relations:
  Assignment:
    description: A person works on a project.
    objects:
      person: {type: Person, on_delete: cascade}
      project: {type: Project, on_delete: cascade}
"""


class Space:
    """One record in ten is a project, and each person is assigned to one."""

    def __init__(self, node: Node, model: ModelServer, count: int) -> None:
        self._model, self._rng, self._texts = model, random.Random(1), sentences()
        self._client = xm.connect(node.home, space=str(count))
        self._client.call("schema.apply", text=SCHEMA)
        self._used: set[str] = set()
        self._projects = [self._new_name() for _ in range(count // 10)]
        self._people = [self._new_name() for _ in range(count - count // 10)]
        puts = [
            {"op": "put", "type": kind, "values": {"name": name, "notes": next(self._texts)}}
            for kind, names in (("Project", self._projects), ("Person", self._people))
            for name in names
        ]
        links = [
            {"op": "link", "type": "Assignment", "roles": {"person": person, "project": project}}
            for person, project in zip(self._people, itertools.cycle(self._projects))
        ]
        for changes in (puts, links):
            for start in range(0, len(changes), 2_000):
                self._client.apply(changes[start : start + 2_000])

    def _new_name(self) -> str:
        while (name := " ".join(next(self._texts).split()[:2]).title()) in self._used:
            pass
        self._used.add(name)
        return name

    def write(self) -> float:
        """Creates a person, and updates and links a project that the prompt has to show."""
        person, project, notes = self._new_name(), self._rng.choice(self._projects), next(self._texts)

        def reading(request: Request) -> object:
            known = request.payload["known_records"]
            id_ = next(each["id"] for each in known if each["values"]["name"] == project)
            roles = [{"role": "person", "id": "n1"}, {"role": "project", "id": id_}]
            return {
                "records": [
                    {"id": "n1", "type": "Person", "quote": person},
                    {"id": id_, "type": "Project", "quote": project},
                ],
                "values": [
                    {"id": "n1", "field": "name", "value": person, "quote": person},
                    {"id": "n1", "field": "hours", "value": "32", "quote": "32 hours"},
                    {"id": id_, "field": "notes", "value": notes, "quote": notes},
                ],
                "links": [{"type": "Assignment", "roles": roles, "quote": "works"}],
            }

        def work() -> None:
            result = self._client.write(f"{person} works 32 hours on {project}, now about {notes}.")
            assert len(result["changes"]) == 3 and not result["dropped"], result

        self._model.will_say(reading)
        return timed(work)

    def ask(self) -> float:
        """A join over a relation, with its evidence."""
        person = self._rng.choice(self._people)
        query = (
            f"SELECT ?name ?evidence {{ ?who xm:name {json.dumps(person)} . "
            "?a xm:person ?who; xm:project ?evidence . ?evidence xm:name ?name }"
        )

        def work() -> None:
            result = self._client.ask(f"Which project does {person} work on?")
            assert result["answer"] in self._projects, result

        self._model.will_say({"kind": "query", "sparql": query})
        return timed(work)


def measure(model: ModelServer, what: str, work: Callable[[], float]) -> None:
    for _ in range(WARM_UP):
        work()
    times, prompts = [], []
    for _ in range(ROUNDS):
        times.append(work())
        (request,) = model.requests
        prompts.append("".join(message["content"] for message in request["messages"]))
    tokens = statistics.median(map(tokens_in, prompts))
    lasting = tokens_in(os.path.commonprefix(prompts))  # noqa: RUF071
    prompt = f"prompts of {tokens:,.0f} tokens, of which the first {lasting:,} never change"
    report(what, f"{statistics.median(times):.0f} ms; {prompt}", "50 ms")


def tokens_in(text: str) -> int:
    """In cl100k_base, which litellm carries."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    import litellm

    return len(litellm.encode("gpt-4", text))


def main() -> None:
    with closing(ModelServer()) as model, new_node() as node:
        # Variables, since the user's own would outrank a config file.
        os.environ |= {"XM_MODEL": "openai/scripted", "XM_API_BASE": model.url}
        spaces = {count: Space(node, model, count) for count in (100, 10_000)}
        node.settle()
        for count, space in spaces.items():
            measure(model, f"Question at {count:,} records", space.ask)
            measure(model, f"Write at {count:,} records", space.write)
        large = spaces[10_000]
        after = statistics.median((large.write(), large.ask())[1] for _ in range(ROUNDS // 2))
        report("Question straight after a write, at 10,000 records", f"{after:.0f} ms")


if __name__ == "__main__":
    main()
