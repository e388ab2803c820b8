import datetime
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import xm


def test_the_client_returns_what_the_command_line_prints(node):
    with node.client(session="s1") as client:
        ada = client.create("person", {"name": "Ada", "age": 36, "tags": ["a"], "city": "Oslo"})
        assert ada == client.get("Ada") == node.json("node", "get", "Ada")
        assert ada["session"] == "s1"
        assert client.update("Ada", {"city": None})["properties"] == {"name": "Ada", "age": 36, "tags": ["a"]}
        assert client.nodes("person", {"age": 36}) == node.json("query", "nodes", "--filter", "age=36")
        assert client.delete("Ada")["deleted"]
        assert client.history("Ada")["total"] == 3


def test_failures_are_typed_and_leave_the_client_usable(node):
    with node.client() as client:
        with pytest.raises(xm.NotFound, match="Ada"):
            client.get("Ada")
        for value in (datetime.date.today(), float("nan"), b"bytes"):
            with pytest.raises(xm.InvalidInput, match="JSON"):
                client.create("note", {"value": value})
        with pytest.raises(xm.InvalidInput, match="'limt' is not a known key"):
            client.nodes(limt=1)
        with pytest.raises(xm.LimitExceeded, match="16 MiB"):
            client.create("note", {"value": "x" * 2**24})
        assert client.nodes()["total"] == 0


def test_notices_and_progress_reach_their_callbacks(node, tmp_path):
    notices, progress = [], []
    (tmp_path / "notes.jsonl").write_text('{"type": "note", "properties": {}}\n' * 1000)
    with node.client(on_notice=notices.append, on_progress=progress.append) as client:
        client.import_file(tmp_path / "notes.jsonl")
        answer = client.ask("anything")
    assert (progress, notices) == (["1,000 records and links"], [answer["note"]])


def test_a_client_outlives_its_daemon(new_node):
    node = new_node().start()
    with node.client() as client:
        record = client.create("note", {})
        for end in (node.stop, node.kill, client.close):
            end()
            assert client.get(record["id"]) == record


def own_replies(client, who):
    for n in range(50):
        assert client.create("note", {"by": who, "n": n})["properties"] == {"by": who, "n": n}


def test_threads_that_share_a_client_get_their_own_replies(node):
    with node.client() as client, ThreadPoolExecutor() as pool:
        list(pool.map(lambda who: own_replies(client, who), range(4)))
        assert client.nodes()["total"] == 200


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_that_share_a_client_get_their_own_replies(node):
    with node.client() as client:
        client.nodes()
        forks = multiprocessing.get_context("fork")
        children = [forks.Process(target=own_replies, args=(client, who), daemon=True) for who in range(3)]
        for child in children:
            child.start()
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0, 0, 0]
        assert client.nodes()["total"] == 150
