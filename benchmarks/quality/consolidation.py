"""What consolidation does to recall and to packs on LoCoMo."""

import argparse
import statistics
from pathlib import Path

from evidence import Asked, prepare
from harness import new_node, report
from locomo import conversations
from salting import Note, reworded, salted

import xm

PACK_BUDGET = 200_000


def recall(asked: list[Asked]) -> float:
    return statistics.mean(q.recall(q.client.search(q.text, limit=10)["items"]) for q in asked)


def on_conversations(data: Path) -> None:
    with new_node() as a, new_node() as b:
        samples = list(conversations(data))
        asked = list(prepare(a, b, samples))
        before = recall(asked)
        for sample in samples:
            xm.connect(a.home, space=sample.name).call("consolidate")
        report("Recall@10 before and after consolidation", f"{before:.4f}, {recall(asked):.4f}")

        texts = [line["properties"]["content"] for line in samples[0].lines.values()]
        on_pack(xm.connect(a.home, space="salted"), "Salted turns", salted(texts))
        on_pack(xm.connect(a.home, space="reworded"), "Preferences", reworded())


def on_pack(client: xm.Client, name: str, notes: list[Note]) -> None:
    """A repeat is written straight after its original, where a pack has its best chance to drop it."""
    puts = [{"op": "put", "type": "note", "values": {"content": note.text}} for note in notes]
    ids = [change["id"] for change in client.apply(puts)["changes"]]
    packs = [client.context(budget=PACK_BUDGET)]
    offers = client.call("consolidate")["offers"]
    packs.append(client.context(budget=PACK_BUDGET))
    fact = {id_: (note.fact, "must stay" in note.kind and id_) for id_, note in zip(ids, notes, strict=True)}
    right = [offer for offer in offers if fact[offer["id"]] == fact[offer["by"]["id"]]]
    for offer in right:
        client.call("node.archive", ref=offer["id"], into=offer["by"]["id"])
    packs.append(client.context(budget=PACK_BUDGET))
    report(f"{name}: {len(notes)} notes", "before | consolidated | with the right offers taken")
    report("The pack", " | ".join(f"{len(each['items'])} in {each['tokens']:,} tokens" for each in packs))
    report("Offers", f"{len(offers)}, of which {len(right)} are right")
    shown = [{item["id"] for item in pack["items"]} for pack in packs]
    for kind in sorted({note.kind for note in notes}):
        own = {id_: note.fact for id_, note in zip(ids, notes, strict=True) if note.kind == kind}
        counts = " | ".join(str(len(own.keys() & pack)) for pack in shown)
        report(f"{kind}: {len(own)} notes from {len(set(own.values()))}", counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's JSON file")
    on_conversations(parser.parse_args().data)


if __name__ == "__main__":
    main()
