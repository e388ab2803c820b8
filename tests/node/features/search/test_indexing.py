import socket
import sqlite3
from contextlib import closing

import pytest
from nodes import wait_for

from .memories import DEFAULT_EMBEDDER, EVERYDAY, contents, found, note, unembedded


def vectors(home, folder="*"):
    """Every stored vector, read while the daemon runs."""
    stored = set()
    for path in home.glob(f"spaces/{folder}/derived/vectors/*-1"):
        with closing(sqlite3.connect(path, timeout=10)) as db:
            if db.execute("SELECT 1 FROM sqlite_master").fetchall():
                stored |= {vector for (vector,) in db.execute("SELECT vector FROM vectors")}
    return stored


@pytest.mark.parametrize("network", ["absent", "silent"])
def test_offline_search_works_by_keywords_and_says_so(new_node, tmp_path, network):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        node = new_node(env=DEFAULT_EMBEDDER | hub | {"HF_HUB_OFFLINE": str(int(network == "absent"))})
        node.start()
        notices, progress = [], []
        with node.client(on_notice=notices.append, on_progress=progress.append) as client:
            note(client, *EVERYDAY)
            if network == "absent":
                assert not client.call("doctor", wait=True)["caught_up"]
                assert "downloading Xenova/all-MiniLM-L6-v2" in progress[0]
            result = client.search("puppy")
            assert (contents(result), result["mode"]) == ([EVERYDAY[1]], "keywords")
            assert "keywords only" in notices[-1]
            assert ("being downloaded" if network == "silent" else "could not be downloaded") in notices[-1]
            assert contents(client.context("puppy")) == [EVERYDAY[1]]
        node.stop()


def test_embedding_resumes_after_a_crash_and_damaged_files_are_rebuilt(new_node, embedding_node, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    node = new_node(env=DEFAULT_EMBEDDER | {"TMPDIR": str(scratch)})
    written = set(EVERYDAY)

    def killed_midway():
        """On a busy machine, the kill can come too late."""
        before = len(vectors(node.start().home))
        texts = [*(() if before else EVERYDAY), *(f"parcel {len(written) + n}" for n in range(900))]
        written.update(texts)
        with node.client() as client:
            note(client, *texts)
        wait_for(lambda: len(vectors(node.home)) > before)
        node.kill()
        return len(vectors(node.home)) < len(written)

    wait_for(killed_midway)
    node.start()
    wait_for(lambda: len(vectors(node.home)) == len(written))
    node.stop()
    for path in node.home.glob("spaces/*/derived/*/*-[12]"):
        path.write_bytes(b"junk" * 4096)
    node.start()
    with node.client() as client:
        assert found(client, "puppy") == [EVERYDAY[1]]
        wait_for(lambda: unembedded(client) == 0)
        assert found(client, "dog damaged furniture") == [EVERYDAY[1]]
    # ONNX Runtime's telemetry would leave a session file there.
    assert list(scratch.iterdir()) == []


def test_a_purge_leaves_neither_words_nor_vectors(node, client, holder):
    folder = next(each["id"] for each in client.call("space.list")["items"] if each["name"] == node.space)
    note(client, *EVERYDAY)
    client.call("doctor", wait=True)
    others = vectors(node.home, folder)
    client.create("door", {"name": "front", "code": "zq4417old", "floor": 1})
    client.search("door")
    client.update("front", {"code": "zq9021new"})
    for reader in (client, holder("read,history", hide=["floor"])):
        assert "zq4417old" in reader.context("door code")["text"]
    secret = vectors(node.home, folder) - others
    assert len(secret) == 4

    client.call("node.purge", ref="front")

    files = [path.read_bytes() for path in (node.home / "spaces" / folder).rglob("*") if path.is_file()]
    assert not [each for each in (b"zq4417", b"zq9021", *secret) if any(each in data for data in files)]
    assert vectors(node.home, folder) == others
    assert not [code for code in ("zq4417", "zq9021") if code in client.context("door code")["text"]]


def test_many_small_spaces_are_embedded_unasked(embedding_node, space_for_models, connect):
    space_for_models.configure()
    owner = connect(space_for_models)
    names = [f"{space_for_models.space}/{n}" for n in range(8)]
    for name in names:
        owner.in_space(name).add([f"{name} says {n}" for n in range(4)])
    ids = [each["id"] for each in owner.each(owner.spaces, counts=False) if each["name"] in names]
    folders = [embedding_node.home / "spaces" / id_ / "derived" / "vectors" for id_ in ids]
    wait_for(lambda: all(any(each.glob("*-1")) and not (each / "unfinished").exists() for each in folders))
    assert [owner.in_space(name).call("doctor")["caught_up"] for name in names] == [True] * 8
    for name in names:
        owner.drop_space(name)
