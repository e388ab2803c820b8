"""Under a capability, a read equals the same read where only the permitted data exists.

For a longer run: NO_LEAK_SEEDS=300 pytest tests/node/features/sharing/test_no_leaks.py
"""

import json
import os
import random
import re
import secrets
import time

import pytest
from nodes import Node

from xm.errors import Denied, XmError
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.node.daemon.table import OPERATIONS
from xm.transfer import download

from .generators import ARROWS, FIELDS, RELATIONS, TYPES, WORDS, moment
from .world import ID, World, link_change

SEEDS = range(int(os.environ.get("NO_LEAK_SEEDS", 3)))

QUERIES = (
    "SELECT * {{ ?s ?p ?o }}",
    "SELECT * {{ GRAPH ?g {{ ?s ?p ?o }} }}",
    "SELECT * FROM xmh:graph {{ ?s rdf:predicate xm:{field} ; ?p ?o }}",
    "SELECT ?g (COUNT(*) AS ?n) FROM NAMED xmh:graph FROM <urn:x> {{ GRAPH ?g {{ ?s ?p ?o }} }} GROUP BY ?g",
    "SELECT * {{ ?a (xm:cites|^xm:blocks|^xm:first/xm:second)+ ?b }}",
    "SELECT * {{ ?a xm:{link}* ?b }}",
    "SELECT ?s {{ ?s a ?t FILTER EXISTS {{ ?s xm:{field} '{word}' }} }}",
    "SELECT ?s {{ ?s a ?t FILTER NOT EXISTS {{ ?other ?p ?s }} }}",
    "SELECT ?t (COUNT(?v) AS ?n) (MAX(?v) AS ?top) {{ ?s a ?t OPTIONAL {{ ?s xm:{field} ?v }} }} GROUP BY ?t",
    "SELECT ?p (SUM(STRLEN(?o)) AS ?n) {{ ?s ?p ?o FILTER(DATATYPE(?o) = xsd:string) }} GROUP BY ?p",
    "ASK {{ ?s a xm:{type} }}",
    "DESCRIBE <urn:xm:{id}>",
    "DESCRIBE ?s {{ ?s xm:{field} ?v }}",
    "CONSTRUCT {{ ?o xm:back ?s }} {{ ?s xm:{link} ?o }}",
)


class Requests:
    """Arguments that name visible, hidden, deleted and absent things alike."""

    def __init__(self, world):
        self.world, self.rng, self.pick = world, world.rng, world.rng.choice

    def maybe(self, value):
        return value if self.rng.random() < 0.35 else None

    def id(self):
        return self.pick(self.world.records).id

    def ref(self):
        pair = f"{self.pick(WORDS)},{self.pick(WORDS)}"
        return self.pick(
            [self.id(), self.id(), f"urn:xm:{self.id()}", self.pick(WORDS), self.pick(WORDS), pair]
        )

    def link_type(self):
        return self.pick([*ARROWS, *RELATIONS])

    def past(self):
        return {"as_of": self.maybe(moment(self.rng.uniform(0, self.world.hour)))}

    def paged(self):
        return {"limit": self.pick([2, 5, 100])}

    def named(self):
        return {"ref": self.ref(), "type": self.maybe(self.pick([*TYPES, "person"]))}

    def filters(self):
        word, some = self.pick(WORDS), self.rng.sample(WORDS, 3)
        wanted = [word, word, {"ne": word}, {"in": some}, {"exists": self.pick([True, False])}, {"gte": 0}]
        wanted += [{"contains": word[1:]}, {"icontains": word[:2].upper()}]
        pairs = [[self.pick(FIELDS), self.pick(wanted)] for _ in range(self.pick([0, 0, 1]))]
        group = [[self.pick(["OR", "NOT"]), [dict(pairs), {self.pick(FIELDS): word}]]]
        return self.pick([pairs, pairs, group]) if pairs else pairs

    def chosen(self):
        filters = self.filters() or {self.pick(FIELDS): self.pick(WORDS)}
        return {"filters": filters, "type": self.maybe(self.pick(TYPES)), "dry_run": self.maybe(True)}

    def narrowed(self):
        return {"types": self.maybe(self.rng.sample(TYPES, 2)), "filters": self.filters()}

    def nodes(self):
        cursor = self.maybe(self.maybe(self.id()))
        return {"type": self.maybe(self.pick(TYPES)), "filters": self.filters(), "cursor": cursor}

    def text(self):
        mistyped = ["limma", "kitee", "osloo"]
        return " ".join(self.rng.sample([*WORDS, *TYPES, *mistyped, self.id()], self.pick([1, 2, 2])))

    def recall(self):
        pools = self.maybe(self.rng.sample(["events", "notes", "transitions"], self.pick([1, 2, 3])))
        period = {"since": self.past()["as_of"], "until": self.maybe(self.past()["as_of"])}
        return {"pools": pools, **period, **self.narrowed()}

    def pack(self):
        # Ids differ in their tokens, so the budget must hold everything.
        format_ = self.pick(["markdown", "json"])
        text, focus = self.pick([self.text(), self.text(), ""]), self.maybe(self.ref())
        return {"text": text, "focus": focus, "format": format_, "budget": 50_000}

    def query(self):
        pick = self.pick
        names = {"field": pick(FIELDS), "word": pick(WORDS), "type": pick([*TYPES, *RELATIONS])}
        return pick(QUERIES).format(id=self.id(), link=pick(ARROWS), **names)

    def record(self):
        type_ = self.pick(TYPES)
        values = self.world.random_values(type_)
        values |= {name: self.pick(WORDS) for name in self.world.key_of(type_)}
        return {"type": type_, "properties": self.pick([values, self.world.sight.values(type_, values)])}

    def ends(self):
        link = self.pick([self.world.random_link(), *self.world.links[-3:]])
        roles = self.pick([link.roles, self.world.sight.roles(link.type, link.roles)])
        return {"type": link.type, "roles": link_change("link", link.type, roles)["roles"]}

    def change(self):
        record = self.record()
        put = {"op": "put", "type": record["type"], "values": record["properties"]}
        key = {name: self.pick(WORDS) for name in self.world.key_of(record["type"]) or ["name"]}
        delete = {"op": "delete", "type": record["type"], "key": key}
        return self.pick(
            [put, put | {"key": key}, delete, {"op": self.pick(["link", "unlink"]), **self.ends()}]
        )

    def when(self):
        return {"at": self.past()["as_of"]}


READS = {
    "node.get": lambda r: r.named() | r.past(),
    "node.history": lambda r: (
        r.named() | r.paged() | {"only": r.pick([None, "values", "links"]), "newest_first": r.maybe(True)}
    ),
    "query.deleted": lambda r: {"text": r.maybe(r.pick(WORDS))} | r.paged(),
    "link.list": lambda r: {"ref": r.maybe(r.ref()), "type": r.maybe(r.link_type())} | r.past() | r.paged(),
    "query.nodes": lambda r: r.nodes() | r.past() | r.paged(),
    "query.backlinks": lambda r: {"ref": r.ref()} | r.past() | r.paged(),
    "query.path": lambda r: {"source": r.id(), "target": r.ref()} | r.past(),
    "query.types": lambda r: r.paged() | {"all_fields": r.maybe(True)},
    "query.graph": lambda r: {"ref": r.ref(), "depth": r.pick([1, 3])} | r.past() | r.paged(),
    "query.sparql": lambda r: {"query": r.query()} | r.past(),
    "search": lambda r: {"text": r.text(), "explain": True} | r.recall() | r.past() | r.paged(),
    "context": lambda r: r.pack() | r.recall() | r.past(),
    "doctor": lambda r: {"wait": r.pick([True, False])},
    "feed": lambda r: r.paged(),
    "export": lambda r: {"format": r.pick(["jsonl", "csv", "nt"]), "type": r.maybe(r.pick(TYPES))},
    "ask": lambda r: {"question": r.text()} | r.narrowed() | r.past(),
    "schema.show": lambda r: {"format": r.pick(["xmd", "json-schema", "shacl"])},
    "schema.validate": lambda r: {"filename": "tasks"},
    "space.list": lambda r: {},
    "session.list": lambda r: r.paged(),
    "instruction.offers": lambda r: r.paged(),
    "recall": lambda r: {"text": r.pick([r.text(), r.text(), None]), "limit": r.pick([2, 100])},
    "recall.prompt": lambda r: {"text": r.text(), "without": [r.id()]},
    "recall.timeline": lambda r: {"only": r.maybe("memories")} | r.paged(),
    "recall.start": lambda r: {},
    "recall.get": lambda r: {"ref": r.ref()},
    "recall.match": lambda r: {"text": r.pick([r.ref(), r.text()]), "deleted": r.pick([True, False])},
    "project.open": lambda r: {},
    "import.files": lambda r: {},
    "proposal.list": lambda r: {},
}
WRITES = {
    "node.create": lambda r: r.record() | r.when(),
    "node.update": lambda r: (
        {"ref": r.ref(), "properties": {r.pick(FIELDS): r.pick([None, *WORDS])}, "expires": r.maybe("3d")}
        | r.when()
    ),
    "node.delete": lambda r: {"ref": r.ref()} | r.when(),
    "node.merge": lambda r: {"ref": r.id(), "into": r.ref()},
    "bulk.delete": lambda r: r.chosen(),
    "bulk.archive": lambda r: r.chosen() | {"restore": r.maybe(True)},
    "add": lambda r: {"messages": [r.text(), r.text()], "session": r.maybe(r.pick(WORDS))},
    "link.create": lambda r: r.ends() | r.when(),
    "link.delete": lambda r: r.ends() | r.when(),
    "apply": lambda r: {"changes": [r.change() for _ in range(r.pick([1, 2]))]},
    "import": lambda r: {"text": json.dumps(r.record())},
    "import.upload": lambda r: {"text": json.dumps(r.record())},
    "import.notes": lambda r: {"folder": r.pick(WORDS[:2]), "text": json.dumps(note_line(r))},
    "undo": lambda r: {"batch": r.pick([None, *r.world.batches[-20:]])},
    "feedback": lambda r: {"ref": r.ref(), "helped": r.pick([True, False])},
    "node.archive": lambda r: {"ref": r.ref()} | r.pick([{}, {"restore": True}, {"into": r.ref()}]),
    "remember": lambda r: {"text": r.text(), "scope": r.pick([None, "user"])},
    "forget": lambda r: {"refs": [r.ref()], "erase": r.maybe(True)},
    "outbox.upload": lambda r: {"text": sent_write(r)},
    "outbox.receive": lambda r: {"text": sent_write(r), "clock": time.time_ns() // 1000, "after": 0},
    "session.start": lambda r: {"id": r.maybe(r.pick(WORDS))},
    "session.end": lambda r: {"id": r.pick(WORDS)},
}
# These answer about capabilities, never about records.
ABOUT_AUTHORITY = {
    "cap.attenuate": {"name": "child"},
    "cap.confirm": {"ref": "child"},
    "cap.export": {"ref": "child"},
    "cap.inspect": {},
    "cap.list": {},
    "cap.revoke": {"ref": "child"},
    "cap.budget": {"ref": "child", "tokens": 1},
    "audit": {},
}
# These need a model. ../language/test_authority.py checks what its prompts, jobs and traces show.
WITH_A_MODEL = {"write", "job.status", "job.list", "job.retry", "trace", "schema.generate", "schema.test"}
REFUSED_TO_A_PART = {
    *("node.purge", "schema.apply", "schema.rollback", "schema.history", "space.drop"),
    *("schema.suggest", "schema.accept", "schema.reject", "job.backfill", "consolidate"),
    *("capture", "capture.chats", "bulk.purge"),
    *("instruct", "instruction.remove", "instruction.promote", "instruction.import"),
    *("instruction.list", "instruction.lint", "instruction.export"),
    *("proposal.accept", "proposal.reject", "daemon.status", "daemon.listen", "daemon.stop"),
    *("backup", "doctor.check", "config.list", "config.get", "config.set", "config.unset", "console.open"),
}
REFUSED_TO_A_PART |= {
    f"relay.{name}" for name in ("serve", "stop", "grant", "use", "leave", "status", "register")
}
REFUSED_TO_A_PART |= {f"outbox.{name}" for name in ("list", "export", "retry", "drop")} | {
    f"device.{name}"
    for name in (
        *("invite", "join", "sync", "list", "remove", "promote", "leave_out", "move"),
        *("news", "journal", "offer", "seed"),
    )
}
REFUSED_TO_ONE_SPACE = {name: {"name": "another"} for name in ("space.create", "project.use")}
REFUSED_TO_OTHER_NODES = {
    "peer.list": {},
    "peer.add": {"name": "bob", "link": "ocapn://"},
    "peer.move": {"name": "bob", "address": "127.0.0.1:1"},
    **{name: {"name": "bob"} for name in ("peer.remove", "peer.follow", "peer.sync")},
}
REFUSED = {name: {} for name in REFUSED_TO_A_PART} | REFUSED_TO_ONE_SPACE | REFUSED_TO_OTHER_NODES
# It hands over, piece by piece, what another operation has made for the same capability.
CARRIERS = {"download"}


def note_line(r):
    path = f"{r.pick(WORDS[:3])}.md"
    note = {"path": path, "digest": r.pick(WORDS), "record": r.record(), "extras": {r.pick(FIELDS): r.text()}}
    note["mentions"] = [[r.pick(ARROWS), r.pick(WORDS[:3]), False]]
    return r.pick([{"note": note}, {"note": note}, {"gone": {"folder": r.pick(WORDS[:2]), "path": path}}])


def sent_write(r):
    made, new = time.time_ns() // 1000, {"op": "create", "id": secrets.token_hex(12)}
    head = {"batch": secrets.token_hex(12), "operation": "apply", "node": "", "capability": ""}
    record = r.record()
    step = r.pick(
        [
            new | {"type": record["type"], "values": record["properties"]},
            new | {"kind": "link", "type": r.pick(ARROWS), "roles": {"source": r.id(), "target": r.id()}},
            {"op": "update", "id": r.id(), "values": {r.pick(FIELDS): r.pick([None, *WORDS])}},
            {"op": "delete", "id": r.id(), "kind": r.pick(["record", "link"]), "type": r.pick(ARROWS)},
            {"op": "mark", "id": r.id(), "mark": r.pick(["helped", "archived", "restored", "expires"])},
        ]
    )
    return f"{json.dumps(head | {'stamp': made, 'made': made})}\n{json.dumps(step)}\n"


def answer(client, notices, operation, arguments):
    notices.clear()
    try:
        result = client.call(operation, **arguments)
        if "download" in result:
            file = b"".join(download(client.call, result.pop("download")))
            assert result.pop("bytes") == len(file)
            result["lines"] = file.decode().splitlines()
        return {"result": result, "notices": list(notices)}
    except XmError as error:
        return {"error": error.to_json()}


def issue(owner, world, permissions):
    made = {"id": None}
    for terms in world.terms:
        made = owner.call("cap.attenuate", parent=made["id"], permissions=list(permissions), **terms)
    return made["id"]


def comparable(text):
    reply = json.loads(text)
    result = reply.get("result", {})
    # SPARQL rows have no order, and the schema's version is withheld from a part.
    result.get("results", {}).get("bindings", []).sort(key=lambda row: json.dumps(row, sort_keys=True))
    result.pop("tokens", None)
    result.pop("cursor", None)
    result.pop("clock", None)
    if result.keys() == {"text", "ids"}:
        # Ids differ in their tokens, and so does what still fits at the end of a briefing.
        result.update(text=result["text"].splitlines()[:6], ids=result["ids"][:4])
    if "strict" in result:
        del result["version"]
    # In pieces, so that a failure shows where. `indent` would use the encoder that is written in Python.
    return json.dumps(reply, separators=("\n", ": "), sort_keys=True).splitlines()


def write_and_restore(node, owner):
    owner.backup(file := node.home.with_name("backup"))
    owner.apply([{"op": "delete", "ref": record["id"]} for record in owner.nodes(limit=3)["items"]])
    owner.apply_schema("tasks", allow_loss=True)
    Node(node.home).run("restore", file, "--yes")


def test_every_operation_is_classified():
    kinds = [READS, WRITES, ABOUT_AUTHORITY, WITH_A_MODEL, REFUSED, CARRIERS]
    listed = [name for kind in kinds for name in kind]
    assert not OPERATIONS.keys() - listed, "add these to READS or WRITES in this file, with random arguments"
    assert sorted(listed) == sorted(OPERATIONS)
    assert not any(OPERATIONS[name].changes for name in READS)


def test_a_part_of_a_space_is_refused_what_needs_all_of_it(node, peer):
    holder = peer.client(remote=node.share(permissions=PERMISSIONS, types=["note"]))
    for name, arguments in REFUSED.items():
        with pytest.raises(Denied):
            holder.call(name, **arguments)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_read_equals_that_of_a_node_with_only_the_permitted_data(node, new_node, peer, seed):
    if restores := seed % 5 == 1:
        node = new_node(space=node.space)
        node.listen()
    rng, other = random.Random(seed), Node(peer.home, node.space)
    with node.client() as owner, other.client() as twin_owner:
        twin_space = twin_owner.call("space.create", name=node.space)["id"]
        world = World(rng, owner, twin_owner)
        permissions = ["read", "query", "history"] if seed % 4 else ["read", "query"]
        link = owner.call("cap.export", ref=issue(owner, world, permissions))["link"]
        notices = []
        holder = peer.client(remote=link, on_notice=notices.append)
        # From the other node too, so that both packs mark their records as reported.
        twin = node.client(remote=other.share(permissions=permissions), on_notice=notices.append)
        world.twin_ids[holder.call("space.list")["items"][0]["id"]] = twin_space
        node_ids = node.status["node_id"], peer.status["node_id"]
        requests = Requests(world)

        def assert_alike(got, expected, request):
            translated = world.to_twin(json.dumps(got)).replace(*node_ids)
            translated = translated.replace(*(id_[:10] for id_ in node_ids))
            assert comparable(world.real.with_steps_for_times(translated)) == comparable(
                world.twin.with_steps_for_times(json.dumps(expected))
            ), (request, world.terms)

        def compare(name, arguments):
            got = answer(holder, notices, name, arguments)
            expected = answer(twin, notices, name, json.loads(world.to_twin(json.dumps(arguments))))
            assert_alike(got, expected, (name, arguments))
            if cursor := got.get("result", {}).get("next"):
                compare(name, arguments | {"cursor": cursor})

        cursors = {holder: None, twin: None}

        def compare_feeds():
            pages = {client: client.call("feed", cursor=cursors[client], limit=3) for client in cursors}
            cursors.update({client: page["cursor"] for client, page in pages.items()})
            assert len(cursors[holder]) == len(cursors[twin])
            assert_alike(*({"result": page} for page in pages.values()), "feed")
            return pages[holder]["more"]

        # Twice, so that indexes and RDF copies are both built and brought up to date.
        for later in (False, True):
            if later and restores:
                write_and_restore(node, owner)
            for change in (world.shrink_schema, world.grow_schema) if later else ():
                change()
                compare_feeds()
            for steps in (*[1] * 15, 30):
                world.advance(steps)
                compare_feeds()
            while compare_feeds():
                pass
            for name, make in READS.items():
                for _ in range(
                    2
                    if name.startswith(
                        ("schema", "space", "doctor", "session", "instruction", "feed", "import", "proposal")
                    )
                    else 14
                ):
                    compare(name, make(requests))
            for query in QUERIES[:2]:
                compare("query.sparql", {"query": query.format()})


def hidden_part(owner, world):
    """All that the capability may not see, as the owner sees it."""
    sight = world.sight
    chosen = sight.records and [record.id for record in sight.records]

    def visible(record):
        return record["type"] in sight.types and (chosen is None or record["id"] in chosen)

    hidden, ids = {}, set()
    for record in owner.nodes(limit=1000)["items"]:
        values = dict(record["properties"])
        if sight.open_fields is None:
            for name in ("content", "role"):  # only `remember` and `add` write them, and no term names them
                values.pop(name, None)
        if not visible(record):
            hidden[record["id"]] = record
            ids.add(record["id"])
        elif rest := values.keys() - sight.values(record["type"], values).keys():
            hidden[record["id"]] = {name: values[name] for name in rest}
    types = {*ARROWS, *sight.visible_schema()["relations"]} & sight.links
    for link in owner.links(limit=1000)["items"]:
        ends = link.get("roles") or {role: link[role] for role in ("source", "target")}
        if link["type"] not in types or not all(map(visible, ends.values())):
            hidden[link["id"]] = {role: end["id"] for role, end in ends.items()}
    return hidden, ids


@pytest.mark.parametrize("seed", SEEDS)
def test_no_write_changes_or_names_what_is_hidden(node, seed):
    rng = random.Random(f"writes {seed}")
    with node.client() as owner:
        world = World(rng, owner)
        holder = node.client(cap=issue(owner, world, ["read", "write", "history", "admin"]))
        world.advance(25)
        world.shrink_schema()
        world.grow_schema()
        world.advance(25)
        before, hidden_ids = hidden_part(owner, world)
        requests, applied = Requests(world), 0
        calls = [(name, make(requests)) for name, make in WRITES.items() for _ in range(12)]
        rng.shuffle(calls)
        for name, arguments in [*calls, *ABOUT_AUTHORITY.items()]:
            reply = answer(holder, [], name, arguments)
            context = name, arguments, reply, world.terms
            assert reply.get("error", {}).get("code") != "failed", context
            named = set(ID.findall(json.dumps(reply))) - set(ID.findall(json.dumps(arguments)))
            assert not named & hidden_ids, context
            if "result" in reply:
                applied += 1
                assert hidden_part(owner, world)[0] == before, context
        assert applied > len(ABOUT_AUTHORITY)
        assert hidden_part(owner, world)[0] == before


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_without_read_no_write_tells_a_stored_value(node, owner, holder, notices, seed):
    world = World(random.Random(f"blind {seed}"), owner)
    world.advance(25)
    blind, requests = holder("write"), Requests(world)
    for name, arguments in [(name, make(requests)) for name, make in WRITES.items() for _ in range(12)]:
        reply = answer(blind, notices, name, arguments)
        told, sent = (set(re.findall(r"\w+", json.dumps(each))) for each in (reply, arguments))
        assert not (told - sent) & set(WORDS), (name, arguments, reply)
