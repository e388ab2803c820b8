"""Answering a question. The model writes a query; the engine computes, and the code words the result."""

import re
from dataclasses import replace
from itertools import islice
from typing import Literal

from xm.errors import Denied, InvalidInput, LimitExceeded
from xm.node.features.language.briefing import knowledge_of, time_brief
from xm.node.features.language.query_checks import check_columns, check_spellings, check_terms
from xm.node.features.language.vocabulary import Vocabulary, vocabulary_of
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Item, prompt, settle
from xm.node.models.excerpts import abridged, moment
from xm.schemas.times import parse_time, utc_offset
from xm.store.journal.entity import Entity, encode
from xm.store.journal.ids import IRI_PREFIX, now
from xm.store.journal.index_keys import as_text
from xm.store.read.listing import fill_page
from xm.store.read.serialize import Json, label, link_json, record_json
from xm.store.read.view import View
from xm.store.text.excerpts import excerpt
from xm.store.text.support import Support, locate
from xm.store.text.words import content_words
from xm.types.queries import Solutions, Term

LINKS_A_RECORD = 20
MAX_ROWS = 1_000
_QUERY_SECONDS = 10
_QUERY_BYTES = 2 * 2**20
_PASSAGE_CHARACTERS = 1_500
_PASSAGES = 12
_WORDS_SOUGHT = 64
_NOTHING = "nothing is stored that answers this"
_ANSWERED = {"outcome": "answered", "note": None}

_RECORD_IRI = re.compile(rf"{IRI_PREFIX}([0-9a-f]{{24}})")
_NUMBERS = ("#integer", "#decimal", "#double", "#float")


class QueryPlan(Item):
    kind: Literal["query", "search", "inexpressible"]
    sparql: str | None = None
    missing: str | None = None


class TextAnswer(Item):
    answer: str | None
    quotes: list[str]


def with_links(view: View, record: Entity) -> Json:
    links = [link_json(view, link) for link in islice(view.links_of(record), LINKS_A_RECORD)]
    return record_json(view, record) | {"links": links}


class Question:
    def __init__(self, calls: Calls, text: str, as_of: str | None, limit: int) -> None:
        self._calls, self._access = calls, calls.access
        self._text, self._as_of, self._limit = text, as_of, limit
        at = now() if as_of is None else parse_time(as_of)
        self._now = time_brief(moment(at, utc_offset(as_of, self._access.zone)))
        self._has_schema = False
        # The records that the query's rows rest on, beyond the evidence that is shown.
        self.record_ids: list[str] = []

    async def answer(self, evidence: list[Json]) -> Json:
        """What to lay over the reply that search alone would give, whose `evidence` this takes."""
        access = self._access
        vocabulary = await access.read(lambda view: self._vocabulary(view, evidence), self._as_of)
        plan, result = QueryPlan(kind="search"), None
        if vocabulary.terms:
            instructions = prompt(__package__, "query", *(["history"] if access.permits("history") else []))
            payload = vocabulary.samples | {"now": self._now, "question": self._text}
            plan, result = await settle(
                self._calls,
                "query",
                instructions,
                payload,
                QueryPlan,
                lambda p: self._run(p, vocabulary),
                lasting=vocabulary.lasting,
            )
        reply: Json = {"sparql": plan.sparql, "outcome": "nothing_stored", "note": _NOTHING}
        if result is not None:
            found = await access.read(lambda view: self._from_rows(view, result), self._as_of)
            if found["answer"] is not None:
                evidence = found["evidence"] or evidence
                return reply | found | _ANSWERED | {"mode": "sparql", "evidence": evidence}
            # With a schema, old text would bring back what a later write has cleared.
            if self._has_schema:
                return reply | {"mode": "sparql"}
        answer = await self.from_text(evidence)
        reply |= {"mode": "text", **answer}
        if plan.kind == "inexpressible" and self._has_schema:
            note = f"the schema cannot express this: {(plan.missing or 'it has no place for it')[:300]}"
            return reply | {"outcome": "not_expressible", "note": note}
        return reply | _ANSWERED if answer else reply

    async def from_evidence(self, evidence: list[Json]) -> Json:
        """Like `answer`, with no query."""
        answer = await self.from_text(evidence)
        return {
            "mode": "text",
            **answer,
            **(_ANSWERED if answer else {"outcome": "nothing_stored", "note": _NOTHING}),
        }

    def _vocabulary(self, view: View, evidence: list[Json]) -> Vocabulary:
        hits = filter(None, (view.get(record["id"]) for record in evidence))
        self._has_schema = bool(view.catalog.schema.objects)
        known = knowledge_of(view, self._text, hits, None)
        return vocabulary_of(view, replace(known, records=dict(islice(known.records.items(), 2 * _PASSAGES))))

    async def _run(self, plan: QueryPlan, vocabulary: Vocabulary) -> tuple[QueryPlan, Solutions | None]:
        if plan.kind != "query":
            return plan.model_copy(update={"sparql": None}), None
        if not (query := plan.sparql):
            raise InvalidInput("the kind 'query' needs a 'sparql'")
        self._calls.steps[-1]["query"] = query
        check_terms(query, vocabulary.terms)
        await self._access.read(lambda view: check_spellings(view, query), self._as_of)
        try:
            result = await self._access.sparql(
                query, self._as_of, seconds=_QUERY_SECONDS, max_bytes=_QUERY_BYTES
            )
        except (LimitExceeded, Denied) as error:
            raise InvalidInput(error.message) from None
        check_columns(query, _columns(result))
        return plan, result

    def _from_rows(self, view: View, result: Solutions) -> Json:
        if "boolean" in result:
            return {
                "answer": "yes" if result["boolean"] else "no",
                "rows": [{"answer": result["boolean"]}],
                "evidence": [],
            }
        bindings = result["results"]["bindings"]
        names = _columns(result)
        ids = dict.fromkeys(
            id_
            for row in bindings
            for cell in row.values()
            for id_ in _RECORD_IRI.findall(str(cell["value"]))
        )
        self.record_ids = list(ids)[:MAX_ROWS]
        records = islice(
            (each for id_ in ids if (each := view.get(id_)) and each.kind == "record"), self._limit
        )
        # Evidence columns repeat a row once for each record behind it.
        if names != result["head"]["vars"]:
            bindings = list({encode([row.get(name) for name in names]): row for row in bindings}.values())
        rows = [
            row
            for each in bindings
            if (row := {name: _value(view, each[name]) for name in names if name in each})
        ]
        if len(names) == 1:
            answer = ", ".join(as_text(row[names[0]]) for row in rows[:MAX_ROWS])
        else:
            answer = "\n".join(
                ", ".join(f"{k}: {as_text(v)}" for k, v in row.items()) for row in rows[:MAX_ROWS]
            )
        if len(rows) > MAX_ROWS:
            answer += f" (the first {MAX_ROWS:,} of {len(rows):,})"
        return {
            "answer": answer or None,
            "rows": rows[:MAX_ROWS],
            "evidence": fill_page(records, lambda record: with_links(view, record), self._limit)[0],
        }

    async def from_text(self, evidence: list[Json]) -> Json:
        terms = list(dict.fromkeys(content_words(self._text)))[:_WORDS_SOUGHT]
        passages = [
            {
                "at": record["at"],
                "type": record["type"],
                "says": abridged(
                    {
                        name: excerpt(as_text(value), terms, _PASSAGE_CHARACTERS - 2)
                        for name, value in record["properties"].items()
                    },
                    _PASSAGE_CHARACTERS,
                ),
            }
            for record in evidence[:_PASSAGES]
        ]
        if not passages:
            return {}
        stored = "\n".join(value for passage in passages for value in passage["says"].values())

        async def check(reply: TextAnswer) -> Json:
            if not reply.answer:
                return {}
            if not reply.quotes:
                raise InvalidInput("an answer needs a quote")
            quotes = [stored[slice(*locate(stored, quote))] for quote in reply.quotes[:_PASSAGES]]
            # The question lends its words to the answer, but no figures.
            asked = re.sub(r"\d", "", f"{self._text} yes no")
            supports = (
                Support(stored, moment(parse_time(passage["at"])).date(), asked) for passage in passages
            )
            if not any(support.paraphrases(" ".join(quotes), reply.answer) for support in supports):
                raise InvalidInput("the passages do not state that; use their words, and compute nothing")
            return {"answer": reply.answer, "quotes": quotes}

        payload = {"now": self._now, "passages": passages, "question": self._text}
        return await settle(self._calls, "answer", prompt(__package__, "answer"), payload, TextAnswer, check)


def _columns(result: Solutions) -> list[str]:
    """Those that hold the answer."""
    names = result["head"].get("vars", [])
    return [name for name in names if not name.startswith("evidence")] or names


def _value(view: View, cell: Term) -> object:
    text = str(cell["value"])
    if cell["type"] == "uri":
        record = view.get(text.removeprefix(IRI_PREFIX))
        return label(view, record) if record and record.kind == "record" else text.rpartition("#")[2]
    datatype = cell.get("datatype", "")
    if datatype.endswith("#boolean"):
        return "yes" if text == "true" else "no"
    if re.fullmatch(r"-?\d{1,30}", text) and datatype.endswith(_NUMBERS):
        return int(text)
    if datatype.endswith(_NUMBERS) and re.fullmatch(r"-?[\d.]{1,60}([eE][+-]?\d{1,2})?", text):
        # Sums of doubles carry noise in their last digits.
        number = round(float(f"{float(text):.14g}"), 9)
        return int(number) if number.is_integer() else number
    return text
