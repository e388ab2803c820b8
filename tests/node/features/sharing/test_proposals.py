import sqlite3
from contextlib import closing

import pytest

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound
from xm.node.core.capabilities.tree import MAX_DELEGATED
from xm.store.write.proposals import MAX_PENDING


def waiting(owner):
    return owner.call("proposal.list")["items"]


def test_a_proposal_changes_nothing_until_it_is_accepted_in_its_authors_name(staff, guest, peer):
    author = guest("read,propose")
    proposal = author.update("Ada", {"city": "Rome"})
    assert proposal["status"] == "proposed"
    assert staff.get("Ada")["properties"]["city"] == "Oslo"
    assert waiting(staff)[0]["changes"][0]["diff"] == {"city": {"from": "Oslo", "to": "Rome"}}
    staff.call("proposal.accept", id=proposal["id"])
    ada = staff.get("Ada")
    assert ada["properties"]["city"] == "Rome"
    assert ada["updated_by"] == {
        "node": peer.status["node_id"],
        "capability": author.call("cap.inspect")["id"],
    }
    for operation in ("proposal.accept", "proposal.reject"):
        with pytest.raises(Conflict, match="already accepted"):
            staff.call(operation, id=proposal["id"])


def test_what_is_permitted_is_applied_and_a_mixed_batch_waits_whole(staff, guest):
    author = guest("create,propose")
    assert "status" not in author.create("Team", {"name": "Ops"})
    author.apply([{"op": "put", "type": "Team", "values": {"name": "QA"}}, {"op": "delete", "ref": "Bo"}])
    assert staff.nodes("Team")["total"] == 2
    assert [change["action"] for change in waiting(staff)[0]["changes"]] == ["created", "deleted"]


def test_a_proposal_stays_within_its_authors_view(staff, guest):
    author = guest("read,propose", types=["Person"], hide=["salary"])
    with pytest.raises(Denied):
        author.update("Ada", {"salary": 1})
    with pytest.raises(NotFound):
        author.delete("Core")
    with pytest.raises(Denied, match="future"):
        author.update("Ada", {"city": "Mars"}, at="2999-01-01")
    with pytest.raises(InvalidInput):
        author.create("Person", {"city": "Rome"})
    assert waiting(staff) == []


def test_names_keep_the_meaning_that_they_had_for_the_author(staff, guest):
    staff.create("diary", {"name": "Bo"})
    proposal = guest("propose", types=["Person"]).delete("Bo")
    staff.call("proposal.accept", id=proposal["id"])
    assert staff.get("Bo")["type"] == "diary"


def test_an_author_who_cannot_see_a_key_learns_nothing_of_a_clash(staff, guest):
    author = guest("read,write,propose", records=["Bo"])
    replies = [author.create("Person", {"name": name, "city": "Rome"}) for name in ("Ada", "Cy")]
    assert [reply | {"id": None} for reply in replies] == [{"status": "proposed", "id": None}] * 2
    assert [each["changes"][0]["action"] for each in waiting(staff)] == ["updated", "created"]


def test_a_stale_proposal_shows_its_problem_and_applies_nothing(staff, guest):
    changes = [{"op": "delete", "ref": "Ada"}, {"op": "delete", "ref": "Bo"}]
    proposal = guest("propose").apply(changes)
    staff.delete("Bo")
    assert "Bo" in waiting(staff)[0]["problem"]
    with pytest.raises(NotFound):
        staff.call("proposal.accept", id=proposal["id"])
    assert staff.get("Ada") and waiting(staff)[0]["status"] == "pending"


def test_revoking_withdraws_proposals(staff, guest):
    author = guest("propose")
    proposal = author.delete("Bo")
    staff.call("cap.revoke", ref=author.call("cap.inspect")["id"])
    assert waiting(staff)[0]["status"] == "withdrawn"
    with pytest.raises(Denied):
        staff.call("proposal.accept", id=proposal["id"])


def test_a_reviewer_needs_admin_and_the_permission_for_each_change(staff, guest):
    author = guest("read,propose")
    proposal = author.delete("Bo")
    for client, missing in ((author, "admin"), (guest("read,admin"), "delete")):
        with pytest.raises(Denied, match=missing):
            client.call("proposal.accept", id=proposal["id"])


def test_a_link_and_its_descendants_share_one_quota(guest, use):
    author = guest("propose")
    child = use(author.call("cap.attenuate")["link"])
    for _ in range(MAX_PENDING):
        child.create("note", {"text": "x"})
    with pytest.raises(LimitExceeded):
        author.create("note", {"text": "x"})
    assert guest("propose").create("note", {"text": "x"})["status"] == "proposed"


def test_an_expired_childs_proposal_outlasts_the_making_of_room(new_node, connect):
    node = new_node().start()
    owner = connect(node)
    link = connect(node, cap=owner.call("cap.attenuate", permissions=["propose"])["id"])
    children = [link.call("cap.attenuate")["id"] for _ in range(3)]
    for child in children[:2]:
        connect(node, cap=child).create("note", {"name": child})
    link.call("cap.revoke", ref=children[1])
    node.stop()
    with closing(sqlite3.connect(node.home / "node.sqlite")) as db, db:
        db.execute("UPDATE capabilities SET ended = 'expired' WHERE parent != 'root-cap' AND ended IS NULL")
        columns = "parent, creator, secret, terms, created_at, ended, budget"
        db.executemany(
            f"INSERT INTO capabilities (id, {columns}) SELECT ?, {columns} FROM capabilities WHERE id = ?",
            [(f"sibling{n}", children[2]) for n in range(MAX_DELEGATED)],
        )
    node.start()
    link.call("cap.attenuate")
    assert link.call("cap.list")["total"] == 3
    waiting, withdrawn = owner.call("proposal.list")["items"]
    assert (waiting["status"], withdrawn["status"]) == ("pending", "withdrawn")
    owner.call("proposal.accept", id=waiting["id"])
    assert owner.get(children[0])


def test_a_proposer_sees_what_became_of_its_own_and_of_no_other(node, staff, guest, peer):
    link = node.share(permissions=["propose"], types=["Person"])
    author, other = peer.client(remote=link), guest("read,propose")
    other.update("Bo", {"city": "Lima"})
    ids = [author.update("Ada", {"city": city})["id"] for city in ("Rome", "Bern", "Riga")]
    staff.call("proposal.accept", id=ids[0])
    node.run("proposal", "reject", ids[1], "--reason", "She has left Bern")
    own = author.call("proposal.list")["items"]
    assert [(each["id"], each["status"], each.get("reason"), "decided_at" in each) for each in own] == [
        (ids[0], "accepted", None, True),
        (ids[1], "rejected", "She has left Bern", True),
        (ids[2], "pending", None, False),
    ]
    # A preview would show the stored values.
    assert own[2]["request"][0]["values"] == {"city": "Riga"} and "changes" not in own[2]
    assert "reason: She has left Bern" in peer.run("--remote", link, "proposal", "list").stdout
    with pytest.raises(Denied):
        author.call("proposal.accept", id=ids[2])


def test_a_purge_erases_a_reason_that_names_the_record(staff, guest):
    author = guest("propose")
    staff.call("proposal.reject", id=author.update("Bo", {"city": "Rome"})["id"], reason="Ada lives there")
    staff.call("node.purge", ref="Ada")
    assert "reason" not in author.call("proposal.list")["items"][0]
