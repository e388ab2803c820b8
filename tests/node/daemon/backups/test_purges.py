"""What was purged stays purged, whichever backup is restored."""

import pytest

from .homes import put, sql


@pytest.mark.parametrize("mishap", ["two restores", "dropped space", "lost journal"])
def test_no_restore_brings_back_a_purged_record(new_node, node, tmp_path, mishap):
    home, link = new_node().start(), node.share(permissions=["read"])
    with home.client() as client:
        client.create("note", {"name": "kept"})
        client.backup(tmp_path / "before")
        secret = client.create("note", {"name": "door", "code": "zq4417secret", "via": link})
        client.link("door", "kept", "near")
        client.backup(tmp_path / "with")
        client.call("node.purge", ref="door")
        if mishap == "dropped space":
            client.drop_space("default")
    home.stop()
    if mishap == "two restores":
        put(home.home, (tmp_path / "before").read_bytes())
    elif mishap == "lost journal":
        next(home.home.glob("spaces/*/journal.sqlite")).write_bytes(b"junk" * 1000)

    (space,) = put(home.home, (tmp_path / "with").read_bytes())["spaces"]

    assert (space["kept_purged"], space["unpurged"], space["records"]) == ([secret["id"]], [], 1)
    assert home.files_holding("zq4417secret") == home.files_holding(link.rpartition("/")[2]) == []
    (journal,) = home.home.glob("spaces/*/journal.sqlite")
    assert sql(journal, "SELECT fields FROM entities WHERE live") == [('{"name":"kept"}',)]
