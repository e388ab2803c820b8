"""Second opinions: on each value if a judge is set, and on every removal and doubtful value."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from xm.errors import InvalidInput
from xm.node.features.language.draft import Draft
from xm.node.features.language.findings import Verdict
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Parts, Unusable, gather, prompt
from xm.store.read.serialize import Json, quoted

_NOT_ENDED = "the text does not say that it has ended"

# What is claimed, its name for the user, why it may be dropped, and how to take it out of the draft.
_Claim = tuple[Json, str, str, Callable[[], object]]


async def judge_values(calls: Calls, draft: Draft, lasting: Json, context: Json) -> None:
    """Keep only the values that the judge model confirms."""
    claims = [
        _field_claim(draft, id_, name, "the judge did not confirm it")
        for id_, record in draft.records.items()
        for name, span in record.spans.items()
        if draft.is_in_piece(span) and record.values[name] is not None and name not in record.doubted
    ]
    await _keep_confirmed(calls, draft, "judge", lasting, context, claims)


async def confirm(calls: Calls, draft: Draft, lasting: Json, context: Json) -> None:
    """Ask the model to confirm every removal and every doubtful value.

    Matching words cannot prove a removal: "Don't forget Olaf" has all the words of "Forget Olaf".
    """
    await _keep_confirmed(calls, draft, "confirm", lasting, context, list(_unchecked(draft)))


def _unchecked(draft: Draft) -> Iterator[_Claim]:
    for id_, record in draft.records.items():
        if record.action == "delete" and record.span and draft.is_in_piece(record.span):
            claim = {"deleted": draft.brief(id_), "quote": draft.text[slice(*record.span)]}
            what = f"the deletion of a {record.kind.name}"
            yield claim, what, _NOT_ENDED, partial(setattr, record, "action", "keep")
        for name in (name for name, span in record.spans.items() if draft.is_in_piece(span)):
            if record.values[name] is None:
                yield _field_claim(draft, id_, name, _NOT_ENDED)
            elif name in record.doubted:
                yield _field_claim(draft, id_, name, "a second reading did not confirm it")
    for link in draft.links:
        if link.action == "unlink" and draft.is_in_piece(link.span):
            roles = {role: draft.brief(id_) for role, id_ in link.roles.items()}
            claim = {"ended": link.type, "between": roles, "quote": draft.text[slice(*link.span)]}
            yield claim, f"the end of a {link.type}", _NOT_ENDED, partial(draft.links.remove, link)


def _field_claim(draft: Draft, id_: str, name: str, reason: str) -> _Claim:
    record = draft.records[id_]
    value, quote = record.values[name], draft.text[slice(*record.spans[name])]
    claim = {"record": draft.brief(id_), "field": name, "value": value, "quote": quote}
    return (
        claim,
        f"{record.kind.name}.{name} = {quoted(value)}",
        reason,
        lambda: (record.values.pop(name), record.spans.pop(name)),
    )


async def _keep_confirmed(
    calls: Calls, draft: Draft, stage: str, lasting: Json, context: Json, claims: list[_Claim]
) -> None:
    if not claims:
        return
    verdicts: dict[int, bool] = {}

    def add_verdict(item: Verdict) -> None:
        if not 0 <= item.number < len(claims):
            raise InvalidInput(f"no claim has the number {item.number}")
        verdicts[item.number] = item.supported

    def lacking() -> list[str]:
        return [f"claim {number} has no verdict" for number in range(len(claims)) if number not in verdicts]

    parts: Parts = {"verdicts": (Verdict, add_verdict)}
    payload = context | {"claims": [{"number": n, **claim} for n, (claim, *_) in enumerate(claims)]}
    with suppress(Unusable):  # a claim without a verdict is dropped
        await gather(
            calls,
            stage,
            prompt(__package__, "judge"),
            payload,
            parts,
            lasting=lasting,
            lacking=lacking,
            judge=calls.has_judge,
        )
    for number, (_, what, reason, withdraw) in enumerate(claims):
        if not verdicts.get(number):
            withdraw()
            draft.drop(what, reason)
