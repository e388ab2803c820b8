"""Every shell and Python example of the manual runs. A function named for a page sets its scene.

A scene returns the text that commands must print, by the start of each command. In a guide, each `text` block
must be printed too.
"""

import json
from contextlib import closing
from zipfile import ZipFile

import pytest
from model_server import ModelServer, Raw
from node.features.language.replies import query, reading, record

import xm
from xm.node.transports.web.site import self_signed_pem

from .reader import Reader, blocks, free_port, steady
from .test_pages import PAGES, ROOT

PERSON = "objects: {Person: {fields: {name: {type: str, required: true}, %s}}}"
EMPTY_HANDED = {
    "extract": {"records": []},
    "find": {"mentions": []},
    "query": {"kind": "search"},
    "answer": {"answer": None, "quotes": []},
    "generate": {"xmd": PERSON % "plan: {type: str}"},
}


def services(client):
    client.create("service", {"name": "billing-api", "owner": "payments"})
    client.create("database", {"name": "orders-db"})
    client.link("billing-api", "orders-db", "depends-on")


def other_node(reader, **terms):
    other = reader.new_node("other").start()
    other.listen()
    with other.client() as client:
        services(client)
    return other.share(permissions=["read", "query"], **terms)


def with_model(reader, model):
    fig = reading(record("n1", "Plant", "Old Fig", name="Old Fig", height_cm=137))
    checked = {"extract": fig, "query": query("SELECT ?height { ?plant xm:height_cm ?height }")}
    model.will_say(
        lambda asked: (checked if "Old Fig" in asked["messages"][1]["content"] else EMPTY_HANDED)[asked.stage]
    )
    reader.env["XM_API_BASE"] = model.url
    reader.words["ollama_chat/qwen3"] = "openai/scripted"


def readme(reader, model):
    with_model(reader, model)
    return {
        "xm recall": "Tuesdays",
        "xm search": "billing-api",
        "xm context": "Never push",
        "xm query sparql": "orders-db",
        "python": "Prefers tabs",
    }


def coding_agent(reader, model):
    reader.has_repository("shop")
    return {
        "xm setup --list": "start, prompt, capture",
        'xm remember "Invoices': "project-shop",
        "xm instruction list": "project project-shop",
        "xm ui": "space=project-shop",
        "xm forget": "Erased for good",
        "xm setup claude-code --undo": "removed",
    }


def notes_and_chats(reader, model):
    reader.has_repository("shop")
    question = {"uuid": "m1", "sender": "human", "text": "Which train goes from Oslo to Bergen?"}
    chat = {"uuid": "c1", "name": "Trip to Oslo", "chat_messages": [question]}
    (reader.folder / "Downloads").mkdir()
    with ZipFile(reader.folder / "Downloads/export.zip", "w") as export:
        export.writestr("conversations.json", json.dumps([chat]))
    # The reader stops the watch once it has printed a line.
    watch = "xm import notes --watch"
    reader.words[watch] = f'read -r line < <(exec {watch}); kill $!; echo "$line"'
    return {
        "xm search": "Deploys.md > Rollback",
        "xm node get": "Run helm rollback",
        "xm remember": "'project-shop'",
        "xm recall Bergen": "Which train",
        "xm export vault": "2 files written",
        "xm --space default.conversations export": "Exported 1 record",
        "xm backup": "Saved",
    }


def application(reader, model):
    return {"python": "Our protein bars contain peanuts"}


def several_devices(reader, model):
    laptop = reader.new_node("laptop")

    def after_a_clash(line):
        """Each node changes a record while the other is stopped."""
        reader.node.run("node", "create", "-t", "task", "-p", "name=taxes")
        laptop.run("device", "sync")
        reader.node.stop()
        laptop.run("node", "update", "taxes", "-p", "status=done", "--expected-version", "1")
        laptop.stop()
        reader.node.start().run("node", "update", "taxes", "-p", "status=postponed")
        laptop.start().run("device", "sync")
        return "outbox list"

    reader.words["outbox list"] = after_a_clash
    reader.words["ID"] = lambda line: laptop.json("outbox", "list")["items"][0]["id"]
    return {
        "xm --home laptop device join": "Joined as laptop",
        "xm recall Oslo": "The hotel in Oslo is booked",
        "xm --home laptop outbox retry": "Retried 1 write",
        "xm device remove": "laptop",
    }


def agents(reader, model):
    reader.has(team_link=other_node(reader))
    return {"xm setup": "added"}


def notes(reader, model):
    return {"xm search": "ops/Deploys.md > Rollback", "xm --space copy": "2 created; 1 link"}


def console(reader, model):
    reader.words["LINK"] = other_node(reader)
    return {"xm --remote": "ticket="}


def backup(reader, model):
    services(reader.client)
    reader.new_node("second")
    return {"xm doctor": "healthy", "gpg --decrypt": "Restored"}


def http(reader, model):
    reader.has(fullchain_pem=(pem := self_signed_pem("localhost")), privkey_pem=pem)
    return {"curl": "Ada", "python": "Ada"}


def instructions(reader, model):
    reader.has(CLAUDE_md="- Use tabs\n")
    (reader.folder / "CLAUDE.local.md").write_text("- Call me Ada\n")
    (reader.folder / ".claude/rules").mkdir(parents=True)
    (reader.folder / ".claude/rules/tests.md").write_text("- Write a test first\n")

    def chosen(line):
        if "remove" in line:
            return reader.client.instructions()["items"][0]["id"]
        return reader.client.create("note", {"content": f"A lesson of {len(line)} letters"})["id"]

    reader.words["ID"] = chosen
    return {"xm instruction list": "Never push to main", "xm session end": "Ended"}


def language(reader, model):
    reader.node.start().configure(model="openai/scripted", api_base=model.url)
    model.will_say(Raw("no", status=401))
    with pytest.raises(xm.XmError) as failure:
        reader.client.write("Olaf left.")
    with_model(reader, model)
    failed, completed = failure.value.details["job"], reader.client.write("Olaf is back.")["id"]
    reader.words["ID"] = lambda line: failed if "retry" in line else completed
    cases = blocks(reader.page, "yaml")[0]
    reader.has(
        notes_txt="It rained.", customers_csv="name\nInes\n", cases_yml=cases[cases.rindex("- text") :]
    )
    return {"xm job retry": "completed", "xm schema test": "1 of 1 cases pass"}


def migrations(reader, model):
    reader.client.call("schema.apply", text=PERSON % "salary: {type: int}, status: {type: str}")
    reader.client.create("Person", {"name": "Ada", "salary": 1, "status": "former"})
    people = PERSON.replace("Person", "Employee") % "pay: {type: int}, status: {type: str}"
    reader.has(people_yml=people, plan_yml=blocks(reader.page, "yaml")[0])
    return {"xm schema history": "Person -> Employee"}


def peers(reader, model):
    reader.has(bob_link=other_node(reader))
    return {"xm --space bob search": "billing-api", "xm query sparql": "payments"}


def queries(reader, model):
    services(reader.client)
    reader.client.create("preference", {"user": "ada", "content": "Prefers tabs"})
    reader.client.create("company", {"name": "Kestrel"})
    reader.client.create("person", {"name": "Ada"})
    reader.client.link("Ada", "Kestrel", "works-at")
    reader.client.unlink("Ada", "Kestrel", "works-at")
    assert "Kestrel" in reader.node.run("query", "sparql", blocks(reader.page, "sparql")[0]).stdout
    return {"xm query sparql": "Prefers tabs", "xm query path": "depends-on"}


def records(reader, model):
    services(reader.client)
    reader.client.call("schema.apply", text=blocks(ROOT / "docs/reference/schemas.md", "yaml")[0])
    reader.client.create("Book", {"title": "Dune"})

    def ada(line):
        """The page deletes the first Ada."""
        if "--role" in line:
            reader.client.create("Reader", {"name": "Ada"})
        elif "Tromsø" in line:
            reader.client.delete("Ada")
            reader.client.create("Person", {"name": "Ada"})
        return "Ada"

    reader.words["Ada"] = ada
    return {"xm node get Ada --as-of": "Tromsø", "xm node delete --filter": "Would delete 1 record"}


def search(reader, model):
    reader.client.create("note", {"content": "We deploy on Tuesdays"})
    return {'xm search "when': "Tuesdays"}


def sharing(reader, model):
    reader.client.create("Person", {"name": "Ada", "salary": 1})
    reader.words["LINK"] = other_node(reader)

    def proposed(line):
        with reader.node.client(cap=reader.client.share("propose")["id"]) as guest:
            return guest.create("note", {"content": "An idea"})["id"]

    reader.words["ID"] = proposed
    return {"xm --remote": "ocapn://", "xm node create": "&ref="}


def consolidation(reader, model):
    ids = [reader.client.create("note", {"content": f"Note {n}"})["id"] for n in range(5)]
    reader.client.link(ids[3], ids[4], "related-to")
    reader.words |= dict(zip(("REF", "OTHER", "ID", "NEWER", "OLDER"), ids, strict=True))
    reader.words["BATCH"] = lambda line: reader.client.apply([{"op": "put", "type": "note"}])["id"]
    return {"xm feedback": "trust", "xm link delete": "Unlinked"}


def users(reader, model):
    return {"python": "Mondays", "xm --space user/ada context": "opens at six", "echo": "Added 1 message"}


def share_with_a_team(reader, model):
    for name in ("ada", "bo"):
        reader.new_node(name)
    reader.has_repository("shop")
    hosts = dict.fromkeys(("memory.example.org", "relay.example.org"), "127.0.0.1")
    reader.words |= hosts | {"8557": str(free_port())}
    return {
        "xm --home ada --remote team search": "Tuesdays",
        "xm --home ada --remote team ui": "ticket=",
        "xm --home ~/ada remember": "in the space 'team'",
        "xm audit": "claim",
        "xm cap revoke": "Revoked ada",
        "xm --home bo": "token refresh",
    }


def devices(reader, model):
    reader.new_node("laptop")
    return {"xm search": "on a train", "xm device list": "connected"}


def relays(reader, model):
    reader.words["8558"] = "0"
    return {"xm cap export": ".websocket/s/"}


SCENES = {
    each.__name__: each
    for each in (
        readme,
        coding_agent,
        notes_and_chats,
        application,
        several_devices,
        agents,
        backup,
        console,
        devices,
        http,
        instructions,
        language,
        migrations,
        notes,
        peers,
        queries,
        records,
        search,
        sharing,
        consolidation,
        users,
        share_with_a_team,
        relays,
    )
}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "sh") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, new_node):
    reader = Reader(page, tmp_path, new_node)
    with closing(ModelServer()) as model:
        scene = SCENES.get(page.stem.lower().replace("-", "_"))
        expected = scene(reader, model) if scene else {}
        printed = reader.follow()
    for start, text in expected.items():
        assert text in next(output for line, output in printed.items() if line.startswith(start))
    if page.parent.name == "guides":
        for shown in blocks(page, "text"):
            assert steady(shown) in steady("".join(printed.values()))
