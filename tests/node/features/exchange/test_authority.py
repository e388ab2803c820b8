import json

import pytest

import xm
from xm.transfer import download


def line(id_, type="note", **more):
    return json.dumps({"id": id_, "type": type, "properties": {"title": "Mine"}, **more})


def test_an_export_holds_only_the_view(office, guest, there):
    exported = guest("read", types=["Person"], hide=["salary"]).dump()
    for hidden in ("salary", "Team", "Plan", "planning", office.client.get("Core")["id"]):
        assert hidden not in exported
    there.load(exported)
    assert there.records() == [{"name": "Ada", "born_on": "1990-02-03"}]
    with pytest.raises(xm.Denied):
        guest("create").dump()


def test_a_hidden_id_is_like_an_unknown_one(office, guest):
    core, notes = office.client.get("Core"), guest("read", "write", types=["note"])
    for id_ in (core["id"], "0" * 24):
        assert notes.load(line(id_))["created"] == 1
        assert notes.load(line(id_))["unchanged"] == 1
        with pytest.raises(xm.NotFound):
            notes.client.get(id_)
    assert office.client.get("Core") == core
    with pytest.raises(xm.NotFound, match="neither earlier in the file nor stored"):
        roles = {"source": office.client.get("Plan")["id"], "target": office.client.get("Ada")["id"]}
        notes.load(json.dumps({"kind": "link", "type": "about", "roles": roles}))


def test_only_an_administrator_brings_ids_and_recorded_times(here, guest):
    claims = {"created_at": "2001-01-01", "origin": "a" * 52, "feedback": {"helped": 99}}
    guest("create").load(line("1" * 24, **claims))
    (record,) = here.client.nodes()["items"]
    assert record["id"] != "1" * 24 and record["origin"] != "a" * 52
    assert record["created_at"] > "2002" and record["trust"] == 0.65
    with pytest.raises(xm.Denied, match="'update'"):
        guest("create", "read").load(line(record["id"], properties={"title": "Changed"}))
    with pytest.raises(xm.Denied, match="future"):
        guest("create").load(line("2" * 24, at="2999-01-01"))


def test_a_schema_needs_its_permission_and_instructions_never_come_in(office, there, opened):
    there.client.create("seed", {})
    made = there.client.call("cap.attenuate", permissions=["read", "write"])
    writer = opened(there.node, cap=made["id"])
    office.client.call("instruct", text="Never push on Fridays.")
    exported = office.dump()
    assert "Fridays" not in exported and office.told("instructions are not exported")

    writer.load(exported)

    assert writer.told("schema was not applied") and not there.client.call("schema.show")["objects"]
    with pytest.raises(xm.InvalidInput, match="'kind' must be"):
        there.load(line("3" * 24, "instruction", kind="instruction"))


def test_what_was_purged_is_neither_downloaded_nor_revived(office, guest):
    exported = office.dump()
    people = office.dump(type="Person")
    waiting = office.client.call("export")["download"]
    office.client.call("node.purge", ref="Ada")

    with pytest.raises(xm.NotFound):
        list(download(office.client.call, waiting))
    assert office.load(exported)["skipped"] == 1
    assert guest("read", "write", types=["Person"]).load(people)["skipped"] == 1
    assert "1990-02-03" not in office.dump()


def test_a_download_is_only_for_its_capability_and_comes_in_pieces(here, guest):
    here.load(
        "\n".join(json.dumps({"type": "page", "properties": {"text": "🎉" * 200_000}}) for _ in range(3))
    )
    result = here.client.call("export")
    with pytest.raises(xm.NotFound):
        guest("read").client.call("download", download=result["download"])
    pieces = list(download(here.client.call, result["download"]))
    assert len(pieces) == 2 and sum(map(len, pieces)) == result["bytes"]


def test_links_in_any_format_go_to_the_keyring(here, there):
    link = here.node.share(permissions=["read"])
    token = link.rpartition("/")[2]
    there.load(f'<{link}> <http://e.test/%78{token[1:]}> "\\u0078{token[1:]}" .')
    there.load(f"name,{token}\n{link},x", type="row")
    there.load(json.dumps({"type": "entity", "name": link, "entityType": token, "observations": [link]}))
    there.load(json.dumps({"results": [{"id": token, "memory": link, "metadata": {token: link}}]}))
    with pytest.raises(xm.InvalidInput) as refused:
        there.load(f"<a> <b> {token} .")

    assert len(there.records()) == 4
    assert token[60:84] not in there.dump() + refused.value.message + "".join(there.notices)
