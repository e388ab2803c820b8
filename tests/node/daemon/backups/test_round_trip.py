import os
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import xm
from xm.backups import backup

from .homes import members, put


def names(links):
    return [link["name"] for link in links]


def test_a_new_home_gets_records_history_schema_config_and_working_links(new_node, peer, tmp_path):
    old, new, file = new_node(), new_node().start(), tmp_path / "memory.xmb"
    status = old.listen()
    (old.home / "config.toml").write_text('lifetime_session = "2h"\n')
    with old.client() as client, old.client(space="work") as work:
        work.call("schema.apply", text="objects:\n  Task:\n    fields:\n      title: {type: str}\n")
        client.create("door", {"name": "front", "floor": 1})
        client.update("front", {"floor": 2})
        client.create("door", {"name": "back", "code": "zq4417secret"})
        client.search("door")
        client.call("node.purge", ref="back")
        link = old.share(permissions=["read"], name="reader")
        before = client.nodes(), client.history("front"), work.call("schema.show")

    done = old.run("backup", file)
    old.stop()

    assert "keys" in done.stderr
    assert file.stat().st_mode & 0o777 == 0o600
    held = members(file.read_bytes())
    assert not [name for name, data in held.items() if "derived" in name or b"zq4417secret" in data]

    new.run("query", "nodes")
    result = new.json("restore", file)

    assert (result["node_id"], result["listen"]) == (status["node_id"], status["listen"])
    assert (names(result["revived_links"]), result["kept_in"]) == (["reader"], None)
    assert (new.home / "config.toml").read_text() == 'lifetime_session = "2h"\n'
    with new.client() as client, new.client(space="work") as work, peer.client(remote=link) as holder:
        assert (client.nodes(), client.history("front"), work.call("schema.show")) == before
        assert holder.search("front")["items"][0]["properties"]["floor"] == 2
        for confined in (holder, new.client(cap=client.call("cap.attenuate", permissions=["admin"])["id"])):
            for operation in ("backup", "doctor.check"):
                with pytest.raises(xm.Denied, match="local owner"):
                    confined.call(operation)
    assert "local owner" in new.error(3, "--cap", "reader", "restore", file, "--yes")


def test_a_backup_during_writes_holds_every_earlier_batch_and_none_in_part(new_node, tmp_path):
    node, stop, written = new_node().start(), threading.Event(), []

    def write():
        with node.client() as client:
            while not stop.is_set():
                written.append(client.apply([{"op": "put", "type": "note", "values": {"n": 1}}] * 7))

    with node.client() as client, ThreadPoolExecutor() as pool:
        client.nodes()
        writing = pool.submit(write)
        try:
            for _ in range(4):
                acknowledged = len(written)
                backup(client.call, tmp_path / "file")
                (space,) = put(tmp_path / "new", (tmp_path / "file").read_bytes(), dry_run=True)["spaces"]
                assert space["records"] % 7 == 0 and space["records"] >= 7 * acknowledged
        finally:
            stop.set()
        writing.result()
    assert written


def test_a_restore_over_data_asks_keeps_revocations_and_says_what_it_undoes(new_node):
    node = new_node().start()
    with node.client() as client, node.client(space="gone") as gone:
        secret = client.create("note", {"name": "secret"})
        gone.create("note", {})
        gone.call("cap.attenuate", permissions=["read"], name="orphan")
        for name in ("revoked", "spender"):
            client.call("cap.attenuate", permissions=["read"], name=name, model_budget=500)
        earlier = subprocess.run(node.command("backup", "-"), capture_output=True, check=True).stdout
        (file := node.home.with_name("earlier.xmb")).write_bytes(earlier)
        client.call("cap.revoke", ref="revoked")
        client.call("cap.budget", ref="spender", tokens=20)
        client.call("cap.attenuate", permissions=["read"], name="later")
        backup(client.call, later := node.home.with_name("later.xmb"))
        client.call("cap.revoke", ref="later")
        client.call("cap.attenuate", permissions=["read"], name="last")
        client.call("node.purge", ref="secret")
        client.create("note", {"name": "recent"})
        client.call("space.drop", name="gone")
        client.call("space.create", name="fresh")

        assert "--yes" in node.error(2, "restore", file)
        plan = put(node.home, earlier, dry_run=True)
        assert client.get("recent")
        done = subprocess.run(node.command("restore", "-", "--yes"), input=earlier, capture_output=True)

        assert [names(plan[key]) for key in ("revived_links", "lost_links", "kept_ended_links")] == [
            ["orphan"],
            ["last"],
            ["revoked"],
        ]
        assert [(s["name"], s["returns"], s["lost_writes"], s["kept_purged"]) for s in plan["spaces"]] == [
            ("default", False, 2, [secret["id"]]),
            ("gone", True, 0, []),
        ]
        for said in (secret["id"], "back to life: orphan", "'fresh' is not in the backup", "2 later writes"):
            assert said in done.stdout.decode()
        assert client.nodes()["items"] == []
        assert client.call("cap.inspect", ref="revoked")["status"] == "revoked"
        assert client.call("cap.inspect", ref="spender")["model_budget"] == 20
        (kept,) = node.home.glob("replaced-homes/*")
        with new_node(kept).start().client() as replaced:
            assert replaced.get("recent")

    # The backup in between knew nothing of that link, nor of its end.
    assert names(put(node.home, later.read_bytes(), dry_run=True)["kept_ended_links"]) == ["later"]


@pytest.mark.parametrize("damage", [b"not a database" * 1000, b"", None], ids=["junk", "empty", "deleted"])
def test_a_home_whose_daemon_cannot_start_says_so_and_is_restored(new_node, damage):
    node = new_node()
    node_id = put(node.home)["node_id"]
    os.remove(node.home / "node.sqlite")
    if damage is not None:
        (node.home / "node.sqlite").write_bytes(damage)
    with pytest.raises(xm.XmError, match="backup"):
        node.client().nodes()

    result = put(node.home)

    assert (result["revocations_known"], result["node_id"]) == (False, node_id)
    assert list(node.home.glob("replaced-homes/*/spaces/*/journal.sqlite"))
    with closing(sqlite3.connect(node.home / "node.sqlite")) as db:
        assert db.execute("SELECT name FROM spaces").fetchall() == [("default",)]
