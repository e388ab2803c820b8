"""What English grammar says of a question or a statement. Cues move a memory up; none hides one."""

import re
from dataclasses import dataclass

_PAST = r"(?:[a-z]{2,}(?<!e)ed|said|told|gave|wrote|made|took|brought|sent|found|put|chose|got|had|did"
_PAST += r"|built|came|drew|ran|kept|meant|taught|spoke|thought)"
_OF_THE_PAST = re.compile(
    rf"\b(?:did|had|have|was|were)(?:n't)? (?:i|we|you)\b|\b(?:i|we|you)(?:'ve| have| had)? {_PAST}\b"
)
_ASSISTANT = "(?:the (?:assistant|agent|ai|bot|model)|chatgpt|claude|codex|gemini)"
_OF_THE_ASSISTANT = re.compile(
    rf"\b(?:did|had|have)(?:n't)? you\b|\byou(?:'ve| have| had)? (?:[a-z]+ly )?{_PAST}\b"
    r"|\byour (?:[a-z]+ )?"
    r"(?:advice|answer|explanation|idea|plan|recommendation|reply|response|suggestion)s?\b"
    rf"|\b{_ASSISTANT}(?:'s| {_PAST}\b)|\b(?:did|has|had) {_ASSISTANT}\b"
    r"|\b(?:was|were|been) (?:i |we )?(?:advised|proposed|recommended|suggested|told)\b"
)
_SUMMARY = re.compile(r"\b(?:summar(?:y|i[sz]e)|sum up|recap|overview)\b")

_ADVERB = r"(?:(?:[a-z]+ly|much|also|just|still|do|now) )?"
# "I don't know" and "I can't find it" tell of the moment.
_NO_THOUGHT = r"(?!know|think|understand|see|remember|recall|get|mind|worry|care|believe|really|quite)"
# Every stored passage is searched for these. Each pattern begins with a set of characters, since one that
# begins with `\b` or a choice is tried at every position, which is ten times slower.
_RULE = re.compile(
    r"[.!?:;,\n](?:(?<=\n)|(?<!\n) )[-* ]{0,4}(?:(?:please|and|but|also|just),? )?"
    r"(?:(?:always|never|avoid|use|keep|stick to)\b(?! mind| in mind)|(?:answer|reply|respond) (?:in|with)\b"
    rf"|(?:don't|do not) {_NO_THOUGHT}|no [a-z -]{{3,30}} (?:for me|please|ever)\b"
    r"|(?:prefer|likes|loves|dislikes|hates)\b)"
)
_STANDING = re.compile(
    r"\W(?:(?:prefers|from now on|going forward|as a rule|whenever i|every time i)\b"
    # A taste or a habit.
    rf"|(?:i|we|user)(?:'d| would)? {_ADVERB}"
    r"(?:prefer|rather|hate|dislike|avoid|always|usually|refuse|only (?:use|eat|drink|buy|fly))s?\b"
    rf"|(?:i|user) {_ADVERB}(?:like|love|enjoy)s? (?!th[aei]|it\b|your?\b|how\b)"
    rf"|(?:i|user) {_ADVERB}never (?!{_PAST}\b|thought)"
    r"|(?:my|user's) (?:preference|favou?rite|budget is)|(?:not a fan of|big fan of|can't stand)\b"
    # A limit.
    r"|(?:don't|do not|doesn't|does not|can't|cannot|won't|no longer|mustn't|must not)"
    r" (?:eat|drink|like|drive|fly|smoke|tolerate|afford|walk|climb|swim|use|own)\b"
    r"|i (?:can't have|cannot have|(?:don't|do not) want(?! to\b))"
    r"|(?:allerg|intoleran|vegetarian|vegan|pescatarian|kosher|halal|co?eliac|diabet|asthma|pregnant"
    r"|wheelchair|colou?r.?blind|teetotal|afraid of|phobia"
    r"|(?:gluten|dairy|sugar|nut)-free|on a [a-z -]{0,20}diet))"
)
_CHANGE = re.compile(
    r"\W(?:now|nowadays|these days|no longer|any ?more|instead|new|moved|moving|relocated|switched|changed"
    r"|migrated|replaced|renamed|upgraded|stopped|quit|left|gave up|dropped|cancell?ed|sold|bought|started"
    r"|joined|became|took over|promoted|postponed|rescheduled|raised|lowered|broke up|married|divorced"
    r"|retired|resigned|signed|accepted|hired|graduated)\b"
)


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


@dataclass(frozen=True)
class Intent:
    # What happened or was said, as against a request for something new.
    past: bool
    # What the assistant said counts as much as what the user did.
    both_sides: bool


def intent_of(question: str) -> Intent:
    text = _plain(question)
    is_summary, is_past = _SUMMARY.search(text) is not None, _OF_THE_PAST.search(text) is not None
    return Intent(
        past=is_past or is_summary,
        both_sides=is_summary or _OF_THE_ASSISTANT.search(text) is not None,
    )


def is_standing(statement: str) -> bool:
    """Whether it sounds like a lasting rule, preference or constraint."""
    text = f"\n{_plain(statement)}"
    return bool(_RULE.search(text) or _STANDING.search(text))


def tells_of_change(statement: str) -> bool:
    return _CHANGE.search(f"\n{_plain(statement)}") is not None
