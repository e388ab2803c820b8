"""Random histories. Each step is written whole to the real space, and its permitted part to a twin."""

import json
import re
import time
from bisect import bisect
from dataclasses import dataclass, replace
from datetime import datetime

from .generators import (
    ARROWS,
    FIELDS,
    LATER_TYPE,
    RELATIONS,
    TYPES,
    WORDS,
    grown,
    moment,
    random_schema,
    some,
)
from .sight import Sight

ID = re.compile(r"\b[0-9a-f]{24}\b")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


@dataclass(eq=False)
class Record:
    type: str
    values: dict
    since: int
    id: str = ""
    live: bool = True


@dataclass(eq=False)
class Link:
    type: str
    roles: dict
    live: bool = True


class Side:
    """One of the two spaces. It remembers when each step was written."""

    def __init__(self, client):
        self.client = client
        self._starts, self._steps = [], []
        self._schema = {"objects": {}, "relations": {}}

    def declare(self, step, schema, *, by_rollback=False):
        """The id of the batch, if the schema is another than before."""
        if schema == self._schema:
            return None
        self._schema = schema
        if by_rollback or not schema["objects"]:
            self.write(step, "schema.rollback", allow_loss=True)
        else:
            self.write(step, "schema.apply", text=json.dumps(schema), allow_loss=True)
        return self.client.call("schema.history")["items"][-1]["batch"]

    def write(self, step, operation, **arguments):
        self._starts.append(time.time())
        self._steps.append(step)
        return self.client.call(operation, **arguments)

    def with_steps_for_times(self, text):
        def step(found):
            written = bisect(self._starts, datetime.fromisoformat(found[0]).timestamp())
            return f"step {self._steps[written - 1]}" if written else found[0]

        return _TIME.sub(step, text)


class World:
    def __init__(self, rng, real, twin=None):
        self.rng = rng
        self.real, self.twin = Side(real), twin and Side(twin)
        self._first_schema = random_schema(rng)
        self._grown_schema = grown(rng, self._first_schema)
        self.sight = Sight(self._first_schema)
        self._reserved = {LATER_TYPE, ARROWS[-1], RELATIONS[-1]}
        self.records, self.links, self.batches = [], [], []
        self.twin_ids = {}
        self.hour = 0
        # The twin can be written only once the capability is known.
        self._waiting = []
        self._declare(self._first_schema)
        for _ in range(12):
            self._create()
        for type_ in ARROWS[:-1]:
            self._first_link(type_)
        if rng.random() < 0.8:
            self._declare(self._grown_schema)
        self.terms = [self._narrow() for _ in range(rng.choice([1, 1, 2]))]
        waiting, self._waiting = self._waiting, None
        for mirror in waiting:
            mirror()

    @property
    def schema(self):
        return self.sight.schema

    @property
    def live(self):
        return [record for record in self.records if record.live]

    def to_twin(self, text):
        ids = self.twin_ids | {whole[-8:]: twin[-8:] for whole, twin in self.twin_ids.items()}
        return re.sub(r"[0-9a-f]{24}|\b[0-9a-f]{8}\b", lambda found: ids.get(found[0], found[0]), text)

    def _narrow(self):
        """The terms of one more attenuation."""
        rng, sight, terms = self.rng, self.sight, {}
        ways = rng.sample(["types", "records", "fields", "hide"], rng.choice([1, 1, 2]))
        if "types" in ways:
            terms["types"] = some(rng, sorted(sight.types), least=2)[:4]
            sight.types, sight.any_type = set(terms["types"]), False
        if "records" in ways and (records := some(rng, filter(sight.has, self.live), least=5)):
            sight.records, sight.types = records, {record.type for record in records}
            sight.any_type = False
            terms["records"] = [record.id for record in records]
        pairs = sorted(pair for pair in sight.fields if pair[0] in sight.types)
        if "fields" in ways and pairs:
            plain, dotted = some(rng, sorted({name for _, name in pairs}))[:3], rng.choice(pairs)
            terms["fields"] = [*plain, ".".join(dotted)]
            sight.fields = {pair for pair in pairs if pair[1] in plain or pair == dotted}
            sight.open_fields = set(plain) & (set(FIELDS) if sight.open_fields is None else sight.open_fields)
        if "hide" in ways or not terms:
            schema, records = sight.visible_schema(), list(filter(sight.has, self.live))
            sight.types = {*schema["objects"], *(record.type for record in records)}
            existing = {(name, each) for name, body in schema["objects"].items() for each in body["fields"]}
            existing |= {(r.type, each) for r in records for each in sight.values(r.type, r.values)}
            terms["hide"] = [rng.choice(FIELDS), *rng.sample([*ARROWS, *RELATIONS], rng.randint(0, 1))]
            sight.fields = {pair for pair in existing if pair[1] not in terms["hide"]}
            in_use = {link.type for link in self.links if sight.roles(link.type, link.roles)}
            sight.links = {*in_use, *schema["relations"]} - set(terms["hide"])
            sight.any_type, sight.any_link, sight.open_fields = False, False, set()
        return terms

    def _declare(self, schema, *, by_rollback=False):
        self.hour += 1
        step, batch = self.hour, self.real.declare(self.hour, schema, by_rollback=by_rollback)
        self.sight.lose(schema)
        self.sight.schema = schema
        for record in self.records:
            kept = schema["objects"].get(record.type, {"fields": FIELDS})["fields"]
            record.values = {name: value for name, value in record.values.items() if name in kept}

        def mirror():
            visible = replace(self.sight, schema=schema).visible_schema()
            if self.twin and (copy := self.twin.declare(step, visible, by_rollback=by_rollback)):
                self.twin_ids[batch] = copy

        self._mirror(mirror)

    def _mirror(self, write):
        if self._waiting is None:
            write()
        else:
            self._waiting.append(write)

    def shrink_schema(self):
        """Take away what the last migration added, if there was one."""
        if self.schema is self._grown_schema:
            self._declare(
                self._first_schema, by_rollback=self.rng.random() < 0.7 or not self._first_schema["objects"]
            )

    def grow_schema(self):
        """Add things under the names that were taken away, and begin to use them and a new link type."""
        self._declare(self._grown_schema)
        self._reserved = set()

    def _first_link(self, type_):
        link = Link(type_, dict(zip(("source", "target"), self.rng.sample(self.live, 2), strict=True)))
        self._write(link_change("link", type_, link.roles), lambda: self._permitted("link", link))
        self.links.append(link)

    def advance(self, steps):
        kinds = [self._create, self._delete, self._unlink, *[self._update] * 3, *[self._link] * 4]
        for _ in range(steps):
            self.rng.choice(kinds)()

    def _write(self, change, permitted, *, since=None):
        """The id of what was changed, or None if the step was undone again."""
        self.hour += 1
        step, rng = self.hour, self.rng
        late = since is not None and rng.random() < 0.3
        context = {"at": moment(rng.uniform(since, step) if late else step)}
        done = self.real.write(step, "apply", changes=[change], source="the source text", **context)
        undone = self._waiting is None and rng.random() < 0.1
        undo = undone and self.real.write(-step, "undo", batch=done["id"])
        self.batches.append(done["id"])

        def mirror():
            if self.twin and (changes := json.loads(self.to_twin(json.dumps(permitted())))):
                copy = self.twin.write(step, "apply", changes=changes, **context)
                self.twin_ids[done["id"]] = copy["id"]
                if changes[-1]["op"] == change["op"] != "delete":
                    self.twin_ids[done["changes"][-1]["id"]] = copy["changes"][-1]["id"]
                if undone:
                    self.twin_ids[undo["id"]] = self.twin.write(-step, "undo", batch=copy["id"])["id"]

        self._mirror(mirror)
        return None if undone else done["changes"][0]["id"]

    def random_values(self, type_):
        body = self.schema["objects"].get(type_, {"fields": FIELDS})
        return {name: self.rng.choice(WORDS) for name in some(self.rng, body["fields"])}

    def key_of(self, type_):
        return self.schema["objects"].get(type_, {}).get("primary_key", [])

    def _clashes(self, record, values):
        key = self.key_of(record.type)
        rivals = [each for each in self.live if each.type == record.type and each is not record]
        return key and any(all(each.values[name] == values[name] for name in key) for each in rivals)

    def _choose(self, types):
        return self.rng.choice([name for name in types if name not in self._reserved])

    def _create(self):
        type_ = self._choose([*TYPES, *self.schema["objects"]])
        values = self.random_values(type_) | {name: self.rng.choice(WORDS) for name in self.key_of(type_)}
        record = Record(type_, dict(values), self.hour + 1)
        if self._clashes(record, values):
            return
        change = {"op": "put", "type": type_, "values": values, "session": self.rng.choice(["s1", None])}

        def permitted():
            return [change | {"values": self.sight.values(type_, values)}] if self.sight.has(record) else []

        record.id = self._write(change, permitted)
        if record.id:
            self.records.append(record)

    def _update(self):
        record = self.rng.choice(self.live)
        key, values = self.key_of(record.type), dict(list(self.random_values(record.type).items())[:2])
        values |= {name: None for name in values if name not in key and self.rng.random() < 0.2}
        if self._clashes(record, record.values | values):
            return
        change = {"op": "put", "ref": record.id, "values": values}
        seen = self.sight.has(record) and self.sight.values(record.type, values)
        # A late report, unless the model would have to know which key wins.
        since = None if values.keys() & set(key) else record.since
        if self._write(change, lambda: [change | {"values": seen}] if seen else [], since=since):
            record.values |= values

    def _delete(self):
        record = self.rng.choice(self.live)
        change = {"op": "delete", "ref": record.id}
        if len(self.live) < 6 or not self._write(change, lambda: [change] if self.sight.has(record) else []):
            return
        record.live = False
        for link in self.links:
            if link.live and (lost := [role for role, end in link.roles.items() if end is record]):
                specs = self.schema["relations"].get(link.type, {}).get("objects")
                nullified = specs and all(specs[role]["on_delete"] == "nullify" for role in lost)
                if nullified and len(lost) < len(link.roles):
                    link.roles = {role: end for role, end in link.roles.items() if role not in lost}
                else:
                    link.live = False

    def random_link(self):
        rng = self.rng
        type_ = self._choose([*ARROWS, *self.schema["relations"], *self.schema["relations"]])
        if type_ in ARROWS:
            return Link(type_, {role: rng.choice(self.live) for role in ("source", "target")})
        roles = {}
        for role, spec in self.schema["relations"][type_]["objects"].items():
            fitting = [record for record in self.live if record.type == spec["type"]]
            if spec["on_delete"] == "cascade" and not fitting:
                return self.random_link()
            if fitting and (spec["on_delete"] == "cascade" or rng.random() < 0.8):
                roles[role] = rng.choice(fitting)
        return Link(type_, roles) if roles else self.random_link()

    def _lookalikes(self, link):
        """The twin cannot hold two links that differ in hidden roles alone."""
        seen = self.sight.roles(link.type, link.roles)
        return [
            each
            for each in self.links
            if each.type == link.type
            and (each.roles == link.roles or (seen and seen == self.sight.roles(each.type, each.roles)))
        ]

    def _permitted(self, op, link):
        seen = self.sight.roles(link.type, link.roles)
        return [link_change(op, link.type, seen)] if seen else []

    def _link(self):
        link = self.random_link()
        keyed = self.schema["relations"].get(link.type, {}).get("keys") and "first" in link.roles
        rivals = [
            each
            for each in self.links
            if keyed
            and each.live
            and each.type == link.type
            and each.roles.get("first") is link.roles["first"]
        ]
        alike = self._lookalikes(link)
        if alike and (link.type not in ARROWS or alike[0].live):
            return
        if any(len(self._lookalikes(rival)) > 1 for rival in rivals):
            return
        permitted = [change for rival in rivals for change in self._permitted("unlink", rival)]
        permitted += self._permitted("link", link)
        if self._write(link_change("link", link.type, link.roles), lambda: permitted):
            self.links = [*(each for each in self.links if each not in alike), link]
            for rival in rivals:
                rival.live = False
        elif link.type not in ARROWS:
            self.links.append(replace(link, live=False))  # an undone one has lookalikes too

    def _unlink(self):
        if links := [link for link in self.links if link.live and len(self._lookalikes(link)) == 1]:
            link = self.rng.choice(links)
            change = link_change("unlink", link.type, link.roles)
            link.live = not self._write(change, lambda: self._permitted("unlink", link))


def link_change(op, type_, roles):
    return {"op": op, "type": type_, "roles": {role: record.id for role, record in roles.items()}}
