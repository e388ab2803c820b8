"""The home's `config.toml`. An `XM_` variable of the daemon overrides the setting of its name."""

import json
import os
import re
import threading
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, SecretStr, ValidationError

from xm.errors import InvalidInput
from xm.schemas.messages import suggestion
from xm.schemas.times import parse_duration
from xm.store.journal.marks import MEMORY_TYPES
from xm.transfer import save
from xm.types.daemon import Setting
from xm.wire import CONFIG

FILE = CONFIG

# Before a Hugging Face repository or a folder with an ONNX model. Any other name is litellm's.
LOCAL = "local:"
DEFAULT_EMBEDDER = f"{LOCAL}Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "multilingual"
_MULTILINGUAL_EMBEDDER = f"{LOCAL}sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NO_EMBEDDER = "none"
NEVER = "never"
# The default embedder needs it, and some platforms have none.
HAS_ONNX = find_spec("onnxruntime") is not None

MAX_VALUE_CHARACTERS = 10_000
SMALLEST_REPLY = 256

OPTIONS = "model_options"
_LIMITS = ("max_completion_tokens", "max_tokens")
# Any other option may hold a key or a header, so only its name is shown.
_PLAIN_OPTIONS = ("reasoning_effort", "think", "thinking", "api_version", "keep_alive", "verbosity")

# Where a URL may carry a password or a key.
_CREDENTIALS = re.compile(r"(?<=//).*(?=@)|(?<=\?).+|^[^/]*(?=@)")
_editing = threading.RLock()


def _duration(value: object) -> str:
    text = str(value).strip().lower()
    try:
        return text if text == NEVER or parse_duration(text) else NEVER
    except InvalidInput:
        raise ValueError(f"write a duration like 24h or 30d, or {NEVER}") from None


def _embedder(value: object) -> object:
    return _MULTILINGUAL_EMBEDDER if str(value).strip().lower() == MULTILINGUAL else value


def _model_options(value: object) -> object:
    try:
        options = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise ValueError("it is a table; set one entry, such as model_options.reasoning_effort")
    if taken := sorted(options.keys() & {"model", "messages", "stream"}):
        raise ValueError(f"xm sets '{taken[0]}' itself")
    for name in options.keys() & _LIMITS:
        if type(options[name]) is not int or options[name] < SMALLEST_REPLY:
            raise ValueError(f"'{name}' is a whole number of at least {SMALLEST_REPLY}")
    return options


Duration = Annotated[str, BeforeValidator(_duration)]


class Config(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, protected_namespaces=(), ser_json_inf_nan="strings"
    )

    model: str | None = None
    api_base: str | None = Field(default=None, repr=False)
    api_key: SecretStr | None = None
    judge_model: str | None = None
    model_timeout: float = Field(default=120, gt=0)
    max_output_tokens: int = Field(default=8192, ge=SMALLEST_REPLY)
    model_options: Annotated[dict[str, JsonValue], BeforeValidator(_model_options)] = Field(
        default={}, repr=False
    )
    distil_tokens_per_day: int = Field(default=100_000, ge=0)
    embedder: Annotated[str, BeforeValidator(_embedder)] = DEFAULT_EMBEDDER if HAS_ONNX else NO_EMBEDDER
    embedder_api_base: str | None = Field(default=None, repr=False)
    embedder_api_key: SecretStr | None = None
    reranker: str | None = None
    reranker_api_base: str | None = Field(default=None, repr=False)
    reranker_api_key: SecretStr | None = None
    contextualize: bool = False
    lifetime_session: Duration = "24h"
    lifetime_episodic: Duration = "30d"
    lifetime_project: Duration = NEVER
    lifetime_semantic: Duration = NEVER
    lifetime_procedural: Duration = NEVER
    consolidate_after_idle: Duration = NEVER

    @cached_property
    def lifetimes(self) -> dict[str, int]:
        durations = {name: getattr(self, f"lifetime_{name}") for name in MEMORY_TYPES}
        return {name: int(parse_duration(text) * 1e6) for name, text in durations.items() if text != NEVER}

    @property
    def output_limit(self) -> int:
        given = (self.model_options.get(name) for name in _LIMITS)
        return next((each for each in given if isinstance(each, int)), self.max_output_tokens)

    @property
    def idle_seconds(self) -> float | None:
        return None if self.consolidate_after_idle == NEVER else parse_duration(self.consolidate_after_idle)


def variable(name: str) -> str:
    return f"XM_{name.upper()}"


def folded(name: str) -> str:
    return name.strip().lower().replace("-", "_").removeprefix("xm_")


def setting_name(text: str) -> str:
    if (name := folded(text)) in Config.model_fields:
        return name
    # The text is not repeated: it may be a key that was typed in the wrong place.
    raise InvalidInput(f"no such setting; {suggestion(name, Config.model_fields)}")


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    try:
        yield path.read_text("utf-8-sig") if path.exists() else ""
    except (OSError, ValueError) as error:
        raise InvalidInput(f"cannot read {path} as TOML in UTF-8: {error}") from None


def _given(path: Path) -> dict[str, tuple[str, Any]]:
    """The source and the value of what is set."""
    with _reading(path) as text:
        stored = {name.lower(): ("file", value) for name, value in tomllib.loads(text).items() if value != ""}
    variables = {name: os.environ.get(variable(name)) for name in Config.model_fields}
    return stored | {name: ("environment", value) for name, value in variables.items() if value}


def _validated(values: dict[str, Any], place: str = "") -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        cause = (
            f"is not one of {', '.join(Config.model_fields)}"
            if problem["type"] == "extra_forbidden"
            else f"is wrong: {problem['msg'].removeprefix('Value error, ')}"
        )
        raise InvalidInput(f"the setting '{problem['loc'][0]}'{place} {cause}") from None


def load_config(home: Path) -> Config:
    values = {name: value for name, (_, value) in _given(home / FILE).items()}
    return _validated(values, f" in {home / FILE} or the environment")


def describe(home: Path, names: Iterable[str]) -> list[Setting]:
    """Settings as they may be shown. Each is checked alone, so that a wrong one hides no other."""
    given = _given(home / FILE)
    items: list[Setting] = []
    for name in names:
        source, value = given.get(name, ("default", Config.model_fields[name].default))
        is_secret = Config.model_fields[name].annotation == SecretStr | None
        try:
            value = None if is_secret else json.loads(_validated({name: value}).model_dump_json())[name]
        except InvalidInput:
            value = None
        if name == OPTIONS:
            value = {
                key: each if key in _PLAIN_OPTIONS or isinstance(each, int | float) else "***"
                for key, each in (value or {}).items()
            } or None
        elif value and not Config.model_fields[name].repr:
            value = _CREDENTIALS.sub("***", value)
        items.append({"name": name, "value": value, "source": source, "secret": is_secret})
    return items


def store(home: Path, name: str, value: object) -> bool:
    """Set, or with None remove, one setting and keep the rest of the file. Says whether it was there."""
    import tomlkit  # only here: few daemons are ever asked to

    if value is not None:
        if isinstance(value, str) and (len(value) > MAX_VALUE_CHARACTERS or not value.isprintable()):
            raise InvalidInput(f"a value is one line of at most {MAX_VALUE_CHARACTERS:,} characters")
        checked = getattr(_validated({name: value}), name)
        value = checked.get_secret_value() if isinstance(checked, SecretStr) else checked
    path = home / FILE
    with _editing:
        with _reading(path) as text:
            tomllib.loads(text)  # what the daemon will read it with
            document = tomlkit.parse(text)
        spellings = [key for key in document if folded(key) == folded(name)]
        kept = next((key for key in spellings if key.lower() == name), name)
        for key in spellings:
            if value is None or key != kept:
                del document[key]
        if value is not None:
            try:
                document[kept] = value
            except (TypeError, ValueError):
                raise InvalidInput("TOML has no null; leave that entry out") from None
        if spellings or value is not None:
            save([tomlkit.dumps(document).encode()], path)
    return bool(spellings)


def option_in(text: str) -> str | None:
    """The entry that a name such as `model_options.seed` stands for."""
    table, _, entry = text.strip().partition(".")
    return entry if entry and folded(table) == OPTIONS else None


def store_option(home: Path, entry: str, value: object) -> None:
    """Set, or with None remove, one entry of `model_options`. Text that is JSON counts as that."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    with _editing:
        with _reading(home / FILE) as text:
            stored: object = next(
                (each for key, each in tomllib.loads(text).items() if key.lower() == OPTIONS), {}
            )
        options = (stored if isinstance(stored, dict) else {}) | {entry: value}
        store(home, OPTIONS, {key: each for key, each in options.items() if each is not None} or None)


class Settings:
    """Follows the file. A broken one must not lock the owner out, so it sets no model or lifetime."""

    def __init__(self, home: Path, on_change: Callable[[], None]) -> None:
        self._home = home
        self._on_change = on_change
        self._stamp: tuple[int, ...] | None = None
        self._config = Config()
        self.problem: str | None = None

    def current(self) -> Config:
        stamp: tuple[int, ...] = ()
        with suppress(OSError):
            status = (self._home / FILE).stat()
            stamp = (status.st_mtime_ns, status.st_size, status.st_ino)
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._config, self.problem = load_config(self._home), None
            except InvalidInput as error:
                self._config, self.problem = (
                    Config(embedder=NO_EMBEDDER, lifetime_session=NEVER, lifetime_episodic=NEVER),
                    error.message,
                )
            self._on_change()
        return self._config
