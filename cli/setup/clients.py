"""The clients that `xm setup` knows: where their files are, and what they call each hook."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from xm.api import Json

# The client's limit for a hook, which gives up sooner by itself.
_HOOK_SECONDS = 10
# These clients hide a server's tools until the model searches for them. The lean ones are worth showing.
_NOT_DEFERRED: dict[str, Json] = {
    "claude-code": {"alwaysLoad": True},
    "codex": {"omit_tools_from": ["deferred"]},
}


@dataclass(frozen=True)
class ClientPlace:
    """One client's files in one scope. `hooks` is a JSON file or, without `events`, a folder of plugins."""

    client: str
    scope: str
    servers: Path
    hooks: Path | None = None
    # The step of `xm hook` that runs at each of the client's events.
    events: dict[str, str] = field(default_factory=dict)

    @property
    def transcripts(self) -> list[Path]:
        """The folders of the past conversations that xm can read, for a place of the scope `user`."""
        names = {"claude-code": ["projects"], "codex": ["sessions", "archived_sessions"]}.get(self.client, [])
        return [self.hooks.parent / name for name in names] if self.hooks else []

    @property
    def servers_key(self) -> str:
        return {"codex": "mcp_servers", "opencode": "mcp"}.get(self.client, "mcpServers")

    def server_entry(self, program: str, arguments: list[str]) -> Json:
        if self.client == "opencode":
            return {"type": "local", "command": [program, *arguments]}
        entry: Json = {"command": program, "args": arguments}
        if "--lean" in arguments:
            entry |= _NOT_DEFERRED.get(self.client, {})
        if self.client == "codex":
            entry |= {
                # It passes on few variables, and erases a tool's schema that is larger than 5,000 bytes.
                "env_vars": ["XM_HOME", "XM_PROJECT", "XDG_DATA_HOME"],
                "tool_input_schema_max_bytes": 65_000,
                "startup_timeout_sec": 30,
            }
            # It waits only for a required server. But in a shared file, that would stop whoever lacks xm.
            return entry | ({"required": True} if self.scope == "user" else {})
        return {"type": "stdio"} | entry if self.client in ("claude-code", "cursor") else entry

    def hook_group(self, step: str, command: str) -> Json:
        timeout = _HOOK_SECONDS * (1000 if self.client == "gemini" else 1)
        hooks = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        return {"matcher": "write_file|replace"} | hooks if step == "edited" else hooks


_EVENTS = {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "capture"}
# An interrupted turn has no Stop.
_CLAUDE_EVENTS = _EVENTS | {"SessionEnd": "capture"}
_GEMINI_EVENTS = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "AfterTool": "edited",
    "AfterAgent": "capture",
}


def places(scope: str) -> dict[str, ClientPlace]:
    """Those of the scope `user`, or of the scope `project` in the working directory."""
    here, user = Path.cwd(), Path.home()

    def folder(variable: str, default: Path, in_project: Path) -> Path:
        return (
            in_project
            if scope == "project"
            else Path(os.environ.get(variable) or default).expanduser().absolute()
        )

    claude = folder("CLAUDE_CONFIG_DIR", user, here) / (".claude.json" if scope == "user" else ".mcp.json")
    settings = folder("CLAUDE_CONFIG_DIR", user / ".claude", here / ".claude")
    settings /= "settings.json" if scope == "user" else "settings.local.json"
    codex = folder("CODEX_HOME", user / ".codex", here / ".codex")
    gemini = folder("GEMINI_CLI_HOME", user, here) / ".gemini/settings.json"
    applications = folder("XDG_CONFIG_HOME", user / ".config", here)
    opencode = applications / "opencode" if scope == "user" else here
    plugins = opencode / ("plugins" if scope == "user" else ".opencode/plugins")
    commented = opencode / "opencode.jsonc"
    found = [
        ClientPlace("claude-code", scope, claude, settings, _CLAUDE_EVENTS),
        ClientPlace("codex", scope, codex / "config.toml", codex / "hooks.json", _EVENTS),
        ClientPlace("gemini", scope, gemini, gemini, _GEMINI_EVENTS),
        ClientPlace(
            "opencode", scope, commented if commented.exists() else opencode / "opencode.json", plugins
        ),
        ClientPlace("cursor", scope, (user if scope == "user" else here) / ".cursor/mcp.json"),
    ]
    if scope == "user":
        applications = user / "Library/Application Support" if sys.platform == "darwin" else applications
        found.append(ClientPlace("claude-desktop", scope, applications / "Claude/claude_desktop_config.json"))
    return {each.client: each for each in found}
