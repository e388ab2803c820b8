"""Mirrors, and one question across many nodes."""

import argparse
import signal
import statistics
from contextlib import ExitStack

from harness import delayed, medians, new_node, report, sentences, timed, without_embedder

import xm

PEERS = 8
DELAY = 0.05


def mirrors(size: int) -> None:
    texts = sentences()
    with new_node() as source, new_node() as follower:
        source.load({"type": "note", "properties": {"content": next(texts)}} for _ in range(size))
        source.settle()
        follower.client.call("peer.add", name="source", link=source.share(permissions=["read"]))
        daemons = [node.processes()[0] for node in (source, follower)]
        before = [each.memory_info().rss for each in daemons]

        def first_sync(name: str = "source") -> None:
            follower.client.call("peer.follow", name=name)
            assert follower.client.call("peer.sync", name=name)["items"][0]["records"] == size

        seconds = timed(first_sync) / 1e3
        grown = [(each.memory_info().rss - was) / 1e6 for each, was in zip(daemons, before, strict=True)]
        report(
            f"First sync of {size:,} records",
            f"{seconds:.1f} s; the source grows by {grown[0]:.0f} MB and the follower by {grown[1]:.0f} MB",
            "60 s",
        )
        follower.settle()
        follower.client.call("peer.add", name="rated", link=source.share(permissions=["read"], rate="60/min"))
        seconds = timed(lambda: first_sync("rated")) / 1e3
        report("The same through a share link with `--rate 60/min`", f"{seconds:.1f} s")
        follower.client.call("peer.remove", name="rated")
        mirror, probe = xm.connect(follower.home, space="source"), source.client.create("note", {"round": 0})
        follower.client.call("peer.sync")

        def change(round_: int) -> None:
            source.client.update(probe["id"], {"round": round_})
            while mirror.get(probe["id"])["properties"]["round"] != round_:
                pass

        times = [timed(lambda n=n: change(n)) for n in range(1, 301)]
        report(
            "From the start of a write until a mirror shows it",
            f"median {statistics.median(times):.1f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.1f} ms",
            "50 ms",
        )

        def memory_after_writes() -> float:
            for _ in range(20):
                source.client.apply(
                    [{"op": "put", "type": "note", "values": {"content": next(texts)}} for _ in range(1000)]
                )
            return daemons[0].memory_info().rss / 1e6

        warm = memory_after_writes()
        daemons[1].send_signal(signal.SIGSTOP)
        try:
            report(
                "The source, after 20,000 writes that a frozen follower misses",
                f"{memory_after_writes() - warm:+.0f} MB",
            )
        finally:
            daemons[1].send_signal(signal.SIGCONT)
        assert follower.client.call("peer.sync")["items"][0]["records"] == size + 40_001


def across() -> None:
    texts = sentences()
    with ExitStack() as stack:
        asker = stack.enter_context(new_node())
        for number in range(PEERS):
            node = stack.enter_context(new_node())
            node.load({"type": "note", "properties": {"content": next(texts)}} for _ in range(1000))
            link = stack.enter_context(delayed(node.share(permissions=["read"]), DELAY / 2))
            asker.client.call("peer.add", name=f"p{number}", link=link)
            node.client.call("doctor", wait=True)
        words = " ".join(next(texts).split()[:4])

        def everyone() -> None:
            found = asker.client.search(words, limit=10, peers=["all"])
            assert len(found["items"]) == 10 and not found["partial"]

        alone = [xm.connect(asker.home, remote=f"p{number}") for number in range(PEERS)]
        together, *each = medians(
            40, everyone, *(lambda one=one: one.search(words, limit=10) for one in alone)
        )
        report(
            f"A search over {PEERS} peers that each add {DELAY * 1e3:.0f} ms",
            f"{together:.0f} ms, {together / max(each):.2f}x of the slowest alone",
            "1.5x",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    size = parser.parse_args().size
    # Nine embedders on one machine would measure the machine.
    without_embedder()
    across()
    mirrors(size)
