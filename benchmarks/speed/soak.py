"""Mixed load for a long time, on a node with a peer, a relay and two devices.

Memory, descriptors and derived files should stay flat, and nothing may be lost.
"""

import argparse
import random
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
from harness import Node, new_node, report, sentences

import xm
from xm.wire import LOG

RECORDS = 3_000
SAMPLE_SECONDS = 5


class Load:
    """The notes keep their number. Only history, conversations and a diary have reason to grow."""

    def __init__(self, node: Node, peer: Node, device: Node, link: str, seed: int) -> None:
        self._node, self._peer, self._rng, self._texts = node, peer, random.Random(seed), sentences(seed)
        self._owner, self._guest = xm.connect(node.home), xm.connect(peer.home, remote=link)
        self._mirror = xm.connect(peer.home, space="source")
        self._device = xm.connect(device.home)
        # The ids of what was acknowledged, by its space.
        self.written: dict[str, list[str]] = {"diary": [], "default.conversations": []}

    def step(self) -> None:
        weights = {self.update: 40, self.get: 20, self.query: 15, self.search: 15, self.pack: 3}
        weights |= {self.batch: 1, self.brief_link: 0.3, self.consolidate: 0.01}
        weights |= {self.capture: 1, self.recall: 3, self.on_device: 2, self.note_on_device: 0.5}
        self._rng.choices(list(weights), list(weights.values()))[0]()

    def _name(self) -> str:
        return f"note {self._rng.randrange(RECORDS)}"

    def _reader(self) -> xm.Client:
        return self._rng.choice([self._owner, self._owner, self._guest, self._mirror, self._device])

    def update(self) -> None:
        self._owner.update(self._name(), {"content": next(self._texts), "size": self._rng.randrange(100)})

    def batch(self) -> None:
        self._owner.apply([{"op": "put", "ref": self._name(), "values": {"size": n}} for n in range(50)])

    def get(self) -> None:
        with xm.connect(self._node.home) as client:
            client.get(self._name())

    def query(self) -> None:
        rows = self._reader().sparql("SELECT (COUNT(*) AS ?n) { ?s a xm:note }")["results"]["bindings"]
        assert int(rows[0]["n"]["value"]) == RECORDS

    def search(self) -> None:
        self._reader().search(next(self._texts)[:30], limit=10)

    def pack(self) -> None:
        self._owner.context(next(self._texts)[:30], budget=500, pools=["notes"])

    def brief_link(self) -> None:
        """Each has a view of its own, and so its own index and Oxigraph store."""
        made = self._owner.share("read,query", records=[self._name() for _ in range(5)])
        with xm.connect(self._peer.home, remote=made["link"]) as guest:
            assert guest.sparql("ASK { ?s a xm:note }")["boolean"] and guest.search("note")["items"]
        self._owner.revoke(made["id"])

    def capture(self) -> None:
        key = f"{self._rng.getrandbits(64):x}"
        exchange = {"key": key, "client": "codex", "prompt": next(self._texts), "answer": next(self._texts)}
        client = self._rng.choice([self._owner, self._device])
        self.written["default.conversations"] += client.call("capture", exchanges=[exchange])["ids"]

    def recall(self) -> None:
        self._owner.call("recall.prompt", text=next(self._texts))

    def on_device(self) -> None:
        self._device.update(self._name(), {"size": self._rng.randrange(100)})

    def note_on_device(self) -> None:
        note = self._device.in_space("diary").create("entry", {"content": next(self._texts)})
        self.written["diary"].append(note["id"])

    def consolidate(self) -> None:
        self._owner.call("consolidate")


def sample(node: Node) -> dict[str, float]:
    daemon, *helpers = node.processes()
    derived, scratch = (
        [path for path in node.home.glob(pattern) if path.is_file()]
        for pattern in ("spaces/*/derived/**/*", "daemon.tmp/**/*")
    )
    return {
        "The daemon's memory, MB": daemon.memory_info().rss / 1e6,
        "Memory of its helpers, MB": sum(each.memory_info().rss for each in helpers) / 1e6,
        "The daemon's descriptors": daemon.num_fds(),
        "Descriptors of its helpers": sum(each.num_fds() for each in helpers),
        "Checkpoint files": sum(".graph-" in path.parent.name for path in derived),
        "All derived and temporary files": len(derived + scratch),
        "Their size, MB": sum(path.stat().st_size for path in derived + scratch) / 1e6,
    }


def keep_at(step: Callable[[], None], rate: float, stop: threading.Event) -> int:
    done, start = 0, time.monotonic()
    try:
        while not stop.wait(max(0, start + done / rate - time.monotonic())):
            step()
            done += 1
    finally:
        stop.set()
    return done


def check_nothing_is_lost(node: Node, devices: list[Node], loads: list[Load]) -> None:
    for device in (*devices, *devices):
        device.client.call("device.sync")

    def state(each: Node, space: str) -> dict[str, object]:
        client = each.client.in_space(space)
        return {record["id"]: record["properties"] for record in client.each(client.nodes, limit=5_000)}

    acknowledged = 0
    for space in ("default", *loads[0].written):
        at_home, ids = state(node, space), [id_ for load in loads for id_ in load.written.get(space, ())]
        assert all(state(device, space) == at_home for device in devices) and at_home.keys() >= set(ids)
        acknowledged += len(ids)
    assert not any(device.client.call("outbox.list")["total"] for device in devices)
    report("At the end", f"both devices equal their home, which holds all {acknowledged:,} new records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=3, help="requests a second of each of four clients")
    arguments, texts = parser.parse_args(), sentences()
    with ExitStack() as stack:
        node, peer, relay, *devices = (stack.enter_context(new_node()) for _ in range(5))
        pool = stack.enter_context(ThreadPoolExecutor())
        notes = ({"name": f"note {n}", "content": next(texts), "size": 0} for n in range(RECORDS))
        node.load({"type": "note", "properties": each} for each in notes)
        node.client.call("space.create", name="diary")
        # The node listens nowhere, so all its traffic passes the relay.
        relay.run("relay", "serve", "--listen", "127.0.0.1:0")
        node.run("relay", "use", relay.run("relay", "grant", "home").strip())
        link = node.client.share("read,query", hide=["size"])["link"]
        peer.client.call("peer.add", name="source", link=link)
        peer.client.call("peer.follow", name="source")
        peer.client.call("peer.sync")
        for n, device in enumerate(devices):
            device.client.call(
                "device.join", link=node.client.call("device.invite", name=f"device{n}")["link"]
            )
        for each in (node, peer, *devices):
            each.settle()
        stop, samples, end = threading.Event(), [], time.monotonic() + 60 * arguments.minutes
        loads = [Load(node, peer, devices[n % 2], link, n) for n in range(4)]
        clients = [pool.submit(keep_at, load.step, arguments.rate, stop) for load in loads]
        others = {"The relay's memory, MB": relay, "A device's memory, MB": devices[0]}
        while not stop.wait(SAMPLE_SECONDS) and time.monotonic() < end:
            with suppress(psutil.Error, FileNotFoundError):  # a helper or a file has just gone
                sizes = {name: each.processes()[0].memory_info().rss / 1e6 for name, each in others.items()}
                samples.append(sample(node) | sizes)
        stop.set()
        if any(each.exception() for each in clients):
            print(*((each.home / LOG).read_text() for each in (node, peer, *devices)), file=sys.stderr)
        report("Requests", f"{sum(each.result() for each in clients):,}, no error")
        check_nothing_is_lost(node, devices, loads)
    for name in samples[0]:
        sixths = (samples[n * len(samples) // 6 : (n + 1) * len(samples) // 6] for n in range(6))
        report(name, ", ".join(f"{statistics.median(each[name] for each in part):.0f}" for part in sixths))


if __name__ == "__main__":
    main()
