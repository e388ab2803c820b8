"""Finding out what a model's server accepts. Servers differ, and say so only by refusing."""

import math
from dataclasses import dataclass, replace

from cachetools import TTLCache

from xm.node.core.config import Config
from xm.node.models.provider_requests import LIMIT_NAMES
from xm.store.read.serialize import Json

# A server may be upgraded, so what it once refused is tried again after this time.
_REMEMBERED_SECONDS = 3600
_SMALLEST_LIMIT = 1024
_PLAIN_TEXT = 2


@dataclass(frozen=True)
class Terms:
    """How a call is put. Each number counts the steps down from the first choice."""

    # A JSON Schema, any JSON, or plain text.
    form: int = 0
    # One of the two names of the limit on a reply, or none.
    naming: int = 0
    most_tokens: float = math.inf
    # Refusals of this form with no reason given, which a lower form cured. One may have been chance.
    doubts: int = 0

    @property
    def limit_name(self) -> str | None:
        return (*LIMIT_NAMES, None)[self.naming]

    def response_format(self, name: str, shape: Json) -> Json | None:
        schema = {"type": "json_schema", "json_schema": {"name": name, "schema": shape, "strict": True}}
        forms: list[Json | None] = [schema, {"type": "json_object"}, None]
        return forms[self.form]

    def after(self, refusal: str, limit: int) -> "Terms | None":
        """What to try next, if anything can help against this kind of failure."""
        if refusal in ("form", "rejected") and self.form < _PLAIN_TEXT:
            return replace(self, form=self.form + 1, doubts=self.doubts + 1 if refusal == "rejected" else 0)
        if refusal == "limit_size" and limit > _SMALLEST_LIMIT:
            return replace(self, most_tokens=limit // 2)
        if refusal == "limit_name" and self.limit_name:
            return replace(self, naming=self.naming + 1)
        return None


class Negotiated:
    """The terms that each model last accepted, under the present settings."""

    def __init__(self) -> None:
        self._config: Config | None = None
        self._terms: TTLCache[str, Terms] = TTLCache(8, _REMEMBERED_SECONDS)

    def terms_for(self, model: str, config: Config) -> Terms:
        if config is not self._config:
            self._config = config
            self._terms.clear()
        return self._terms.get(model) or Terms(naming=int("max_tokens" in config.model_options))

    def accepted(self, model: str, first: Terms, last: Terms, *, kept_limit: bool) -> None:
        """A call that began on the `first` terms succeeded on the `last`."""
        is_chance = last.doubts == 1 and last.form > first.form
        terms = replace(last, form=first.form) if is_chance else replace(last, doubts=0)
        if not kept_limit and terms.naming == 0:
            terms = replace(terms, naming=1)  # some servers ignore the newer name
        if terms != first:
            self._terms[model] = terms
