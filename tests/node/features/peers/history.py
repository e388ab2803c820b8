"""Random histories of a space. Each step is a request that may well be refused, so no model is needed."""

import json
from contextlib import suppress

from node.features.sharing.generators import ARROWS, FIELDS, ROLES, WORDS, moment, random_schema, some

from xm.errors import Conflict, InvalidInput, NotFound

TYPES = ("Person", "Team", "Invoice", "note", "diary")
LINK_TYPES = (*ARROWS, "Membership", "Approval")


class History:
    def __init__(self, rng, client):
        self.rng, self.client = rng, client
        self.ids, self.batches, self.log = [], [], []
        usual = {self._create: 4, self._update: 5, self._delete: 2, self._link: 7, self._unlink: 1}
        usual |= {self._archive: 2, self._undo: 3, self._purge: 1, self._migrate: 2, self._roll_back: 0.5}
        usual |= {self._consolidate: 0.2}
        # Each history has its own leanings, so that some dwell on what is rare in others.
        self._weights = {step: weight * rng.choice([0.3, 1, 3]) for step, weight in usual.items()}
        if (schema := random_schema(rng))["objects"]:
            self._call("schema.apply", text=json.dumps(schema))
        while len(self.ids) < 8:
            self._try(self._create)

    def terms(self):
        """Those of a link that sees part of the space as it is now."""
        rng, records = self.rng, self._records()
        types = sorted({each["type"] for each in records})
        fields = sorted({name for each in records for name in each["properties"]})
        return rng.choice(
            [
                {"types": some(rng, types, least=2)[:3]},
                {"fields": some(rng, fields)[:3]},
                {"hide": [rng.choice(fields)]},
                {"records": [each["id"] for each in some(rng, records, least=5)]},
            ]
        )

    def advance(self, steps):
        for step in self.rng.choices(list(self._weights), list(self._weights.values()), k=steps):
            self._try(step)

    def _try(self, step):
        # An IndexError is a choice among none.
        with suppress(Conflict, InvalidInput, NotFound, IndexError):
            step()

    def _call(self, operation, **arguments):
        result = self.client.call(operation, **arguments)
        self.log.append(f"{operation} {arguments}")
        return result

    def _apply(self, **change):
        at = moment(self.rng.randrange(1000)) if self.rng.random() < 0.3 else None
        done = self._call("apply", changes=[change], at=at)
        self.batches += filter(None, [done["id"]])
        self.log[-1] += f" -> {done['id']} {[each['id'] for each in done['changes']]}"
        return done

    def _schema(self):
        shown = self.client.call("schema.show")
        return {key: shown.get(key) or {} for key in ("objects", "relations")}

    def _records(self):
        return self.client.nodes(limit=10_000)["items"]

    def _values(self, type_):
        body = self._schema()["objects"].get(type_, {"fields": FIELDS})
        return {name: self.rng.choice(WORDS) for name in some(self.rng, body["fields"])}

    def _create(self):
        type_ = self.rng.choice([*TYPES, *self._schema()["objects"]])
        self.ids += [
            each["id"] for each in self._apply(op="put", type=type_, values=self._values(type_))["changes"]
        ]

    def _update(self):
        record = self.rng.choice(self._records())
        values = list(self._values(record["type"]).items())[:2]
        self._apply(
            op="put", ref=record["id"], values={k: self.rng.choice([v, v, v, None]) for k, v in values}
        )

    def _delete(self):
        self._apply(op="delete", ref=self.rng.choice(self.ids))

    def _link(self):
        rng, records, relations = self.rng, self._records(), self._schema()["relations"]
        type_ = rng.choice([*LINK_TYPES, *relations, *relations])
        if type_ in relations:
            roles = {
                role: rng.choice([each["id"] for each in records if each["type"] == spec["type"]])
                for role, spec in relations[type_]["objects"].items()
                if spec.get("on_delete") != "nullify" or rng.random() < 0.9
            }
        else:
            roles = {
                role: rng.choice(records)["id"] for role in rng.choice([("source", "target")] * 4 + [ROLES])
            }
        self._apply(op="link", type=type_, roles=roles)

    def _unlink(self):
        link = self.rng.choice(self.client.links(limit=10_000)["items"])
        ends = link.get("roles", {role: link[role] for role in ("source", "target")})
        self._apply(op="unlink", type=link["type"], roles={role: end["id"] for role, end in ends.items()})

    def _archive(self):
        how = self.rng.choice([{}, {"restore": True}, *[{"into": self.rng.choice(self.ids)}] * 2])
        self._call("node.archive", ref=self.rng.choice(self.ids), **how)

    def _undo(self):
        self.batches.append(self._call("undo", batch=self.rng.choice([None, *self.batches[-6:]]))["id"])

    def _purge(self):
        self._call("node.purge", ref=self.rng.choice(self.ids))

    def _consolidate(self):
        for _ in range(2):
            self._apply(
                op="put", type="note", values={"content": f"The fox lives in {self.rng.choice(WORDS)}"}
            )
        self._call("consolidate")

    def _roll_back(self):
        self._call("schema.rollback", allow_loss=True)

    def _migrate(self):
        rng, schema = self.rng, self._schema()
        change = rng.choice([_rename_members, _rename_types, _add_or_drop, _declare_relation, _declare_type])
        plan = json.dumps({"rename": change(rng, schema) or {}})
        self._call("schema.apply", text=json.dumps(schema), plan=plan, allow_loss=True)


def _new_names(rng, present, others):
    """A swap of two names, or one rename."""
    old = rng.choice(list(present))
    new = rng.choice([name for name in (*present, *present, *others) if name != old])
    return {old: new, new: old} if new in present else {old: new}


def _renamed(mapping, names):
    return {names.get(name, name): value for name, value in mapping.items()}


def _rename_members(rng, schema):
    """A swap leaves the schema as it reads, so only the plan tells of it."""
    name, body = rng.choice([*schema["objects"].items(), *schema["relations"].items()])
    part, others = ("fields", FIELDS) if "fields" in body else ("objects", ROLES)
    names = _new_names(rng, body[part], others)
    if len(names) == 1:
        body[part] = _renamed(body[part], names)
        body.pop("keys", None)
        if part == "fields":
            body["primary_key"] = [names.get(each, each) for each in body.get("primary_key", [])]
    return {f"{name}.{old}": new for old, new in names.items()}


def _rename_types(rng, schema):
    part, others = rng.choice([("objects", TYPES), ("relations", LINK_TYPES)])
    names = _new_names(rng, schema[part], others)
    if len(names) == 1 or rng.random() < 0.5:
        schema[part] = _renamed(schema[part], names)
        for role in (role for body in schema["relations"].values() for role in body["objects"].values()):
            role["type"] = names.get(role["type"], role["type"])
    return names


def _role(rng, schema):
    return {
        "type": rng.choice(list(schema["objects"])),
        "on_delete": rng.choice(["cascade", "nullify", "nullify"]),
    }


def _add_or_drop(rng, schema):
    name, body = rng.choice([*schema["objects"].items(), *schema["relations"].items()])
    if rng.random() < 0.2:
        schema["objects" if "fields" in body else "relations"].pop(name)
        for relation, each in list(schema["relations"].items()):
            if any(role["type"] == name for role in each["objects"].values()):
                del schema["relations"][relation]
    elif "fields" in body:
        if not body["fields"].pop(field := rng.choice(FIELDS), None):
            body["fields"][field] = {"type": "str"}
    elif (role := rng.choice(ROLES)) not in body["objects"]:
        body["objects"][role] = _role(rng, schema)
    elif rng.random() < 0.5:
        del body["objects"][role]
    else:
        body["objects"][role]["on_delete"] = _role(rng, schema)["on_delete"]


def _declare_relation(rng, schema):
    roles = {role: _role(rng, schema) for role in ROLES[: rng.randint(2, 3)]}
    schema["relations"][rng.choice(LINK_TYPES)] = {"objects": roles}


def _declare_type(rng, schema):
    fields = {name: {"type": "str"} for name in some(rng, FIELDS, least=3)}
    schema["objects"][rng.choice(TYPES)] = {"fields": fields, "primary_key": []}
