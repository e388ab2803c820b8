"""Five nodes that mirror each other through writes, restarts, `kill -9` and cut connections.

For a longer run: MIRROR_STEPS=5000 MIRROR_SEED=2 pytest -k five_nodes --timeout 0
"""

import os
import random
from contextlib import ExitStack, closing, suppress

from proxy import Proxy, port_of

from xm.errors import Conflict, NotFound

from .views import contents

STEPS, SEED = int(os.environ.get("MIRROR_STEPS", 200)), int(os.environ.get("MIRROR_SEED", 1))
TERMS = ({}, {"types": ["note"]}, {"fields": ["name", "open"]})


def write(rng, client):
    def name():
        return f"n{rng.randrange(12)}"

    def values():
        return {rng.choice(["open", "hidden"]): rng.choice([None, rng.randrange(100)])}

    def create():
        client.create(rng.choice(["note", "diary"]), {"name": name(), "open": 0, "hidden": 0})

    writes = [
        (4, create),
        (4, lambda: client.update(name(), values())),
        (3, lambda: client.link(name(), name(), "cites")),
        (1, lambda: client.unlink(name(), name(), "cites")),
        (1, lambda: client.delete(name())),
        (1, lambda: client.apply([{"op": "put", "type": "note", "values": {"open": n}} for n in range(60)])),
        (0.3, lambda: client.call("node.purge", ref=name())),
    ]
    with suppress(NotFound, Conflict):
        rng.choices([work for _, work in writes], [weight for weight, _ in writes])[0]()


def test_every_mirror_ends_equal_to_its_view_of_the_source(new_node):
    rng, nodes = random.Random(SEED), [new_node() for _ in range(5)]
    for node in nodes:
        node.listen()
    with ExitStack() as stack:
        clients = [stack.enter_context(node.client()) for node in nodes]
        proxies = [stack.enter_context(closing(Proxy(port_of(node)))) for node in nodes]
        pairs = [(n, (n + step) % 5) for n in range(5) for step in (1, 2)]
        for number, (follower, source) in enumerate(pairs):
            link = nodes[source].share(permissions=["read"], **TERMS[number % 3])
            clients[follower].call("peer.add", name=f"p{source}", link=proxies[source].carry(link))
            clients[follower].call("peer.follow", name=f"p{source}")

        for step in range(1, STEPS):
            n = rng.randrange(5)
            write(rng, clients[n])
            if step % 10 == 0:
                rng.choice(proxies).cut()
            if step % 50 == 0:
                (nodes[n].kill if step % 150 else nodes[n].stop)()
                write(rng, clients[n - 1])
                nodes[n].start()

        for follower, source in pairs:
            name = f"p{source}"
            clients[follower].call("peer.sync", name=name)
            with nodes[follower].client(space=name) as mirror, nodes[follower].client(remote=name) as view:
                assert contents(mirror) == contents(view)
                assert contents(view)["records"]
