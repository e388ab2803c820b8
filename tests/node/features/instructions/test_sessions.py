import pytest

from xm.errors import Conflict, NotFound


def listed(client):
    return [(s["id"], s["purpose"], s["records"]) for s in client.call("session.list")["items"]]


def test_a_session_groups_what_one_run_wrote(node, owner):
    owner.call("session.start", id="run", agent="coder", purpose="Fix the login")
    with pytest.raises(Conflict):
        owner.call("session.start", id="run")
    for session in ("run", "run", "unstarted"):
        with node.client(session=session) as agent:
            agent.create("note", {"content": "x"})
    assert listed(owner) == [("run", "Fix the login", 2), ("unstarted", None, 1)]
    ended = owner.call("session.end", id="run")
    assert (ended["agent"], bool(ended["ended_at"])) == ("coder", True)
    assert owner.call("session.end", id="run") == ended


def test_a_guest_ends_only_its_own_and_a_part_sees_only_its_own(node, owner, guest):
    owner.call("session.start", id="private", purpose="Plan the layoffs")
    with node.client(session="private") as agent:
        agent.create("plan", {"content": "x"})
    holder = guest("read,write", session="visit", types=["note"])
    holder.call("session.start", id="visit", purpose="Take notes")
    holder.create("note", {"content": "x"})
    assert listed(holder) == [("visit", "Take notes", 1)]
    with pytest.raises(NotFound):
        holder.call("session.end", id="private")
    assert holder.call("session.end")["id"] == "visit"
