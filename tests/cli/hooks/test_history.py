"""Past transcripts, in a temporary home. They are written here, in the clients' forms."""

import json

import pytest
import zstandard
from repositories import repository

AWS = "AKIA" + "Q3EGRTZ7KXW4MN2B"


def claude(folder, session, prompt, day=2, **more):
    rows = [("user", prompt), ("assistant", [{"type": "text", "text": "Done."}])]
    about = {"cwd": str(folder), "sessionId": session, "timestamp": f"2026-03-{day:02}T09:00:00Z", **more}
    return [
        {"type": "summary", "summary": "SUMMARY"},
        *(
            {"type": role, "uuid": f"{session}{role}", "message": {"content": said}, **about}
            for role, said in rows
        ),
    ]


def codex(folder, *events, **about):
    meta = {"id": "s", "cwd": str(folder), "git": {"branch": "old"}, **about}
    rows = [("session_meta", meta), *(("event_msg", each) for each in events)]
    return [{"timestamp": "2025-11-02T09:00:00Z", "type": kind, "payload": payload} for kind, payload in rows]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    return path


@pytest.fixture
def home(new_node, tmp_path):
    places = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": "", "CODEX_HOME": "", "XM_PROJECT": ""}
    return new_node(env=places).start()


def exchanges(home, project):
    with home.client(space=f"{project}.conversations") as client:
        return [each["properties"] for each in client.nodes()["items"]]


def test_setup_offers_the_past_and_each_transcript_goes_to_its_project(home, tmp_path):
    shop, blog, folder = (
        repository(tmp_path / "shop"),
        repository(tmp_path / "blog"),
        tmp_path / ".claude/projects",
    )
    live = write(folder / "shop" / "a.jsonl", claude(shop, "a", f"Deploy with {AWS}"))
    write(folder / "shop" / "a" / "subagents" / "x.jsonl", claude(shop, "x", "SUB-AGENT", isSidechain=True))
    write(folder / "blog" / "b.jsonl", claude(blog / "removed", "b", "Fix the feed"))
    write(folder / "gone" / "c.jsonl", claude(tmp_path / "gone", "c", "Plan a trip"))
    assert "--history" in home.run("setup", "claude-code").stderr
    assert home.json("setup", "claude-code", "--history", "--dry-run")["history"]["created"] == 3
    assert [each["name"] for each in home.json("space", "list")["items"]] == ["default"]
    event = {"session_id": "a", "cwd": str(shop), "transcript_path": str(live)}
    home.run("hook", "capture", "claude-code", input=json.dumps(event))

    history = home.json("setup", "claude-code", "--history")["history"]

    assert (history["created"], history["unchanged"]) == (2, 1)
    prompts = [
        [e["prompt"] for e in exchanges(home, name)] for name in ("project-shop", "project-blog", "default")
    ]
    assert prompts == [["Deploy with [masked AWS Access Key]"], ["Fix the feed"], ["Plan a trip"]]
    assert home.json("import", folder)["unchanged"] == home.json("import", live)["unchanged"] + 2 == 3
    assert "--history needs" in home.error(2, "setup", "claude-code", "--history", "--no-capture")


def test_codex_has_older_events_and_compressed_files(home, tmp_path):
    shop, day = repository(tmp_path / "shop"), tmp_path / ".codex/sessions/2025/11/02"
    prompt, answer = (
        {"type": "user_message", "message": "Why?"},
        {"type": "agent_message", "message": "Because."},
    )
    edit = {"type": "patch_apply_end", "success": True, "changes": {str(shop / "a.py"): {}}}
    write(day / "rollout-a.jsonl.zst", codex(shop, prompt, edit, answer))
    write(day / "rollout-b.jsonl", codex(shop, prompt, id="t", source={"subagent": "review"}))
    (day / "rollout-c.jsonl.zst").write_bytes(b"damaged")

    assert "rollout-c" in home.run("setup", "codex", "--history").stderr

    assert exchanges(home, "project-shop") == [
        {"prompt": "Why?", "answer": "Because.", "files": ["a.py"], "branch": "old", "client": "codex"}
    ]
    assert home.json("import", tmp_path / ".codex")["unchanged"] == 1


def test_older_transcripts_have_warmups_unmarked_commands_and_bad_times(home, tmp_path):
    command = "<command-name>/review</command-name><command-args>{}</command-args>"
    rows = [
        *claude(tmp_path, "w", "Warmup", isSidechain=True),
        *claude(tmp_path, "a", "Why?", timestamp="unknown"),
        *claude(tmp_path, "b", command.format("the <private>merger</private> ledger")),
        *claude(tmp_path, "c", "<command-name>/exit</command-name>")[:2],
    ]
    home.run("import", write(tmp_path / "a.jsonl", rows))
    said = [(each["prompt"], each["answer"]) for each in exchanges(home, "default")]
    assert said == [("Why?", "Done."), ("/review the  ledger", "Done.")]


def test_the_last_thing_done_stays_the_latest_when_older_ones_are_imported(home, tmp_path):
    shop = repository(tmp_path / "shop")
    for day in (9, 1, 2, 3, 4):
        home.run("import", write(tmp_path / f"{day}.jsonl", claude(shop, str(day), f"Day {day}", day)))
    with home.client(folder=shop) as client:
        text = client.call("recall.start")["text"]
    assert "Day 9" in text and "Day 2" not in text
