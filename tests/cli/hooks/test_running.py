"""The hooks, run as a client runs them. The transcripts are written here, in the clients' forms."""

import json
import signal

import psutil
import pytest
from repositories import repository, worktree


def claude(uuid, role, content, **more):
    row = {"type": role, "uuid": uuid, "timestamp": "2026-03-02T09:00:00.000Z", "gitBranch": "fix"}
    return row | {"message": {"role": role, "content": content}} | more


def codex(turn, **item):
    payload = {"type": "item_completed", "turn_id": turn, "item": item}
    return {"type": "event_msg", "timestamp": "2026-03-02T09:00:00.000Z", "payload": payload}


def text(words):
    return [{"type": "text", "text": words}]


def claude_turn(key, prompt, answer, file="ledger.py"):
    def edit(id_, path):
        return {"type": "tool_use", "id": id_, "name": "Edit", "input": {"file_path": path}}

    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": "TOOL OUTPUT"},
        {"type": "tool_result", "tool_use_id": "b", "content": "TOOL OUTPUT", "is_error": True},
    ]
    return [
        claude(key, "user", prompt),
        {"type": "attachment", "attachment": {"type": "hook_success", "content": "HOOK OUTPUT"}},
        claude(f"{key}a", "assistant", [edit("a", file), edit("b", "refused.py")]),
        claude(f"{key}b", "user", results),
        claude(f"{key}c", "assistant", text("SUB-AGENT"), isSidechain=True),
        claude(f"{key}d", "assistant", text(answer)),
    ]


def codex_turn(key, prompt, answer, file="ledger.py"):
    return [
        {"type": "response_item", "payload": {"role": "developer", "content": text("HOOK OUTPUT")}},
        codex(key, type="UserMessage", content=text(prompt)),
        codex(key, type="CommandExecution", aggregated_output="TOOL OUTPUT"),
        codex(key, type="FileChange", status="completed", changes={file: {}}),
        codex(key, type="FileChange", status="declined", changes={"refused.py": {}}),
        codex(key, type="AgentMessage", content=text(answer)),
    ]


TURNS = {"claude-code": claude_turn, "codex": codex_turn}
PROMPT, ANSWER = "Ledgers close on Fridays, for the auditors.", "I moved the closing job."


class Agent:
    def __init__(self, node, folder, transcript):
        self.node, self.folder, self.transcript = node, folder, transcript

    def hook(self, step, client="claude-code", session="monday", **event):
        event = {"session_id": session, "cwd": str(self.folder)} | event
        return self.node.run("hook", step, client, input=json.dumps(event))

    def capture(self, rows, client="claude-code", newline="\n", start="", **event):
        lines = "".join(json.dumps(row) + newline for row in rows)
        self.transcript.write_bytes(f"{start}{lines}".encode())
        done = self.hook("capture", client, transcript_path=str(self.transcript), **event)
        assert (done.stdout, done.stderr) == ("", "")

    @property
    def captured(self):
        with self.node.client(space="project-shop.conversations") as client:
            found = [each["properties"] for each in client.nodes()["items"]]
        return sorted(found, key=lambda each: each["prompt"])


@pytest.fixture
def agent(new_node, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return Agent(new_node().start(), repository(tmp_path / "shop"), tmp_path / "transcript.jsonl")


@pytest.mark.parametrize("client", TURNS)
def test_monday_is_known_on_thursday_in_a_worktree_and_not_elsewhere(agent, client, tmp_path):
    agent.capture(TURNS[client]("1", PROMPT, ANSWER, str(agent.folder / "src" / "ledger.py")), client)
    branch = "fix" if client == "claude-code" else "main"
    assert agent.captured == [
        {"prompt": PROMPT, "answer": ANSWER, "files": ["src/ledger.py"], "branch": branch, "client": client}
    ]
    question = {"prompt": "When do ledgers close?"}
    assert agent.hook("prompt", client, **question).stdout == ""  # it is in this conversation already

    agent.folder = worktree(agent.folder, tmp_path / "feature")
    assert "Fridays" in agent.hook("prompt", client, "thursday", **question).stdout
    assert agent.hook("prompt", client, "thursday", **question).stdout == ""
    assert "Fridays" in agent.hook("start", client, "thursday", source="compact").stdout

    agent.folder = repository(tmp_path / "blog")
    assert "Fridays" not in agent.hook("start", client, "friday").stdout
    assert agent.hook("prompt", client, "friday", **question).stdout == ""


@pytest.mark.parametrize("client", TURNS)
def test_rereading_resuming_and_rewriting_add_nothing_twice(agent, client):
    first, second, third = (TURNS[client](key, f"Question {key}", f"Answer {key}") for key in "123")
    agent.capture(first, client)
    agent.capture([*first, *second[:-1]], client, last_assistant_message="Answer 2")
    agent.capture([*first, *second], client)
    agent.capture([*first, *second], client, session="resumed", newline="\r\n\r\n", start="\ufeff")
    summary = claude("s", "user", "SUMMARY", isCompactSummary=True)
    agent.capture([summary, ["unknown"], *third], client)
    assert [(each["prompt"], each["answer"]) for each in agent.captured] == [
        (f"Question {key}", f"Answer {key}") for key in "123"
    ]


def test_what_xm_said_is_not_captured_back(agent):
    with agent.node.client(folder=agent.folder) as client:
        client.call("remember", text="Invoices are rounded half to even.")
        line = client.call("recall")["text"]
    told = agent.hook("start").stdout
    assert "half to even" in told
    agent.capture(claude_turn("1", f"{told}{PROMPT}", f"{line}\n{ANSWER}"))
    assert [(each["prompt"], each["answer"]) for each in agent.captured] == [(PROMPT, ANSWER)]


def test_gemini_sends_the_exchange_and_is_answered_in_json(agent):
    agent.hook("edited", "gemini", tool_input={"file_path": "ledger.py"}, tool_response={})
    agent.hook("edited", "gemini", tool_input={"file_path": "refused.py"}, tool_response={"error": "no"})
    for _ in range(2):
        agent.hook("capture", "gemini", prompt=PROMPT, prompt_response=ANSWER)
    assert [each["files"] for each in agent.captured] == [["ledger.py"]]
    output = json.loads(agent.hook("start", "gemini", "thursday").stdout)["hookSpecificOutput"]
    assert output["hookEventName"] == "SessionStart" and "Fridays" in output["additionalContext"]


def test_bad_events_never_block_the_agent(agent):
    for step in ("prompt", "capture"):
        for event in ("", "not JSON", "[1]", '{"prompt": 7, "transcript_path": ["x"]}'):
            done = agent.node.run("hook", step, "codex", input=event)
            assert done.stdout == "" and "nothing: " in done.stderr and "Traceback" not in done.stderr


def test_a_node_that_hangs_does_not_hold_the_agent(agent):
    daemon = psutil.Process(agent.node.status["pid"])
    daemon.send_signal(signal.SIGSTOP)
    try:
        assert "no answer within" in agent.hook("prompt", prompt=PROMPT).stderr
    finally:
        daemon.send_signal(signal.SIGCONT)


def test_doctor_says_when_capture_has_been_failing(agent):
    def diagnosis():
        done = agent.node.run("doctor", code=None)
        return done.stdout + done.stderr

    agent.transcript.write_text('{"a form": "of a later version"}\n')
    agent.hook("capture", transcript_path=str(agent.transcript), last_assistant_message=ANSWER)
    assert "capture from claude-code has been failing" in diagnosis()
    agent.capture(claude_turn("1", PROMPT, ANSWER))
    assert "failing" not in diagnosis()


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini", "opencode"])
def test_a_resumed_conversation_is_told_again_only_what_its_client_did_not_save(agent, client):
    agent.capture(claude_turn("1", PROMPT, ANSWER))
    assert PROMPT in agent.hook("start", client, "briefed").stdout
    assert PROMPT not in agent.hook("prompt", client, "briefed", prompt=PROMPT).stdout
    assert PROMPT in agent.hook("prompt", client, "recalled", prompt=PROMPT).stdout

    def told_again(session):
        return PROMPT in agent.hook("start", client, session, source="resume").stdout

    assert told_again("briefed") == (client in ("gemini", "opencode"))
    assert told_again("recalled") == (client == "gemini")
