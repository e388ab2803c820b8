"""The configuration files of MCP clients, and xm's entries in them."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import MutableMapping
from difflib import SequenceMatcher
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from xm.api import Json
from xm.cli.setup import json_edits
from xm.errors import Conflict, InvalidInput, XmError
from xm.files import make_durable

_BOM = "\ufeff"
_NEW_JSON = "{}\n"
_PLUGIN_MARK = "// Written by 'xm setup opencode'"
_PLUGIN_SETTINGS = re.compile(r"^const settings = (.*);", re.MULTILINE)


class ClientFile:
    """A file's text, which the caller edits and `save` writes in one step. Symbolic links are followed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved = self._read()
        self._bom = _BOM if self._saved.startswith(_BOM) else ""
        self.text = self._saved.removeprefix(_BOM)

    @property
    def is_changed(self) -> bool:
        return self._bom + self.text != self._saved

    def _read(self) -> str:
        try:
            return self.path.read_bytes().decode()
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError:
            raise InvalidInput(f"{self.path} is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise InvalidInput(f"cannot read {self.path}: {error.strerror}") from None

    def check_writable(self) -> None:
        target = self.path.resolve()
        folder = next(each for each in target.parents if each.exists())
        if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise XmError(f"{self.path} is read-only; --dry-run shows what to put in it")

    def save(self) -> None:
        if self._read() != self._saved:
            raise Conflict(f"{self.path} was changed meanwhile; run this again")
        if self.text.strip() in ("", "{}") and not self.path.is_symlink():
            self.path.unlink()
            return
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".xm-") as folder:
            draft = Path(folder, target.name)
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write((self._bom + self.text).encode())
                file.flush()
                make_durable(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def link_file(home: str, servers_file: Path, name: str) -> ClientFile:
    """The private file for one entry's link. A client's own files get shared and committed."""
    digest = sha256(os.fsencode(servers_file)).hexdigest()[:8]
    return ClientFile(Path(home, "clients", f"{name}-{digest}.link"))


def with_json_server(text: str, servers: str, name: str, entry: Json | None) -> str:
    """Without an `entry`, the server is taken out. What the user added to it, such as `env`, stays."""
    old = _inside(_json(text), servers, dict).get(name)
    _require_ours(name, old)
    if entry is None:
        return text if old is None else json_edits.remove(text, [servers, name])
    for key, value in entry.items():
        text = json_edits.put(text if text.strip() else _NEW_JSON, [servers, name, key], value)
    return text


def with_toml_server(text: str, name: str, entry: Json | None) -> str:
    document = _toml(text)
    servers = _inside(document, "mcp_servers", MutableMapping)
    old = servers.get(name)
    _require_ours(name, old)
    if entry is None and old is None:
        return text
    if entry is None:
        del servers[name]
        return _with_comments_of(text, document.as_string())
    if old is not None:
        old.update({key: value for key, value in _tuned(entry, old).items() if old.get(key) != value})
    elif isinstance(servers, tomlkit.items.InlineTable):
        servers[name] = entry
    else:
        # Appended, so that it cannot come between a comment and the table that the comment is about.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        added = gap + tomlkit.dumps({"mcp_servers": {name: entry}})
        return text + (added.replace("\n", "\r\n") if "\r\n" in text else added)
    return document.as_string()


def _tuned(entry: Json, old: MutableMapping[str, Any]) -> Json:
    """Codex's entry with the settings that the user has changed, and the variables that they have added."""
    variables = _inside(old, "env_vars", list)
    kept = {key: old[key] for key in entry if key in old and key not in ("command", "args")}
    return entry | kept | {"env_vars": [*variables, *(v for v in entry["env_vars"] if v not in variables)]}


def _with_comments_of(old: str, new: str) -> str:
    """Restores the comments that tomlkit removed with a table, since they describe the next table."""
    before, after, lines = old.splitlines(keepends=True), new.splitlines(keepends=True), []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        lines += after[new_start:new_end]
        if kind != "equal":
            lines += [line for line in before[start:end] if line.lstrip().startswith("#")]
    # Drop the blank line that stood before the table.
    return re.sub(r"(?<=\n)\r?\n\Z", "", "".join(lines))


def our_servers(text: str, key: str) -> dict[str, list[str]]:
    """The words of the command of each server that runs `xm mcp`. Only Codex has `mcp_servers`, in TOML."""
    servers = _inside(_toml(text) if key == "mcp_servers" else _json(text), key, MutableMapping)
    return {name: words for name, entry in servers.items() if (words := _our_words(entry))}


def hook_mark(name: str) -> str:
    """A shell comment by which setup knows its own hook."""
    return f" # xm setup {name}"


def has_hook(text: str, name: str, event: str) -> bool:
    return with_hook(text, name, event, None) != text


def with_hook(text: str, name: str, event: str, new: Json | None) -> str:
    """A `new` group goes last, since Codex keeps its trust in a hook by its position."""
    groups = _inside(_inside(_json(text), "hooks", dict), event, list)
    for place, group in enumerate(groups):
        for number, each in enumerate(hooks := _inside(group, "hooks", list)):
            if _inside(each, "command", str).endswith(hook_mark(name)):
                route: json_edits.Route = ["hooks", event, place, "hooks", number]
                if new is None:
                    return json_edits.remove(text, route if len(hooks) > 1 else route[:3])
                return json_edits.put(text, [*route, "command"], new["hooks"][0]["command"])
    if new is None:
        return text
    return json_edits.put(text if text.strip() else _NEW_JSON, ["hooks", event, len(groups)], new)


def plugin_settings(text: str) -> Json | None:
    """Those in OpenCode's plugin, if setup wrote it."""
    found = _PLUGIN_SETTINGS.search(text) if text.startswith(_PLUGIN_MARK) else None
    return found and json_edits.parse(found[1])


def with_plugin(text: str, settings: Json | None) -> str:
    if text.strip() and not text.startswith(_PLUGIN_MARK):
        if settings is None:
            return text
        raise Conflict("it is not a plugin that 'xm setup' wrote; choose another --name")
    if settings is None:
        return ""
    template = resources.files(__package__).joinpath("opencode.js").read_text("utf-8")
    return _PLUGIN_SETTINGS.sub(lambda _: f"const settings = {json.dumps(settings)};", template)


def _toml(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise InvalidInput(f"not valid TOML: {error}") from None


def _json(text: str) -> Any:
    return json_edits.parse(text) if text.strip() else {}


def _inside(holder: Any, key: str, kind: type) -> Any:
    if not isinstance(holder, MutableMapping):
        raise InvalidInput(f"there is no object where '{key}' belongs")
    if key not in holder:
        return {} if kind is MutableMapping else kind()
    if not isinstance(holder[key], kind):
        raise InvalidInput(f"'{key}' has a value of another kind than the client reads")
    return holder[key]


def _our_words(entry: Any) -> list[str]:
    parts = [entry.get("command"), entry.get("args")] if isinstance(entry, MutableMapping) else []
    words = [str(word) for part in parts if part for word in (part if isinstance(part, list) else [part])]
    return words if re.search(r"\bxm\b.*'mcp'", str(words)) else []


def _require_ours(name: str, entry: Any) -> None:
    if entry is not None and not _our_words(entry):
        raise Conflict(f"the server '{name}' does not run 'xm mcp'; choose another --name")
