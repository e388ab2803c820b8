"""What it costs to reach a node through a link."""

import tempfile
from pathlib import Path

import trio
from harness import delayed, medians, new_node, report, sentences

import xm
from xm import captp
from xm.node.core.capabilities.links import TRANSPORT, Link

PEERS = 200
DELAY = 0.05


def _no_objects(swiss: bytes, peer: str) -> captp.Target:
    raise captp.Broken("nothing-here")


def _new_vat(folder: str):
    identity = captp.Identity.generate()
    pem = Path(folder, identity.node_id)
    pem.write_bytes(identity.to_pem())
    return captp.open_vat(captp.TlsNetlayer(identity, pem), fetch=_no_objects)


def _location(link: Link) -> captp.Location:
    return captp.Location(link.token.issuer, TRANSPORT, {"host": "127.0.0.1", "port": str(link.address.port)})


async def _get(target: captp.Reference) -> None:
    reply = await target.send(captp.Symbol("node.get"), {"ref": "wanted"}).result()
    assert reply["result"]["properties"]["name"] == "wanted"


async def many_peers(link: Link, folder: str) -> float:
    """Seconds for all to connect, and then, all connected, to read ten times each. Any error ends the run."""
    connected, everyone = [], trio.Event()

    async def peer() -> None:
        async with _new_vat(folder) as vat:
            target = (await vat.connect(_location(link))).fetch(link.token.text.encode())
            connected.append(vat)
            if len(connected) == PEERS:
                everyone.set()
            await everyone.wait()
            for _ in range(10):
                await _get(target)

    start = trio.current_time()
    async with trio.open_nursery() as nursery:
        for _ in range(PEERS):
            nursery.start_soon(peer)
    return trio.current_time() - start


async def round_trips(link: Link, folder: str) -> float:
    """The time of `fetch` and a first call behind a slow proxy, in round trips."""
    async with _new_vat(folder) as vat:
        session = await vat.connect(_location(link))
        start = trio.current_time()
        await _get(session.fetch(link.token.text.encode()))
        return (trio.current_time() - start) / (2 * DELAY)


def main() -> None:
    with new_node() as a, new_node() as b, tempfile.TemporaryDirectory() as folder:
        texts = sentences()
        a.load({"type": "note", "properties": {"content": next(texts)}} for _ in range(500))
        a.client.create("note", {"name": "wanted", "content": next(texts)})
        deep = link = a.share(permissions=["read", "query"])
        for _ in range(9):
            deep = xm.connect(b.home, remote=deep).call("cap.attenuate", permissions=["read"])["link"]
        near, far = xm.connect(b.home, remote=link), xm.connect(b.home, remote=deep)
        query = "SELECT (COUNT(*) AS ?n) { ?s a xm:note }"
        words = next(texts)[:20]
        for what, read in (
            ("get", lambda client: client.get("wanted")),
            ("search, 10 results", lambda client: client.search(words, limit=10)),
            ("SPARQL count", lambda client: client.sparql(query)),
        ):
            local, remote = medians(1000, lambda read=read: read(a.client), lambda read=read: read(near))
            report(
                f"Warm remote {what}, Python client",
                f"{remote:.2f} ms: {remote / local:.2f}x of local",
                "2.5x",
            )
        local, remote = medians(
            30,
            lambda: a.run("node", "get", "wanted"),
            lambda: b.run("--remote", link, "node", "get", "wanted"),
        )
        report("Warm remote `xm node get`", f"{remote:.0f} ms: {remote / local:.2f}x of local", "2.5x")
        one, ten = medians(2000, lambda: near.get("wanted"), lambda: far.get("wanted"))
        report("A chain ten deep, beside one", f"{ten / one - 1:+.1%}", "+10%")
        with delayed(link, DELAY) as slow:
            trips = trio.run(round_trips, Link.parse(slow), folder)
        report("`fetch` and the first call", f"{trips:.2f} round trips", "one")
        seconds = trio.run(many_peers, Link.parse(link), folder)
        report(f"{PEERS} peers connect and read ten times each", f"{seconds:.1f} s, no error")


if __name__ == "__main__":
    main()
