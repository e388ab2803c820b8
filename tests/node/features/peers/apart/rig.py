"""A home node, and nodes that each reach it over a line of their own."""

from proxy import Proxy, port_of

from ...consolidation.rig import Clock

PEOPLE = """
objects:
  Person:
    fields:
      name: {type: str, required: true}
      town: {type: str}
      age: {type: int}
    primary_key: [name]
"""


class Household:
    def __init__(self, new_node, clocks):
        """With a folder for `clocks`, each node has one that can be set."""
        self._new_node, self._clocks, self._open = new_node, clocks, []
        self.home = self.node("home")
        self.listen(self.home)

    def node(self, name):
        """With a client that outlives restarts."""
        clock = self._clocks and Clock(self._clocks / f"{name}.clock")
        node = self._new_node(name, env=clock and clock.env).start()
        node.clock, node.db = clock, node.client()
        self._open.append(node.db)
        return node

    def listen(self, node):
        """It tells only of an address that refuses, so no line can be bypassed."""
        node.listen()
        node.port, node.dead_end = port_of(node), Proxy(0)
        node.dead_end.refusing, node.dead_end.target = True, node.port
        self._open.append(node.dead_end)
        where = f"tcp://127.0.0.1:{node.port}"
        node.run("daemon", "start", "--listen", where, "--advertise", f"127.0.0.1:{node.dead_end.port}")

    def carried(self, node, link, home=None):
        home = home or self.home
        node.line = Proxy(home.port)
        self._open.append(node.line)
        return link.replace(f":{home.dead_end.port}/", f":{node.line.port}/")

    def invitation(self, node, name, home=None, **terms):
        home = home or self.home
        return self.carried(node, home.db.call("device.invite", name=name, **terms)["link"], home)

    def device(self, name):
        node = self.node(name)
        node.db.call("device.join", link=self.invitation(node, name))
        return node

    def member(self, name, permissions="read,query,write,history", **terms):
        """A node whose space `team` is a mirror of the home's default space, and takes writes."""
        node = self.node(name)
        self.lend(node, name, permissions, **terms)
        node.db.call("peer.follow", name="home", into="team", write=True)
        node.db.call("peer.sync")
        node.db = node.db.in_space("team")
        return node

    def lend(self, node, name, permissions="read,query,write,history", **terms):
        link = self.home.share(name=name, permissions=permissions.split(","), **terms)
        node.db.call("peer.add", name="home", link=self.carried(node, link))

    def close(self):
        for each in self._open:
            each.close()


def apart(*nodes):
    for node in nodes:
        node.line.refusing = True
        node.line.cut()


def together(*nodes):
    """In this order, and then once more, so that all hold the same."""
    for node in (*nodes, *nodes[:-1]):
        node.line.refusing = False
        is_device = node.db.call("device.list")["items"]
        node.db.call("device.sync" if is_device else "peer.sync")


def state(db, *keys):
    """Every record and link, by id."""
    records = {
        each["id"]: (each["type"], each["properties"], *(each.get(key) for key in keys))
        for each in db.each(db.nodes, limit=1000)
    }
    links = db.call("link.list", limit=1000)["items"]
    return records, sorted((each["type"], each["source"]["id"], each["target"]["id"]) for each in links)


def unsent(node):
    return node.db.call("outbox.list", limit=1000)["items"]


def values_in_history(db, ref, field):
    events = db.each(db.history, ref, limit=1000)
    return [each["properties"].get(field) for each in events if field in each.get("diff", {})]
