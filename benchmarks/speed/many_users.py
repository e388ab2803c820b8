"""A space for each of many users, beside mem0 with the same users and messages."""

import argparse
import random
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
from harness import Node, new_node, report, sentences, timed
from mem0_speed import started_mem0

CALLERS, SECONDS, ROUNDS = 16, 60, 200


def question(rng: random.Random, texts: list[str]) -> str:
    return " ".join(rng.sample(rng.choice(texts).split(), 4))


def fill(node: Node, users: dict[str, list[str]]) -> None:
    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(lambda name: node.client.in_space(name).add(users[name]), users))
    node.wait_until_idle()


def overheads(node: Node) -> dict[str, float]:
    """In milliseconds."""
    node.run("daemon", "stop")
    figures = {"Start-up, until the first answer": timed(lambda: node.client.call("daemon.status"))}
    time.sleep(10)
    daemon = node.processes()[0]
    before = sum(daemon.cpu_times()[:2])
    time.sleep(20)
    figures["Processor time of an idle daemon, a second"] = 50 * (sum(daemon.cpu_times()[:2]) - before)
    figures["`space list`, a page with its counts"] = statistics.median(
        timed(node.client.spaces) for _ in range(9)
    )
    with tempfile.TemporaryDirectory() as folder:
        figures["Backup"] = timed(lambda: node.client.backup(Path(folder, "all.xmb")))
    names = [f"leaving/{n}" for n in range(9)]
    for name in names:
        node.client.in_space(name).add("Goodbye")
    figures["Dropping one user"] = statistics.median(
        timed(lambda n=n: node.client.drop_space(n)) for n in names
    )
    return figures


def cold_and_warm(node: Node, users: dict[str, list[str]], rng: random.Random) -> list[float]:
    def search(name: str) -> None:
        found = node.client.in_space(name).search(question(rng, users[name]), limit=10)
        assert found["mode"] == "hybrid" and found["items"]

    chosen = rng.sample(list(users), ROUNDS)
    pairs = [[timed(lambda name=name: search(name)) for _ in range(2)] for name in chosen]
    return [statistics.median(each) for each in zip(*pairs[10:], strict=True)]


def under_load(node: Node, users: dict[str, list[str]]) -> None:
    names, daemon, done = list(users), node.processes()[0], threading.Event()

    def caller(seed: int) -> list[float]:
        rng, times = random.Random(seed), []
        while not done.is_set():
            user, text = node.client.in_space(name := rng.choice(names)), question(rng, users[name])
            if rng.random() < 0.2:
                user.add(text)
            else:
                times.append(timed(lambda user=user, text=text: user.search(text, limit=10)))
        return times

    megabytes, files = [], []
    with ThreadPoolExecutor(CALLERS) as callers, node.peak_megabytes() as with_helpers:
        running = [callers.submit(caller, seed) for seed in range(CALLERS)]
        for _ in range(SECONDS * 10):
            time.sleep(0.1)
            with suppress(psutil.Error):
                megabytes.append(daemon.memory_info().rss / 1e6)
                files.append(daemon.num_fds())
        done.set()
        times = sorted(each for future in running for each in future.result())
    what = f"{CALLERS} callers pick users at random, and add once in five calls"
    report(what, f"{len(times) / SECONDS:.0f} searches a second, p95 {times[len(times) * 95 // 100]:.0f} ms")
    report(
        "Memory meanwhile",
        f"daemon {max(megabytes):.0f} MB; {max(with_helpers):.0f} MB with its helpers",
        "500 MB",
    )
    report("Open files meanwhile", f"{max(files)}", "1,000")


def beside_mem0(users: dict[str, list[str]], rng: random.Random, cold: float, filling: float) -> None:
    with started_mem0() as mem0:
        seconds = sum(mem0.call("add", texts, name)[0] for name, texts in users.items()) / 1e3
        report("Adding it all, until it is embedded", f"{filling:.0f} s; mem0 {seconds:.0f} s")
        chosen = rng.sample(list(users), 30)
        theirs = statistics.median(
            mem0.call("search", question(rng, users[each]), each)[0] for each in chosen
        )
        report("mem0's search for one user", f"{theirs:.0f} ms: {theirs / cold:.0f}x of xm's in a cold space")
        report("mem0's memory and disk", f"{mem0.megabytes():.0f} MB; {disk(mem0.folder) / 1e6:,.0f} MB")


def disk(folder: Path) -> int:
    return 1024 * int(subprocess.check_output(["du", "-sk", folder]).split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--messages", type=int, default=4, help="for each user")
    parser.add_argument("--without-mem0", action="store_true")
    given, texts, rng = parser.parse_args(), sentences(), random.Random(1)
    users = {f"user/{n}": list(islice(texts, given.messages)) for n in range(given.users)}
    few = dict(islice(users.items(), given.users // 10))
    with new_node() as small:
        fill(small, few)
        tenth = overheads(small)
    with new_node() as node:
        filling = timed(lambda: fill(node, users)) / 1e3
        # Only the last few changes are left to the next search.
        assert sum(each["unembedded"] for each in node.client.call("doctor")["spaces"]) < 32
        for what, figure in overheads(node).items():
            report(
                f"{what}, at {len(few):,} and {len(users):,} spaces",
                f"{tenth[what]:,.0f} ms, {figure:,.0f} ms",
            )
        cold, warm = cold_and_warm(node, users, rng)
        report(
            "Search in a cold space, beside a warm one",
            f"{cold:.1f} ms: {cold / warm:.1f}x of {warm:.1f} ms",
            "5x",
        )
        under_load(node, users)
        report(
            f"Disk for {len(users):,} users of {given.messages} messages", f"{disk(node.home) / 1e6:,.0f} MB"
        )
    if not given.without_mem0:
        beside_mem0(users, rng, cold, filling)


if __name__ == "__main__":
    main()
