import json

import pytest


@pytest.fixture
def fill(tmp_path):
    """Imports numbered `filler` records."""

    def fill(client, numbers):
        lines = (json.dumps({"type": "filler", "properties": {"n": n}}) for n in numbers)
        (tmp_path / "filler.jsonl").write_text("\n".join(lines))
        client.import_file(tmp_path / "filler.jsonl")

    return fill


@pytest.fixture
def select():
    """The rows of a query, as sorted tuples of values."""

    def select(client, query, **options):
        result = client.sparql(query, **options)
        names, rows = result["head"]["vars"], result["results"]["bindings"]
        return sorted(tuple(row.get(name, {}).get("value", "") for name in names) for row in rows)

    return select
