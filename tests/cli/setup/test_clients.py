import json
import shlex
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from nodes import XM

from xm.cli.main import xm
from xm.cli.setup.json_edits import parse
from xm.errors import Conflict, InvalidInput

DESKTOP = "Library/Application Support" if sys.platform == "darwin" else ".config"
FILES = {
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
    "cursor": ".cursor/mcp.json",
    "claude-desktop": f"{DESKTOP}/Claude/claude_desktop_config.json",
}
HOOK_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
WITH_HOOKS = [*HOOK_FILES, "opencode"]
TIDY = '{\n  "mcpServers": {\n    "db": {"command": "o", "env": {"K": "their-secret"}}\n  },\n  "é": 1e0\n}\n'


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XM_HOME", str(tmp_path / "memory"))
    monkeypatch.setattr(sys, "argv", [XM])
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def project(user, monkeypatch):
    (folder := user / "billing").mkdir()
    monkeypatch.chdir(folder)
    return folder


def run(*arguments):
    return CliRunner().invoke(xm, ["setup", *arguments], catch_exceptions=False).output


def saved(user, name, content):
    (path := user / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def files(user):
    return {path: path.read_bytes() for path in user.rglob("*") if path.is_file()}


def server(user, client):
    text = (user / FILES[client]).read_text("utf-8-sig")
    if client == "codex":
        return tomllib.loads(text)["mcp_servers"]["xm"]
    return parse(text)["mcp" if client == "opencode" else "mcpServers"]["xm"]


def server_command(user, client):
    entry = server(user, client)
    return entry["command"] if client == "opencode" else [entry["command"], *entry["args"]]


def hooks(user, client):
    events = parse((user / HOOK_FILES[client]).read_text("utf-8-sig"))["hooks"]
    return {event: [each for group in groups for each in group["hooks"]] for event, groups in events.items()}


def listed(*arguments):
    return json.loads(run("--list", "--json", *arguments))["items"]


@pytest.mark.parametrize("client", FILES)
def test_setup_can_be_tried_repeated_and_undone(user, client):
    assert XM in run(client, "--dry-run")
    assert not files(user)
    run(client, "--space", "work")
    options = ["--home", str(user / "memory"), "--space", "work"]
    assert server_command(user, client) == [XM, "mcp", "--lean", *options]
    once = files(user)
    assert "unchanged" in run(client, "--space", "work")
    assert files(user) == once
    assert "updated" in run(client)
    assert "removed" in run(client, "--undo")
    assert not files(user)
    assert "absent" in run(client, "--undo")


@pytest.mark.parametrize(
    "content",
    [
        TIDY,
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace("}}\n", "}}, // mine\n").replace("{\n", "{ /* servers */\n", 1),
        TIDY.replace("  ", "\t"),
        json.dumps(json.loads(TIDY)),
    ],
)
def test_the_rest_of_a_json_file_stays_and_is_not_shown(user, content):
    path = saved(user, FILES["cursor"], content)
    assert "their-secret" not in run("cursor")
    data = parse(path.read_text("utf-8-sig"))
    assert data["mcpServers"].pop("xm")["command"] == XM
    assert data == json.loads(TIDY)
    run("cursor", "--undo")
    assert path.read_bytes() == content.encode()


@pytest.mark.parametrize(
    "content",
    [
        '# mine\nmodel = "m"\n',
        '\ufeffa = 1  # mine\r\n\r\n[mcp_servers.db]\r\ncommand = "o"\r\n\r\n# why\r\n[tui]\r\nx = 1\r\n',
        'mcp_servers = { other = { command = "o" } } # mine\n',
        'mcp_servers.other.command = "o" # mine',
    ],
)
def test_the_rest_of_a_toml_file_stays(user, content):
    path, before = saved(user, FILES["codex"], content), tomllib.loads(content.removeprefix("\ufeff"))
    run("codex")
    assert tomllib.loads(path.read_text("utf-8-sig"))["mcp_servers"]["xm"]["command"] == XM
    run("codex", "--undo")
    assert tomllib.loads(path.read_text("utf-8-sig")) == before
    assert path.read_bytes().decode() in (content, content + "\n")


def test_a_comment_after_the_codex_entry_outlives_it(user):
    run("codex")
    path = user / FILES["codex"]
    path.write_text(path.read_text() + "\n# about the terminal\n[tui]\nx = 1\n")
    run("codex", "--undo")
    assert path.read_text().strip() == "# about the terminal\n[tui]\nx = 1"


def test_a_symbolic_link_and_the_mode_stay(user):
    target = saved(user, "dotfiles/claude.json", TIDY)
    target.chmod(0o640)
    (user / ".claude.json").symlink_to(target)
    run("claude-code")
    assert (user / ".claude.json").is_symlink()
    assert "xm" in json.loads(target.read_text())["mcpServers"]
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"hooks": {', "line 2"),
        ("[]", "no object"),
        ('{"hooks": []}', "'hooks'"),
        ('{"a": 1, "a": 2}', "twice"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_one_unreadable_file_leaves_all_as_they_were(user, content, cause):
    saved(user, ".claude/settings.json", content)
    before = files(user)
    with pytest.raises(InvalidInput, match=rf"settings\.json.*{cause}"):
        run("claude-code")
    assert files(user) == before


def test_what_the_user_added_stays(user):
    theirs = {"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}
    settings = saved(user, ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [theirs]}}))
    entry = {"command": "/old/xm", "args": ["mcp"], "env": {"XM_MODEL": "m"}}
    servers = saved(user, ".claude.json", json.dumps({"mcpServers": {"xm": entry, "db": {"command": "db"}}}))
    run("claude-code")
    run("claude-code", "--name", "work", "--space", "work")
    assert json.loads(servers.read_text())["mcpServers"]["xm"]["env"] == entry["env"]
    assert len(json.loads(settings.read_text())["hooks"]["SessionStart"]) == 3
    run("claude-code", "--no-hook")
    run("claude-code", "--name", "work", "--undo")
    assert json.loads(settings.read_text()) == {"hooks": {"SessionStart": [theirs]}}
    with pytest.raises(Conflict, match="--name"):
        run("claude-code", "--name", "db")


def test_a_link_is_neither_shown_nor_put_in_the_clients_files(user, project, node):
    link = node.share(permissions=["read"])
    token = link.rpartition("/")[2]
    assert token not in run("claude-code", "--scope", "project", "--remote", link)
    (kept,) = [path for path, content in files(user).items() if token.encode() in content]
    assert kept.is_relative_to(user / "memory") and kept.stat().st_mode & 0o777 == 0o600
    arguments = json.loads((project / ".mcp.json").read_text())["mcpServers"]["xm"]["args"]
    assert arguments[-1] == f"@~/{kept.relative_to(user)}"
    run("claude-code", "--scope", "project", "--undo")
    assert not files(user)


@pytest.mark.parametrize(
    ("client", "timeout", "steps"),
    [
        (
            "claude-code",
            10,
            {
                "SessionStart": "start",
                "UserPromptSubmit": "prompt",
                "Stop": "capture",
                "SessionEnd": "capture",
            },
        ),
        ("codex", 10, {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "capture"}),
        (
            "gemini",
            10_000,
            {
                "SessionStart": "start",
                "BeforeAgent": "prompt",
                "AfterTool": "edited",
                "AfterAgent": "capture",
            },
        ),
    ],
)
def test_each_event_runs_its_step(user, client, timeout, steps):
    home = str(user / "it's $mine")
    run(client, "--home", home)
    assert hooks(user, client).keys() == steps.keys()
    for event, (hook,) in hooks(user, client).items():
        words = shlex.split(hook["command"], comments=True)
        assert words == [XM, "hook", steps[event], client, "--home", home, "||", "true"]
        assert hook["timeout"] == timeout


def test_a_hook_succeeds_once_xm_is_gone(user, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(user / "gone/xm")])
    run("codex")
    (hook,) = hooks(user, "codex")["Stop"]
    assert subprocess.run(hook["command"], shell=True, capture_output=True).returncode == 0


@pytest.mark.parametrize("client", WITH_HOOKS)
@pytest.mark.parametrize(
    ("options", "tools", "steps"),
    [
        ([], "lean", ["start", "prompt", "capture"]),
        (["--all-tools"], "all", ["start", "prompt", "capture"]),
        (["--no-capture"], "lean", ["start", "prompt"]),
        (["--cap", "reader"], "lean", ["start", "prompt"]),
        (["--remote", "team"], "lean", ["start"]),
        (["--no-hook"], "lean", []),
    ],
)
def test_the_last_setup_decides_what_runs_and_says_what_is_stored(user, client, options, tools, steps):
    run(client)
    said = run(client, *options)
    (entry,) = listed()
    assert (entry["client"], entry["tools"], entry["hooks"]) == (client, tools, steps)
    assert ("--lean" in server_command(user, client)) == (tools == "lean")
    assert ("xm stores each exchange" if "capture" in steps else "No conversation is captured") in said
    if "capture" not in steps:
        assert not any(b"hook edited" in content for content in files(user).values())


def test_the_list_shows_each_entry_and_outlasts_a_broken_file(user, project):
    assert "No client is set up" in run("--list")
    run("cursor", "--name", "work", "--space", "work")
    run("gemini", "--scope", "project")
    assert [(each["client"], each["scope"], each["name"], each["space"]) for each in listed()] == [
        ("cursor", "user", "work", "work"),
        ("gemini", "project", "xm", None),
    ]
    assert [each["path"] for each in listed("gemini")] == [str(project / ".gemini/settings.json")]
    saved(user, FILES["codex"], "[broken")
    shown = run("--list")
    assert "config.toml, cannot be read" in shown and "start, prompt, capture" in shown


@pytest.mark.parametrize("client", [*WITH_HOOKS, "cursor"])
def test_a_projects_files_can_be_committed(user, project, client):
    assert "set XM_HOME" in run(client, "--scope", "project")
    assert files(user) == files(project) != {}
    for content in files(project).values():
        assert str(user).encode() not in content and XM.encode() not in content
    run(client, "--scope", "project", "--undo")
    assert not files(user)


def test_what_an_earlier_setup_wrote_is_replaced(user):
    entry = {"type": "stdio", "command": "/old/xm", "args": ["mcp", "--home", "/old/home"]}
    hook = {"type": "command", "command": "/old/xm context --hook || true # xm setup xm", "timeout": 10}
    saved(user, FILES["claude-code"], json.dumps({"mcpServers": {"xm": entry}}))
    saved(user, HOOK_FILES["claude-code"], json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    saved(user, FILES["codex"], '[mcp_servers.xm]\ncommand = "/old/xm"\nargs = ["mcp"]\n')
    assert [each["tools"] for each in listed()] == ["all", "all"]
    run("claude-code")
    run("codex")
    assert [each["tools"] for each in listed()] == ["lean", "lean"]
    (start,) = hooks(user, "claude-code")["SessionStart"]
    assert "hook start claude-code" in start["command"]
    assert server(user, "codex")["required"]
    assert not any(b"/old/" in content for content in files(user).values())


def test_what_the_user_tuned_in_the_codex_entry_stays(user):
    theirs = 'env_vars = ["MINE"]\nstartup_timeout_sec = 90\nrequired = false\n'
    saved(user, FILES["codex"], f'[mcp_servers.xm]\ncommand = "xm"\nargs = ["mcp"]\n{theirs}')
    run("codex")
    entry = server(user, "codex")
    assert (entry["startup_timeout_sec"], entry["required"]) == (90, False)
    assert {"MINE", "XM_HOME"} <= set(entry["env_vars"])
    assert "MCP server 'xm' unchanged" in run("codex")


@pytest.mark.parametrize("client", HOOK_FILES)
def test_a_hooks_file_keeps_its_mark_its_line_ends_and_the_users_hooks(user, client):
    theirs = {"type": "command", "command": "date"}
    text = json.dumps({"theme": "dark", "hooks": {"SessionStart": [{"hooks": [theirs]}]}}, indent=4)
    content = ("\ufeff" + text.replace("\n", "\r\n")).encode()
    path = saved(user, HOOK_FILES[client], content)
    run(client)
    first, _ = hooks(user, client)["SessionStart"]
    assert first == theirs
    assert path.read_bytes().startswith(content[:20]) and b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    run(client, "--undo")
    assert files(user) == {path: content}


def test_opencodes_commented_file_is_the_one_that_is_edited(user):
    content = '{\n  // mine\n  "theme": "dark",\n}\n'
    path = saved(user, ".config/opencode/opencode.jsonc", content)
    run("opencode")
    assert parse(path.read_text())["mcp"]["xm"]["type"] == "local"
    run("opencode", "--undo")
    assert files(user) == {path: content.encode()}


def test_a_plugin_of_the_users_is_never_replaced(user):
    saved(user, ".config/opencode/plugins/xm.js", "// mine\n")
    before = files(user)
    with pytest.raises(Conflict, match="--name"):
        run("opencode")
    run("opencode", "--undo")
    assert files(user) == before


def test_a_plugin_that_git_gave_other_line_ends_is_still_known(user):
    run("opencode")
    plugin = user / ".config/opencode/plugins/xm.js"
    plugin.write_bytes(plugin.read_bytes().replace(b"\n", b"\r\n"))
    assert listed()[0]["hooks"] == ["start", "prompt", "capture"]
