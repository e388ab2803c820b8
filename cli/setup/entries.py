"""Putting one xm entry into a client's files, taking it out, and listing those that are there."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

from xm.api import Json
from xm.cli.setup import client_files as files
from xm.cli.setup.clients import ClientPlace, places
from xm.errors import XmError


@dataclass(frozen=True)
class Entry:
    """`program` runs xm, `options` choose the memory, and `steps` are those of `xm hook` that shall run."""

    program: list[str]
    options: list[str]
    lean: bool
    steps: list[str]


class Edits:
    """The edited texts of a client's files. The caller saves them, once all could be made."""

    def __init__(self, place: ClientPlace, name: str, entry: Entry | None) -> None:
        """Without an `entry`, the one of this name is taken out."""
        self.files: dict[Path, files.ClientFile] = {}
        self.changes: list[Json] = []
        self._place, self._name = place, name
        self._edit_server(entry)
        if place.hooks and place.events:
            self._edit_hooks(place.hooks, entry)
        elif place.hooks:
            settings = None
            if entry and entry.steps:
                settings = {"program": entry.program, "options": entry.options, "steps": entry.steps}
            self._edit(_plugin(place.hooks, name), "plugin", files.with_plugin, settings)

    def _edit_server(self, entry: Entry | None) -> None:
        place, name, server = self._place, self._name, None
        if entry:
            program, *start = entry.program
            server = place.server_entry(program, [*start, "mcp", *["--lean"] * entry.lean, *entry.options])

        def change(text: str, server: Json | None) -> str:
            if place.client == "codex":
                return files.with_toml_server(text, name, server)
            return files.with_json_server(text, place.servers_key, name, server)

        self._edit(place.servers, f"MCP server '{name}'", change, server)

    def _edit_hooks(self, path: Path, entry: Entry | None) -> None:
        def change(event: str, text: str, group: Json | None) -> str:
            return files.with_hook(text, self._name, event, group)

        for event, step in self._place.events.items():
            group = None
            if entry and step in entry.steps:
                command = shlex.join([*entry.program, "hook", step, self._place.client, *entry.options])
                # Also once xm is gone, the hook must not fail.
                group = self._place.hook_group(step, f"{command} || true{files.hook_mark(self._name)}")
            self._edit(path, f"{event} hook", partial(change, event), group)
            self.changes[-1]["entry"] = group and group["hooks"][0]

    def _edit(
        self, path: Path, what: str, change: Callable[[str, Json | None], str], new: Json | None
    ) -> None:
        file = self.files.get(path) or self.files.setdefault(path, files.ClientFile(path))
        before = file.text
        try:
            existed, file.text = change(before, None) != before, change(before, new)
        except XmError as error:
            raise error.within(f"{path} was left as it is") from None
        if file.text != before:
            action = "removed" if new is None else "updated" if existed else "added"
        else:
            action = "unchanged" if existed else "absent"
        self.changes.append({"path": str(path), "what": what, "action": action, "entry": new})


def listed(on_problem: Callable[[str], None]) -> Iterator[Json]:
    """The user's entries, and those of the working directory."""
    users = places("user")
    in_project = [each for each in places("project").values() if each.servers != users[each.client].servers]
    for place in (*users.values(), *in_project):
        try:
            servers = files.our_servers(files.ClientFile(place.servers).text, place.servers_key)
            for name, words in servers.items():
                yield _described(place, name, words)
        except XmError as error:
            on_problem(
                f"the files of {place.client}, such as {place.servers}, cannot be read: {error.message}"
            )


def _described(place: ClientPlace, name: str, words: list[str]) -> Json:
    steps = []
    if place.hooks and place.events:
        text = files.ClientFile(place.hooks).text
        steps = [step for event, step in place.events.items() if files.has_hook(text, name, event)]
    elif place.hooks:
        steps = (files.plugin_settings(files.ClientFile(_plugin(place.hooks, name)).text) or {}).get(
            "steps", []
        )
    following = dict(pairwise(words))
    return {
        "client": place.client,
        "scope": place.scope,
        "name": name,
        "path": str(place.servers),
        "tools": "lean" if "--lean" in words else "all",
        "hooks": [step for step in dict.fromkeys(steps) if step != "edited"],
        "home": following.get("--home"),
        "space": following.get("--space"),
        # Not its value, which a person may have replaced with the link itself.
        "remote": "--remote" in words,
    }


def _plugin(folder: Path, name: str) -> Path:
    return folder / ("xm.js" if name == "xm" else f"xm-{name}.js")
