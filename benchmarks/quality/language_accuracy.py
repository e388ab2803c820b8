"""How well a model writes and answers through xm, on the sets of xmemory-ai/datasets (MIT).

Its extraction set is built on Cleanlab's structured-output benchmark (Apache-2.0). Each scenario and each
claim gets a space of its own in a temporary home. language_scoring.py states the scoring rule. A failure
is counted, what it leaves unanswered scores as wrong, and the run goes on. After a failed write, "nothing
stored" earns nothing for the rest of that scenario, since it may be true for the wrong reason. Misses go to
standard error.

The provider's key comes from its usual variable, and other settings from XM_ variables such as
XM_JUDGE_MODEL. A hosted model charges for the run; try --limit first.
"""

import argparse
import ast
import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from harness import new_node, report
from language_scoring import NONE, Record, Score, answer_items, field_items, items_of

import xm
from xm.api import Json
from xm.errors import NotFound, XmError

SETS = ("corporate", "finance", "splitwise", "extraction")


class Run:
    """One set's score, and what it cost."""

    def __init__(self, home: Path, mode: str, limit: int | None) -> None:
        self.score = Score()
        self.counts: Counter[str] = Counter()
        self.cost: float | None = 0.0
        self._home, self._mode, self._limit = home, mode, limit

    def is_over(self) -> bool:
        return self._limit is not None and self.score.cases >= self._limit

    def scenario(self, folder: Path) -> None:
        space, lost_a_write = f"scenario-{folder.name}", False
        with xm.connect(self._home, space=space) as client:
            # Traces are kept in the space, so it has to exist before its schema is generated.
            client.call("space.create", name=space)
            has_schema = self._set_up(client, folder)
            for step in _yaml(folder / "data.yml"):
                if self.is_over():
                    return
                if "read" in step:
                    question, label = step["read"]["query"], step["read"]["labels"]["single_answer"]
                    reply = self._call(client, "ask", question=question) if has_schema else None
                    got = answer_items(reply) if reply else set()
                    self._compare(question, items_of([label]), got - {NONE} if lost_a_write else got)
                elif has_schema:
                    written = self._call(client, "write", text=step["write"]["query"], mode=self._mode)
                    lost_a_write |= written is None

    def claims(self, folder: Path) -> None:
        with (folder / "insurance_claims_extraction.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        for number, row in enumerate(rows[: self._limit], start=1):
            with xm.connect(self._home, space=f"claim-{number}") as client:
                types = client.apply_schema(folder / "schema.json")["objects"]
                self._call(client, "write", text=row["claim_text"], mode=self._mode)
                got = [(kind, each["properties"]) for kind in types for each in client.nodes(kind)["items"]]
            expected = list(_labelled(ast.literal_eval(row["ground_truth"])))
            self._compare(f"Claim {number}", *field_items(expected, got))

    def _set_up(self, client: xm.Client, folder: Path) -> bool:
        if (folder / "schema.yml").exists():
            client.apply_schema(folder / "schema.yml")
            return True
        prose = _yaml(folder / "dataset.yml")["instance_setup"]["from_plaintext_description"]["description"]
        made = self._call(client, "schema.generate", description=prose)
        return bool(made and self._call(client, "schema.apply", text=made["text"]))

    def _call(self, client: xm.Client, operation: str, **arguments: Any) -> Json | None:
        """The result, or None after a failure. Model calls are counted either way."""
        try:
            result = client.call(operation, **arguments)
            unfinished = result.get("outcome") == "unanswered" or result.get("status") == "waiting_for_model"
            problem = result["note"] if unfinished else None
        except XmError as error:
            result, problem = error.details, error.message
        self.counts["dropped"] += len(result.get("dropped", ()))
        if trace := result.get("trace") or result.get("job") or result.get("id"):
            with suppress(NotFound):
                usage = client.call("trace", id=trace)
                self.counts.update({name: usage[name] for name in ("calls", "tokens_in", "tokens_out")})
                is_known = self.cost is not None and (usage["cost"] is not None or not usage["calls"])
                self.cost = (self.cost or 0) + (usage["cost"] or 0) if is_known else None
        if problem is None:
            return result
        self.counts[f"failed {operation.partition('.')[0]}"] += 1
        print(f"{operation} failed: {problem}", file=sys.stderr)
        return None

    def _compare(self, what: str, expected: set[str], got: set[str]) -> None:
        self.score.add(expected, got)
        if expected != got:
            print(
                f"{what!r}: missing {sorted(expected - got)}, extra {sorted(got - expected)}", file=sys.stderr
            )

    def report(self, name: str) -> None:
        counts = self.counts
        report(f"{name}, {'fields' if name == 'extraction' else 'answers'}", str(self.score))
        report(
            f"{name}, failures",
            f"{counts['failed schema']} schemas, {counts['failed write']} writes, "
            f"{counts['failed ask']} questions; {counts['dropped']} items dropped",
        )
        report(
            f"{name}, model use",
            f"{counts['calls']:,} calls, {counts['tokens_in']:,} tokens in, {counts['tokens_out']:,} out"
            + (f", ${self.cost:.2f}" if self.cost else ""),
        )


def _yaml(path: Path) -> Any:
    return yaml.safe_load(path.read_text("utf-8"))


def _labelled(label: Json) -> Iterator[Record]:
    """Importing the JSON Schema makes a type of each nested object, named after its property."""
    for kind, value in label.items():
        yield from ((kind, each) for each in (value if isinstance(value, list) else [value]) if each)


def _scenarios(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.rglob("data.yml"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each set")
    parser.add_argument("--model", required=True, metavar="NAME", help="any litellm model")
    parser.add_argument("--api-base", metavar="URL", help="the address of a local server")
    parser.add_argument("--mode", choices=("fast", "deep"), default="fast")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--limit", type=int, metavar="N", help="the first N questions or claims of each set")
    args = parser.parse_args()
    if args.limit is not None and args.limit < 1:
        parser.error("--limit must be at least 1")
    if absent := [name for name in args.sets if not (args.data / name).is_dir()]:
        parser.error(f"{args.data} has no folder {', '.join(absent)}; choose among the others with --sets")
    # The daemon inherits these, and they outrank a config file.
    os.environ |= {"XM_MODEL": args.model} | ({"XM_API_BASE": args.api_base} if args.api_base else {})
    report("Model", f"{args.model}, {args.mode} mode")
    with new_node() as node:
        for name in dict.fromkeys(args.sets):
            run = Run(node.home, args.mode, args.limit)
            if name == "extraction":
                run.claims(args.data / name)
            for folder in _scenarios(args.data / name):
                if not run.is_over():
                    run.scenario(folder)
            run.report(name)


if __name__ == "__main__":
    main()
