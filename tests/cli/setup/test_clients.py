import json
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
    "cursor": ".cursor/mcp.json",
    "claude-desktop": f"{DESKTOP}/Claude/claude_desktop_config.json",
}
TIDY = '{\n  "mcpServers": {\n    "db": {"command": "o", "env": {"K": "their-secret"}}\n  },\n  "é": 1e0\n}\n'


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XM_HOME", str(tmp_path / "memory"))
    monkeypatch.setattr(sys, "argv", [XM])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(xm, ["setup", *arguments], catch_exceptions=False).output


def saved(user, name, content):
    (path := user / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def files(user):
    return {path: path.read_bytes() for path in user.rglob("*") if path.is_file()}


@pytest.mark.parametrize("client", FILES)
def test_setup_can_be_tried_repeated_and_undone(user, client):
    assert XM in run(client, "--dry-run")
    assert not files(user)
    run(client, "--space", "work")
    text = (user / FILES[client]).read_text()
    entry = (tomllib.loads(text)["mcp_servers"] if client == "codex" else json.loads(text)["mcpServers"])[
        "xm"
    ]
    assert [entry["command"], *entry["args"]] == [
        XM,
        "mcp",
        "--home",
        str(user / "memory"),
        "--space",
        "work",
    ]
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


def test_a_link_is_neither_shown_nor_put_in_the_clients_files(user, node):
    link = node.share(permissions=["read"])
    token = link.rpartition("/")[2]
    assert token not in run("claude-code", "--scope", "project", "--remote", link)
    (kept,) = [path for path, content in files(user).items() if token.encode() in content]
    assert kept.is_relative_to(user / "memory") and kept.stat().st_mode & 0o777 == 0o600
    assert json.loads((user / ".mcp.json").read_text())["mcpServers"]["xm"]["args"][-1] == f"@{kept}"
    run("claude-code", "--scope", "project", "--undo")
    assert not files(user)
