"""The names, times and schemas that random spaces are made of."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

DECLARED = ("Person", "Team", "Invoice")
TYPES = (*DECLARED, "note", "diary")
FIELDS = ("name", "title", "city", "salary", "remark")
# The last of each comes into use only after the capability is made.
ARROWS = ("cites", "blocks", "answers")
RELATIONS = ("Membership", "Approval", "Review")
LATER_TYPE = "Ticket"
ROLES = ("first", "second", "third")
WORDS = ("ada", "bo", "cy", "oslo", "lima", "red fox", "blue fox", "red kite")

_START = datetime(2020, 1, 1, tzinfo=UTC)


def some(rng, items, least=1):
    items = list(items)
    return rng.sample(items, rng.randint(min(least, len(items)), len(items)))


def moment(hours):
    return (_START + timedelta(hours=hours)).isoformat()


def random_schema(rng):
    objects = {}
    for name in some(rng, DECLARED, least=2) if rng.random() < 0.85 else ():
        fields = some(rng, FIELDS, least=3)
        objects[name] = {
            "fields": {each: {"type": "str"} for each in fields},
            "primary_key": fields[: rng.choice([0, 1, 1, 2])],
        }
    relations = {
        name: {
            "objects": {
                role: {
                    "type": rng.choice(list(objects)),
                    "on_delete": rng.choice(["cascade", "nullify", "nullify"]),
                }
                for role in ROLES[: rng.randint(2, 3)]
            },
            "keys": rng.choice([{}, {"one": ["first"]}]),
        }
        for name in (RELATIONS[:-1] if objects else ())
    }
    return {"objects": objects, "relations": relations}


def grown(rng, schema):
    """With one more type, one more relation and, where there is room, one more field in each type."""
    schema, text = deepcopy(schema), {"type": "str"}
    for body in schema["objects"].values():
        body["fields"] |= dict.fromkeys([name for name in FIELDS if name not in body["fields"]][:1], text)
    schema["objects"][LATER_TYPE] = {"fields": dict.fromkeys(FIELDS[:3], text), "primary_key": []}
    roles = {
        role: {"type": rng.choice(list(schema["objects"])), "on_delete": "cascade"} for role in ROLES[:2]
    }
    schema["relations"][RELATIONS[-1]] = {"objects": roles, "keys": {}}
    return schema
