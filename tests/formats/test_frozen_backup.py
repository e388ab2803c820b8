"""Every release restores the backups here, which are never made again. Each is of a frozen home."""

import json
import tarfile
from pathlib import Path

import pytest

import xm

HERE = Path(__file__).parent


@pytest.mark.parametrize("backup", sorted(HERE.glob("*.xmb")), ids=lambda path: path.name)
def test_a_frozen_backup_restores_with_its_records_and_links(backup, new_node, peer):
    with tarfile.open(HERE / f"format-{backup.stem[-1]}.tar.gz") as archive:
        expected = json.load(archive.extractfile("expected.json"))
    node = new_node()

    assert node.json("restore", backup)["node_id"] == expected["node_id"]

    with node.client() as owner:
        address = owner.call("daemon.listen", listen="tcp://127.0.0.1:0")["advertise"]
        assert owner.call("doctor.check")["problems"] == []
    links = {name: f"ocapn://tcp-tls/{address}/s/{token}" for name, token in expected["tokens"].items()}
    listings = [call for call in expected["calls"] if call["operation"] == "query.nodes"]
    assert {None, "reader"} <= {call["link"] for call in listings}
    for call in listings:
        with peer.client(remote=links[call["link"]]) if call["link"] else node.client() as client:
            items = client.call("query.nodes", **call["arguments"])["items"]
        assert [(r["id"], r["properties"]) for r in items if r["type"] != "text"] == [
            (r["id"], r["properties"]) for r in call["result"]["items"]
        ]
    with pytest.raises(xm.Denied, match="revoked"), peer.client(remote=links["revoked"]) as client:
        client.nodes()
