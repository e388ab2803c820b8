"""A small schema, and the pieces of a model's replies."""

from model_server import Raw

API_KEY = "sk-test-7c1f0a9e55d2"

SHOP = """
xmd_version: v1
objects:
  Customer:
    fields:
      name: {type: str, required: true}
      city: {type: str}
      since: {type: date}
      seats: {type: int}
      current_plan: {type: str, enum: [Basic, Pro], description: "The plan now. Not a scheduled change."}
    primary_key: [name]
  Agent:
    fields:
      name: {type: str, required: true}
    primary_key: [name]
  Payment:
    fields:
      amount: {type: float, required: true}
      purpose: {type: str}
    primary_key: []
relations:
  Account:
    objects:
      customer: {type: Customer, on_delete: cascade}
      agent: {type: Agent, on_delete: cascade}
"""

SLOW_DOWN = Raw("slow down", 429)


def configure(node, server, **settings):
    scripted = {"model": "openai/scripted", "api_base": server.url, "api_key": API_KEY}
    node.configure(embedder="none", **scripted | settings)


def record(id_, type_, quote, action="keep", **values):
    """A value is its own quote, or a pair of both."""
    pairs = {name: each if isinstance(each, tuple) else (each, str(each)) for name, each in values.items()}
    return {
        "records": [{"id": id_, "type": type_, "action": action, "quote": quote}],
        "values": [{"id": id_, "field": f, "value": str(v), "quote": q} for f, (v, q) in pairs.items()],
    }


def customer(name, id_="n1", **values):
    return record(id_, "Customer", name, name=name, **values)


def link(type_, quote, action="link", **roles):
    roles = [{"role": role, "id": id_} for role, id_ in roles.items()]
    return {"links": [{"type": type_, "action": action, "roles": roles, "quote": quote}]}


def reading(*parts):
    names = ("records", "values", "cleared", "links", "unstored")
    return {name: [item for part in parts for item in part.get(name, ())] for name in names}


def confirming(request):
    return {"verdicts": [{"number": each["number"], "supported": True} for each in request.payload["claims"]]}


def known(request, value):
    """The id under which a prompt shows the record with that value."""
    return next(r["id"] for r in request.payload["known_records"] if value in r["values"].values())


def query(sparql):
    return {"kind": "query", "sparql": sparql, "missing": None}


def stored(client, type_="Customer"):
    return [each["properties"] for each in client.nodes(type_)["items"]]


def texts(client, word):
    return [
        hit["properties"]["content"] for hit in client.search(word)["items"] if "content" in hit["properties"]
    ]
