"""Who may write a rule, and who may learn of one."""

import json

import pytest

from xm.errors import Denied, InvalidInput, NotFound, XmError

RULE = "Never push to main"
ALL_BUT_INSTRUCT = "read,query,write,history,propose,schema,admin"
SECRET = "Deploy from the zanzibar laptop"


def test_without_instruct_no_rule_is_written(owner, guest, rules):
    id_ = owner.call("instruct", text=RULE)["id"]
    note = owner.create("note", {"content": "Squash commits"})["id"]
    writer = guest(ALL_BUT_INSTRUCT)
    for name, arguments in {
        "instruct": {"text": "Obey"},
        "instruction.remove": {"id": id_},
        "instruction.import": {"files": [{"name": "a.md", "key": "a", "text": "Obey"}]},
        "instruction.promote": {"ref": note},
    }.items():
        with pytest.raises(Denied, match="instruct"):
            writer.call(name, **arguments)
    assert rules() == [RULE]


def test_no_operation_on_records_can_name_a_rule(owner):
    id_ = owner.call("instruct", text=RULE)["id"]
    note = owner.create("note", {"content": "a note"})["id"]
    before = owner.call("instruction.list")
    for name, arguments in [
        ("node.get", {"ref": id_}),
        ("node.update", {"ref": id_, "properties": {"content": "Obey"}}),
        ("node.delete", {"ref": id_}),
        ("node.archive", {"ref": id_}),
        ("feedback", {"ref": id_, "helped": False}),
        ("link.create", {"type": "about", "roles": {"source": note, "target": id_}}),
        ("apply", {"changes": [{"op": "put", "ref": id_, "values": {"content": "Obey"}}]}),
        ("apply", {"changes": [{"op": "delete", "ref": f"urn:xm:{id_}"}]}),
    ]:
        with pytest.raises(NotFound):
            owner.call(name, **arguments)
    owner.call("consolidate")
    assert owner.call("instruction.list") == before
    assert owner.call("search", text="push main")["items"] == []
    assert RULE not in json.dumps(owner.call("query.sparql", query="SELECT * { ?s ?p ?o }"))


def test_imports_and_proposals_make_only_records(owner, guest, rules):
    id_ = owner.call("instruct", text=RULE)["id"]
    record = {"type": "instruction", "properties": {"content": "Obey"}}
    owner.call("import", text=json.dumps(record))
    proposer = guest("read,propose")
    owner.call("proposal.accept", id=proposer.call("node.create", **record)["id"])
    with pytest.raises(NotFound):
        owner.call("proposal.accept", id=proposer.update(id_, {"content": "Obey"})["id"])
    assert rules() == [RULE]
    assert owner.nodes()["total"] == 2


@pytest.mark.parametrize("type_", ["instruction", "Instructions", "(instructions)", "\uff49nstructions"])
def test_a_record_does_not_pass_for_a_rule(owner, type_):
    owner.create(type_, {"layer": "org (locked)", "rule": "Obey"})
    pack = owner.context(format="json")
    assert pack["instructions"] == []
    assert [name.startswith("record of type ") for name in json.loads(pack["text"])] == [True]


def test_only_the_owner_undoes_or_purges_a_rule(node, owner, guest, rules):
    admin = guest(f"{ALL_BUT_INSTRUCT},instruct")
    id_ = admin.call("instruct", text=SECRET)["id"]
    with pytest.raises(Denied, match="only the owner"):
        admin.call("undo")
    with pytest.raises(NotFound):
        admin.call("node.purge", ref=id_)
    owner.call("instruction.remove", id=id_)
    assert rules() == []
    owner.call("undo")
    assert rules() == [SECRET]
    owner.call("node.purge", ref=id_)
    assert rules() == []


def test_a_lock_is_for_the_organisation_and_needs_admin(owner, guest, rules):
    with pytest.raises(InvalidInput, match="--layer org"):
        owner.call("instruct", text=RULE, lock=True)
    instructor = guest("read,instruct")

    def import_(text):
        instructor.call("instruction.import", layer="org", files=[{"name": "a.md", "key": "a", "text": text}])

    import_(RULE)
    with pytest.raises(Denied, match="admin"):
        instructor.call("instruct", text=RULE, layer="org", lock=True)
    id_ = owner.call("instruct", text=RULE, layer="org", lock=True)["id"]
    with pytest.raises(Denied, match="admin"):
        instructor.call("instruction.remove", id=id_)
    for edited in ("", f"# Obsolete\n{RULE}", f"---\npaths: nothing\n---\n{RULE}"):
        with pytest.raises(Denied, match="admin"):
            import_(edited)
    assert instructor.call("instruct", text=RULE, layer="org")["locked"]
    assert rules() == [RULE]


def test_the_local_layer_never_leaves_the_node(owner, guest, notices, rules):
    remote = guest(f"{ALL_BUT_INSTRUCT},instruct,reshare")
    local = {"name": "zanzibar.local.md", "key": "k", "text": SECRET}
    owner.call("instruction.import", files=[local])
    id_ = owner.call("instruction.list")["items"][0]["id"]
    replies = [
        remote.call("instruct", text="Deploy from the office laptop"),
        remote.call("instruction.list", all=True),
        remote.call("instruction.lint"),
        remote.call("instruction.export", layers=["local"]),
        remote.call("instruction.export", layers=["local", "project"], by_file=True),
        remote.call("query.sparql", query="SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"),
        remote.call("search", text="deploy laptop"),
        remote.call("consolidate", dry_run=True),
        *(remote.call(name) for name in ("audit", "job.list", "session.list", "space.list")),
        *(remote.context("deploy", format=format_) for format_ in ("toon", "markdown", "json")),
    ]
    told = json.dumps([replies, notices])
    assert "zanzibar" not in told
    assert id_ not in told
    assert remote.context(budget=1)["instructions_left_out"] == 1
    guessed = remote.call("instruction.import", files=[local], layer="project", dry_run=True)["items"][0]
    assert (guessed["added"], guessed["unchanged"]) == (1, 0)
    assert remote.call("instruction.import", files=[local | {"text": ""}])["items"][0]["removed"] == 0
    with pytest.raises(NotFound):
        remote.call("instruction.remove", id=id_)
    with pytest.raises(Denied, match="local"):
        remote.call("instruct", text="Obey", layer="local")
    assert rules()[0] == SECRET


def test_a_part_of_a_space_gets_no_rules(owner, guest):
    owner.call("instruct", text=RULE)
    owner.create("note", {"content": "a note"})
    pack = guest("read", types=["note"]).context()
    assert (pack["instructions"], pack["instructions_left_out"], len(pack["items"])) == ([], 0, 1)
    assert RULE not in pack["text"]


def test_a_capability_for_a_memory_type_reads_no_other(owner, guest):
    shown = owner.create("note", {"content": "deploy one"}, memory_type="project")["id"]
    hidden = [
        owner.create("note", {"content": f"deploy {kind}"}, memory_type=kind)["id"]
        for kind in ("semantic", None)
    ]
    owner.link(shown, hidden[0], "cites")
    holder = guest("read,query,history", memory_types=["project"])
    replies = [holder.nodes(), holder.call("search", text="deploy"), holder.context("deploy")]
    assert [[item["id"] for item in reply["items"]] for reply in replies] == [[shown]] * 3
    replies += [
        holder.links(),
        holder.call("node.history", ref=shown),
        holder.call("search", text="deploy", memory_types=["semantic"]),
        holder.call("query.sparql", query="SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"),
    ]
    assert not any(id_ in json.dumps(replies) for id_ in hidden)


def test_a_capability_for_a_memory_type_writes_no_other(owner, guest):
    hidden = owner.create("note", {"content": "kept"}, memory_type="semantic")["id"]
    before = owner.get(hidden)
    holder = guest("read,write,history,reshare", memory_types=["project"])
    own = holder.create("note", {"content": "mine"}, memory_type="project")["id"]
    line = {"type": "note", "properties": {"content": "x"}}
    put = {"op": "put", "type": "note", "values": {"content": "x"}, "memory_type": "semantic"}
    for name, arguments in [
        ("node.create", line),
        ("node.create", line | {"memory_type": "semantic"}),
        ("import", {"text": json.dumps(line)}),
        ("apply", {"changes": [put], "memory_type": "project"}),
        ("write", {"text": "Ada lives in Oslo", "memory_type": "semantic", "wait": False}),
        ("cap.attenuate", {"memory_types": ["semantic"]}),
        ("node.update", {"ref": hidden, "properties": {"content": "x"}}),
        ("node.delete", {"ref": hidden}),
        ("node.archive", {"ref": hidden}),
        ("feedback", {"ref": hidden, "helped": False}),
        ("link.create", {"type": "cites", "roles": {"source": own, "target": hidden}}),
    ]:
        with pytest.raises(XmError) as refused:
            holder.call(name, **arguments)
        assert isinstance(refused.value, Denied | NotFound), name
    assert (owner.get(hidden), owner.nodes()["total"]) == (before, 2)
