"""Reads and a first sync through a relay, beside a direct connection, and a relay with many idle nodes."""

import argparse
import socket
import statistics
import tempfile
import time
from pathlib import Path

import trio
from harness import Node, items, medians, new_node, report, timed, without_embedder

import xm
from xm import captp
from xm.node.core.capabilities.links import Link
from xm.node.core.network import relaying


def first_sync(link: str) -> float:
    with new_node() as follower:
        follower.client.call("peer.add", name="source", link=link)
        return timed(
            lambda: (follower.client.call("peer.follow", name="source"), follower.client.call("peer.sync"))
        )


def compare(relay: Node, records: int) -> None:
    with new_node() as source, new_node() as one, new_node() as other, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        source.load(items(records))
        source.settle()
        # Neither link has the other's hint, and the source tells nobody of a way that works.
        direct = source.share(permissions=["read"])
        source.client.call("daemon.listen", advertise=f"127.0.0.1:{closed.getsockname()[1]}")
        source.client.call("relay.use", link=relay.client.call("relay.grant", name="source")["link"])
        relayed = Link(
            Link.parse(source.share(permissions=["read"])).hints[-1], Link.parse(direct).token
        ).sturdyref()
        readers = [xm.connect(one.home, remote=direct), xm.connect(other.home, remote=relayed)]
        straight, through = medians(1_000, *(lambda each=each: each.get("item 5") for each in readers))
        assert relay.client.call("relay.status")["serving"]["grants"][0]["connections"] == 1
        report("Warm get", f"{through:.2f} ms: {through / straight:.2f}x of {straight:.2f} ms direct", "2x")
        rounds = [[first_sync(link) / 1e3 for link in (direct, relayed)] for _ in range(3)]
        straight, through = map(statistics.median, zip(*rounds, strict=True))
        figure = f"{through:.1f} s: {through / straight:.2f}x of {straight:.1f} s direct"
        report(f"First sync of {records:,} records", figure, "1.3x")


async def hold_idle(relay: Node, grants: list[Link]) -> None:
    """Each has its own key, and registers and pings as a node does."""

    async def wait(grant: Link, pem: Path, task_status: trio.TaskStatus[None]) -> None:
        pem.write_bytes((identity := captp.Identity.generate()).to_pem())
        netlayer = captp.TlsNetlayer(identity, pem)
        channel = await captp.open_websocket(grant.address, captp.REGISTER)
        await netlayer.secure_outbound(channel, grant.token.issuer)
        relaying.send(channel, token=grant.token.text)
        assert "result" in await relaying.receive(channel)
        task_status.started()
        while True:
            await trio.sleep(relaying.PING_SECONDS)
            relaying.send(channel, ping=True)
            await relaying.receive(channel)

    daemon = relay.processes()[0]
    with tempfile.TemporaryDirectory() as folder:
        async with trio.open_nursery() as nursery:
            for grant in grants:
                await nursery.start(wait, grant, Path(folder, "key.pem"))
            await trio.sleep(5)
            before, started = sum(daemon.cpu_times()[:2]), time.monotonic()
            await trio.sleep(30)
            busy = (sum(daemon.cpu_times()[:2]) - before) / (time.monotonic() - started)
            assert sum(
                each["registered"] for each in relay.client.call("relay.status")["serving"]["grants"]
            ) == len(grants)
            report(
                f"A relay with {len(grants):,} idle nodes",
                f"{relay.megabytes():.0f} MB, {busy:.0%} of a core",
                "300 MB",
            )
            nursery.cancel_scope.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=30_000)
    parser.add_argument("--nodes", type=int, default=1_000)
    given = parser.parse_args()
    without_embedder()
    with new_node() as relay:
        relay.client.call("relay.serve", listen="127.0.0.1:0")
        compare(relay, given.records)
        grants = (relay.client.call("relay.grant", name=f"node {n}")["link"] for n in range(given.nodes))
        trio.run(hold_idle, relay, list(map(Link.parse, grants)))


if __name__ == "__main__":
    main()
