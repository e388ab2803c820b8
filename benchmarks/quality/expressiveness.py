"""Whether batches and SPARQL can express the corporate and finance scenarios of xmemory-ai/datasets.

The files in scenarios/ give one batch for each write of a scenario and one query for each read, in the
scenario's order. A model wrote them, reading the scenario. No language is processed when they run, so
the result says what the engine can express and nothing about extraction accuracy.
"""

import argparse
from pathlib import Path
from typing import Any

import yaml
from harness import new_node, report

import xm


def answer(client: xm.Client, step: dict[str, Any]) -> set[str]:
    result = client.sparql(step["read"])
    if "boolean" in result:
        return {"yes" if result["boolean"] else "no"}
    values = {term["value"] for row in result["results"]["bindings"] for term in row.values()}
    return values or {step.get("if_empty", "")}


def play(client: xm.Client, folder: Path) -> tuple[int, int]:
    client.apply_schema(folder / "schema.yml")
    ours = yaml.safe_load((Path(__file__).parent / "scenarios" / f"{folder.name}.yml").read_text())
    right = asked = 0
    for theirs, step in zip(yaml.safe_load((folder / "data.yml").read_text()), ours, strict=True):
        if "write" in theirs:
            client.apply(step["write"], source=theirs["write"]["query"])
            continue
        expected, got = set(theirs["read"]["labels"]["single_answer"].split(", ")), answer(client, step)
        asked += 1
        right += got == expected
        if got != expected:
            print(f"{theirs['read']['query']} Expected {expected}, got {got}")
    return right, asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds corporate/ and finance/")
    data = parser.parse_args().data
    with new_node() as node:
        for name in ("corporate", "finance"):
            right, asked = play(xm.connect(node.home, space=name), data / name)
            report(f"Labelled answers expressed, {name}", f"{right} of {asked}")


if __name__ == "__main__":
    main()
