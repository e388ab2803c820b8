import json
import os

import pytest
from nodes import Node

from xm.store.rdf.replica import SMALL

from .homes import put, sql

COUNT = "SELECT (COUNT(*) AS ?n) { ?s a xm:filler }"


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def zero(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("patient"))
    put(node.home)
    yield node.start()
    node.stop()


@pytest.fixture
def client(patient, request):
    """In a space of its own, whose folder is `client.folder`."""
    with patient.client(space=request.node.name[-30:].strip("_]").replace("[", "_")) as client:
        client.create("note", {"name": "kettle", "state": "descaled"})
        name = client.get("kettle")["space"]
        space = next(each for each in client.call("space.list")["items"] if each["name"] == name)
        client.folder = patient.home / "spaces" / space["id"]
        yield client
        client.call("space.drop", name=name)


def found(client, text):
    return [record["properties"]["name"] for record in client.search(text)["items"]]


def test_a_broken_config_fails_with_advice_and_open_permissions_are_closed(patient):
    healthy = patient.json("doctor")
    assert (healthy["healthy"], healthy["mended"], healthy["caught_up"]) == (True, [], True)
    (config := patient.home / "config.toml").write_text("model = ")
    for path in (config, patient.home):
        path.chmod(0o755)

    done = patient.run("doctor", "--json", code=1)

    report = json.loads(done.stdout)
    assert [problem["check"] for problem in report["problems"]] == ["config"]
    assert "correct it" in json.loads(done.stderr)["error"]["message"]
    assert [path.stat().st_mode & 0o077 for path in (config, patient.home)] == [0, 0]
    config.unlink()
    assert patient.json("--cap", "reader", "doctor").keys() == {"caught_up", "embedder", "spaces"}


@pytest.mark.parametrize(
    "statement",
    [
        'UPDATE entities SET fields = \'{"name":"pot"}\'',
        "UPDATE entities SET fields = '{'",
        "DELETE FROM handles",
    ],
    ids=["value", "syntax", "handles"],
)
def test_a_state_that_the_journal_does_not_give_is_reported_and_replayed_on_request(client, statement):
    before = client.get("kettle")
    sql(client.folder / "journal.sqlite", statement)

    assert [problem["check"] for problem in client.call("doctor.check")["problems"]] == ["replay"]
    assert client.call("doctor.check", rebuild=True)["healthy"]

    assert client.get("kettle") == before
    assert found(client, "descaled") == ["kettle"]


def test_a_record_whose_journal_is_lost_is_left_as_it_is(client):
    before = client.get("kettle")
    sql(client.folder / "journal.sqlite", "DELETE FROM changes")
    (problem,) = client.call("doctor.check", rebuild=True)["problems"]
    assert "xm restore" in problem["advice"]
    assert client.get("kettle") == before


def test_a_damaged_journal_is_named_and_stops_a_backup_but_not_the_other_checks(patient, client, tmp_path):
    sql(client.folder / "journal.sqlite", "PRAGMA wal_checkpoint(TRUNCATE)")
    truncate(client.folder / "journal.sqlite")

    report = patient.json("doctor", code=1)

    assert [problem["check"] for problem in report["problems"]] == ["integrity"]
    assert "default" in [space["name"] for space in report["spaces"]]
    assert "is damaged" in patient.error(1, "backup", tmp_path / "file")
    assert list(tmp_path.iterdir()) == []


def test_each_kind_of_derived_file_is_rebuilt(client):
    client.apply([{"op": "put", "type": "filler", "values": {"n": n}} for n in range(SMALL)])
    client.call("doctor.check", rebuild=True)
    (index,) = client.folder.glob("derived/*/*.search-2")
    (checkpoint,) = client.folder.glob("derived/*/*.graph-1.*")
    sql(index, "DELETE FROM bodies")
    zero(max(checkpoint.glob("*.sst"), key=os.path.getsize))
    (client.folder / "derived" / "vectors").mkdir(exist_ok=True)
    for junk in ("derived/vectors/0.plain-1", "notebook.sqlite"):
        (client.folder / junk).write_bytes(b"junk" * 1000)

    report = client.call("doctor.check")

    assert report["healthy"]
    for kind in ("notebook", "search index", "checkpoint", "embeddings"):
        assert len([each for each in report["mended"] if kind in each]) == 1
    assert index.exists() and checkpoint.exists()
    assert client.call("doctor.check")["mended"] == []
    assert found(client, "descaled") == ["kettle"]
    assert client.sparql(COUNT)["results"]["bindings"][0]["n"]["value"] == str(SMALL)


def test_an_index_that_is_damaged_in_use_heals_by_itself(client):
    for number, (pattern, damage) in enumerate(
        (pattern, damage) for pattern in ("*-1", "*-1-wal", "*-1*") for damage in (truncate, zero, os.remove)
    ):
        assert found(client, "descaled") == ["kettle"]
        for path in client.folder.glob(f"derived/*/{pattern}"):
            damage(path)
        client.create("note", {"name": f"cup{number}"})
        assert found(client, f"cup{number}") == [f"cup{number}"]
    assert found(client, "descaled") == ["kettle"]
