"""Finding keys, tokens and passwords in a text.

detect-secrets supplies the shapes of providers' keys. Only its patterns are used: it would verify a key by
sending it to its provider. It reports lines of source files, so the patterns for prose are our own.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

_PLUGINS = (
    *("aws", "azure_storage_key", "discord", "github_token", "gitlab_token", "jwt", "mailchimp", "openai"),
    *("pypi_token", "sendgrid", "slack", "square_oauth", "stripe", "telegram_token", "twilio"),
)
# Prefixes that are newer than the library's last release.
_NEWER = r"(?:sk-|[rs]k_test_|github_pat_|AIza|ya29\.|hf_|npm_|whsec_|gsk_|xai-|xapp-)(?=\S*[A-Z\d])[\w-]{20}"

# Each pattern is tried on the start of a run only, since some take quadratic time.
_RUN = re.compile(r"[A-Za-z0-9_+/=:.-]{20,}")
_RUN_CHARACTERS = 600
_REST_OF_KEY = re.compile(r"(?:\.?[\w+/=-])*", re.ASCII)
_RANDOM = re.compile(r"[A-Za-z0-9_+/-]{32,}=?=?")
# How often the next character is of another class. It is 0.6 in a random key, and under 0.4 in a name.
_RANDOM_SWITCHES = 0.47

_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token"
    r"|(?:api|access|auth|secret|private|account|service|client|signing|encryption)[ _-]?key)"
)
_IN_CONTEXT = {
    # One that was cut short is masked as far as it goes.
    "private key": (
        r"(-----? ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?s:.*?)(?:END [A-Z0-9 ]{0,30}KEY[A-Z ]{0,7}-+|\Z))"
    ),
    "password in a URL": r"://[^\s:/@]{0,256}:(?![$<{])(?!\d{1,5}/)([^\s\"'`]{1,256})@",
    "token": (
        r"(?i:\bbearer|authorization[\"']?: ?[\"']?(?:basic|token)) (?=\S{0,99}[\dA-Z])([\w+/=.~-]{16,})"
    ),
    "quoted secret": (
        rf"(?i:{_NAME})[\"'`]?(?: ?(?:[:=]|:=|=>) ?| is )[\"'`](?![$<{{ ])([^\"'`\n]{{4,512}})[\"'`]"
    ),
    "secret variable": rf"{_NAME.upper()}=(?![$<{{\"'`])(\S{{4,}})",
    # Without a digit, it is more likely code or prose: `token = next_token`, "the password is wrong".
    "secret": (
        rf"(?i:{_NAME}(?:[\"']? ?[:=] ?| is:? )|--(?:password|token|api-key) )(?![$<{{\"'`])"
        r"(?=[^\s(\[]{0,99}\d)(?=\S{0,99}[A-Za-z])([^\s,;(\[]{6,}+)(?![(\[])"
    ),
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _IN_CONTEXT.items()}
_MAY_HAVE_CONTEXT = re.compile("key|://|bearer|authorization|pass|pwd|secret|token")
_WORDS_OR_ID = re.compile(r"[a-z_/:.=-]*|[\da-fTZ:.+-]{20,32}")


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


@cache
def _key_shapes() -> list[tuple[str, re.Pattern[str]]]:
    """Loaded late, since the library imports `requests`."""
    from detect_secrets.plugins.base import RegexBasedDetector

    for name in _PLUGINS:
        import_module(f"detect_secrets.plugins.{name}")
    plugins = [
        each()
        for each in RegexBasedDetector.__subclasses__()
        if each.__module__.rpartition(".")[2] in _PLUGINS
    ]
    shapes = [(each.secret_type, pattern) for each in plugins for pattern in each.denylist]
    return [*shapes, ("API key", re.compile(_NEWER))]


def _looks_random(word: str) -> bool:
    classes = [c.isdigit() + 2 * c.isupper() for c in word if c.isalnum()]
    switches = sum(a != b for a, b in pairwise(classes))
    return len(set(classes)) == 3 and switches > _RANDOM_SWITCHES * len(word)


def _keys_in(text: str, start: int, end: int) -> Iterator[Secret]:
    head = min(end, start + _RUN_CHARACTERS)
    for kind, shape in _key_shapes():
        for found in shape.finditer(text, start, head):
            is_inside_a_word = found.start() > start and text[found.start() - 1].isalnum()
            if not is_inside_a_word and (rest := _REST_OF_KEY.match(text, found.end(), end)):
                yield Secret(found.start(), rest.end(), kind)
    for found in _RANDOM.finditer(text, start, end):
        if _looks_random(found[0]):
            yield Secret(*found.span(), "random key")


def may_hold_secrets(text: str) -> bool:
    """Quick, and true of every text that holds one."""
    return bool(_MAY_HAVE_CONTEXT.search(text.lower()) or _RUN.search(text))


def secrets_in(text: str) -> list[Secret]:
    """In order. They may overlap."""
    found = [
        secret
        for run in _RUN.finditer(text)
        if not _WORDS_OR_ID.fullmatch(run[0])
        for secret in _keys_in(text, *run.span())
    ]
    if _MAY_HAVE_CONTEXT.search(text.lower()):
        found += [
            Secret(*each.span(1), kind)
            for kind, pattern in _PATTERNS.items()
            for each in pattern.finditer(text)
        ]
    return sorted(found, key=lambda secret: secret.start)


def masked(texts: list[str]) -> list[str]:
    """A secret that one text gives away by its context is masked in the others too."""
    found = [secrets_in(text) for text in texts]
    values = {
        text[start:end].rstrip(".") for text, each in zip(texts, found, strict=True) for start, end, _ in each
    }
    results = list(map(_without, texts, found))
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= 8 and not value.isalpha():
            results = [text.replace(value, "[masked secret]") for text in results]
    return results


def _without(text: str, secrets: list[Secret]) -> str:
    parts, position = [], 0
    for start, end, kind in secrets:
        if start >= position:
            parts += [text[position:start], f"[masked {kind}]"]
        position = max(position, end)
    return "".join(parts) + text[position:]
