"""A model of what a capability may see, which shares no code with the node."""

from dataclasses import dataclass, field

from .generators import ARROWS, FIELDS, LATER_TYPE, RELATIONS, TYPES


@dataclass
class Sight:
    """What the capability may see."""

    schema: dict
    types: set = field(default_factory=lambda: {*TYPES, LATER_TYPE})
    fields: set = field(default_factory=lambda: {(t, f) for t in (*TYPES, LATER_TYPE) for f in FIELDS})
    records: list | None = None
    links: set = field(default_factory=lambda: {*ARROWS, *RELATIONS})
    # What the terms leave open for things to come: any type, any link type, and these fields of a new type.
    any_type: bool = True
    any_link: bool = True
    open_fields: set | None = None

    def lose(self, schema):
        """What `schema` no longer declares is gone for good, whatever takes its name."""
        for name, body in self.schema["objects"].items():
            if name not in schema["objects"]:
                self.types -= set() if self.any_type else {name}
                self.fields -= {(name, each) for each in FIELDS}
                self.fields |= {
                    (name, f) for f in FIELDS if self.open_fields is None or f in self.open_fields
                }
            elif self.open_fields is not None:
                self.fields -= {
                    (name, f) for f in body["fields"] if f not in schema["objects"][name]["fields"]
                }
        if not self.any_link:
            self.links -= self.schema["relations"].keys() - schema["relations"].keys()

    def has(self, record):
        return record.type in self.types and (self.records is None or record in self.records)

    def values(self, type_, values):
        return {name: value for name, value in values.items() if (type_, name) in self.fields}

    def roles(self, type_, roles):
        """Empty if the link is hidden."""
        seen = {role: record for role, record in roles.items() if self.has(record)}
        if type_ in ARROWS:
            return seen if seen == roles and type_ in self.links else {}
        specs = self.schema["relations"][type_]["objects"]
        survives = all(specs[role]["on_delete"] == "nullify" for role in roles.keys() - seen.keys())
        return seen if survives and type_ in self.visible_schema()["relations"] else {}

    def visible_schema(self):
        objects, relations = {}, {}
        for name, body in self.schema["objects"].items():
            if name in self.types:
                fields = self.values(name, body["fields"])
                key = body["primary_key"]
                objects[name] = {"fields": fields, "primary_key": key if set(key) <= set(fields) else []}
        for name, body in self.schema["relations"].items():
            roles = {role: spec for role, spec in body["objects"].items() if spec["type"] in objects}
            lost = [spec["on_delete"] for role, spec in body["objects"].items() if role not in roles]
            if len(roles) > 1 and "cascade" not in lost and name in self.links:
                relations[name] = {"objects": roles, "keys": body["keys"] if "first" in roles else {}}
        return {"objects": objects, "relations": relations}
