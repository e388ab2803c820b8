"""Writing memories and reading results."""

DEFAULT_EMBEDDER = {"XM_EMBEDDER": ""}

EVERYDAY = (
    "The invoice is due at the end of the quarter",
    "Our puppy chewed the sofa again",
    "Rotate the database password every month",
    "She plays the violin in an orchestra",
    "The flight to Lisbon leaves at dawn",
)


def note(client, *texts, **context):
    """The ids of new records. With a `session` or an `at` they are events."""
    changes = [{"op": "put", "type": "note", "values": {"content": text}, **context} for text in texts]
    return [change["id"] for change in client.apply(changes)["changes"]]


def contents(result):
    return [item["properties"].get("content") or item["properties"]["name"] for item in result["items"]]


def found(client, text, **options):
    return contents(client.search(text, **options))


def unembedded(client):
    return client.call("doctor")["spaces"][0]["unembedded"]
