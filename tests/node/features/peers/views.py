"""What a mirror must have in common with its source."""

RECORD = (
    "id",
    "iri",
    "type",
    "properties",
    "version",
    "at",
    "session",
    "created_at",
    "updated_at",
    "archived",
)


def comparable(records, links):
    return {
        "records": {each["id"]: {key: each[key] for key in RECORD} for each in records},
        "links": {each["id"]: each | {"updated_by": None} for each in links},
    }


def contents(client):
    data = comparable(client.nodes(limit=10_000)["items"], client.links(limit=10_000)["items"])
    return data | {"schema": client.call("schema.show") | {"version": None}}


def differences(got, wanted, path=()):
    """Each as where it lies, what is there, and what should be."""
    if not (isinstance(got, dict) and isinstance(wanted, dict)):
        return [] if got == wanted else [(path, got, wanted)]
    return [each for key in got | wanted for each in differences(got.get(key), wanted.get(key), (*path, key))]


def triples(client, **options):
    query = "SELECT * { ?s ?p ?o FILTER(?p != prov:wasAttributedTo) }"
    rows = client.sparql(query, **options)["results"]["bindings"]
    return sorted((row["s"]["value"], row["p"]["value"], row["o"]["value"]) for row in rows)


def names(page):
    return [item["properties"].get("name") for item in page["items"]]
