"""How to run each real client without a terminal, in a home of its own and against the scripted model."""

import json
import os
import subprocess
from pathlib import Path

from nodes import XM

from .scripted_model import Call


class Program:
    def __init__(self, home, model):
        self.home, self.model = home, model
        # Of the caller's variables only PATH, so that the client finds no account and no settings.
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join(
                [os.path.abspath(os.environ["REAL_CLIENTS"]), str(Path(XM).parent), os.environ["PATH"]]
            ),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            # The scripted model forwards nothing, so no request leaves the machine.
            "HTTPS_PROXY": model.url,
            "HTTP_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.configure()

    def save(self, name, text):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def trust_folder(self, folder):
        """Stands for the user's consent to the settings that a repository brings."""

    def run(self, folder, *command):
        done = subprocess.run(
            command,
            cwd=folder,
            env=self.env | {"PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def say(self, folder, prompt, *script, resume=False):
        """One turn. It returns the requests that the model got."""
        self.model.script, self.model.requests = list(script), []
        self.last = self.run(folder, *self.command(prompt, resume))
        assert self.model.requests and not self.model.script, self.last.stdout + self.last.stderr
        return self.model.requests


class ClaudeCode(Program):
    name = "claude-code"

    def configure(self):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def command(self, prompt, resume):
        return ["claude", "-p", prompt, *["--continue"] * resume, "--allowedTools", "mcp__xm", "Write"]

    def writing(self, path):
        return Call("Write", {"file_path": str(path), "content": "x = 1\n"})


class Codex(Program):
    name = "codex"
    # Stands for the user's review of the hooks, which takes a terminal.
    trust = ("--dangerously-bypass-hook-trust",)

    def configure(self):
        self.save(
            ".codex/config.toml",
            f"""\
model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{self.model.url}/v1"
wire_api = "responses"
""",
        )

    def trust_folder(self, folder):
        with (self.home / ".codex/config.toml").open("a") as file:
            file.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')

    def command(self, prompt, resume):
        return ["codex", "exec", *self.trust, *["resume", "--last"] * resume, prompt]

    def writing(self, path):
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x = 1\n*** End Patch\n")


class Gemini(Program):
    name = "gemini"

    def configure(self):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "scripted"}
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        self.save(".gemini/settings.json", json.dumps(settings))
        self.save(".gemini/trustedFolders.json", json.dumps({str(self.home): "TRUST_FOLDER"}))

    def command(self, prompt, resume):
        return ["gemini", "-m", "gemini-2.5-pro", "-y", *["--resume", "latest"] * resume, "-p", prompt]

    def writing(self, path):
        return Call("write_file", {"file_path": str(path), "content": "x = 1\n"})


class OpenCode(Program):
    name = "opencode"

    def configure(self):
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.env |= {f"OPENCODE_DISABLE_{each}": "1" for each in switches}
        self.env["npm_config_offline"] = "true"  # with any plugin, it first waits for its plugin library
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "scripted"},
            "models": {"model": {}},
        }
        settings = {"model": "scripted/model", "share": "disabled", "provider": {"scripted": provider}}
        self.save(".config/opencode/opencode.json", json.dumps(settings))

    def command(self, prompt, resume):
        return ["opencode", "run", *["--continue"] * resume, prompt]

    def writing(self, path):
        return Call("write", {"filePath": str(path), "content": "x = 1\n"})


PROGRAMS = [ClaudeCode, Codex, Gemini, OpenCode]
