"""Writes on a device: offline beside an ordinary node, online beside a remote write, and a backlog."""

import argparse
import statistics
import time
from itertools import count

from harness import Node, items, medians, new_node, report, timed, without_embedder

import xm

_numbers = count()


def write(client: xm.Client) -> str:
    return client.create("note", {"content": f"Deploy {next(_numbers)} happened on a Tuesday"})["id"]


def arrival(writer: xm.Client, reader: xm.Client) -> float:
    """Milliseconds from the start of a write until the reader's feed brings it."""
    times = []
    for _ in range(200):
        time.sleep(0.02)  # the last write has settled everywhere
        page = reader.call("feed", latest=True)
        started = time.perf_counter()
        id_ = write(writer)
        while not any(each.get("id") == id_ for each in page["items"]):
            page = reader.call("feed", cursor=page["cursor"], wait=10)
        times.append((time.perf_counter() - started) * 1e3)
    return statistics.median(times)


def after_a_pause(client: xm.Client) -> float:
    return statistics.median((time.sleep(0.02), timed(lambda: write(client)))[1] for _ in range(200))


def join(home: Node, device: Node, name: str) -> None:
    device.client.call("device.join", link=home.client.call("device.invite", name=name)["link"])


def online(home: Node, laptop: Node, plain: Node) -> None:
    with new_node() as guest:
        remote = after_a_pause(xm.connect(guest.home, remote=plain.share(permissions=["read", "write"])))

    def measure(name: str, writer: Node, reader: Node) -> None:
        took = arrival(writer.client, reader.client)
        report(name, f"{took:.1f} ms: {took / remote:.1f}x of a remote write's {remote:.1f} ms", "3x")

    measure("From a device to its home", laptop, home)
    measure("From the home to a device", home, laptop)
    with new_node() as phone:
        join(home, phone, "phone")
        measure("From one device to another", laptop, phone)
        home.client.call("device.remove", name="phone")


def offline(home: Node, laptop: Node, plain: Node, backlog: int) -> None:
    for writes in (backlog // 10, backlog):
        home.client.call("daemon.stop")
        time.sleep(1)
        local = timed(lambda writes=writes: [write(laptop.client) for _ in range(writes)]) / 1e3
        if writes == backlog:
            apart, ordinary = medians(500, lambda: write(laptop.client), lambda: write(plain.client))
            figure = f"{apart:.2f} ms: {apart / ordinary:.2f}x of {ordinary:.2f} ms"
            report("An offline write", figure, "1.5x")
            writes, local = writes + 500, local + apart / 2
        home.client.call("daemon.status")
        drained = timed(lambda: laptop.client.call("device.sync")) / 1e3
        assert laptop.client.nodes("note")["total"] == home.client.nodes("note")["total"]
        figure = f"{drained:.2f} s: {drained / local:.2f}x of the {local:.1f} s that they took"
        report(f"A backlog of {writes:,} writes", figure, "2x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--backlog", type=int, default=10_000)
    given = parser.parse_args()
    without_embedder()
    with new_node() as home, new_node() as laptop, new_node() as plain:
        for node in (home, plain):
            node.load(items(given.records))
            node.settle()
            node.share(permissions=["read"])
        report(
            f"Joining, with {given.records:,} records",
            f"{timed(lambda: join(home, laptop, 'laptop')) / 1e3:.1f} s",
        )
        laptop.settle()
        online(home, laptop, plain)
        offline(home, laptop, plain, given.backlog)


if __name__ == "__main__":
    main()
