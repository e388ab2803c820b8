"""Repeats of notes, and near misses that are no repeats, for the benchmark of consolidation.

The edits are mechanical. The lead-ins and the preferences are model-written, so the figures show which
kinds of repeat are found, and not how common each kind is.
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

EACH_KIND = 20

LEAD_INS = (
    *("Note that ", "Remember: ", "As mentioned earlier, ", "FYI, ", "Keep in mind that "),
    *("Learned today: ", "It turns out that ", "For context, ", "Worth remembering: ", "Confirmed again: "),
)

# Four wordings of one preference, then another preference in much the same words.
PREFERENCES = """
The user prefers tabs over spaces | User likes tabs rather than spaces for indentation
| Tabs are preferred to spaces | Prefers tabs over spaces. | The user prefers spaces over tabs in YAML

Keep answers short | The user wants short answers | Answers should be brief and to the point
| Please keep the answers short. | Keep commit messages short

Run the tests before every commit | Before every commit, run the tests | Always run the test suite before
committing | Tests must be run prior to each commit | Run the tests after every merge

Use pnpm to install packages | Packages are installed with pnpm | The package manager is pnpm
| Remember to use pnpm to install packages | Use pip to install packages

The user likes dark themes | Prefers a dark theme in the editor | Dark mode is the user's preference
| User likes dark themes | The user dislikes dark themes

Maria reviews all database migrations | All database migrations are reviewed by Maria | Database migrations
need a review from Maria | Note: Maria reviews all database migrations | Pedro reviews all database migrations

Deploys happen on Tuesdays | We deploy every Tuesday | On Tuesdays, deploys happen
| The deploy day is Tuesday | Deploys happen on Thursdays

Wrap lines at 110 columns | Lines are at most 110 columns long | The line length limit is 110
| Make sure to wrap lines at 110 columns | Wrap lines at 80 columns

The user is vegetarian | User follows a vegetarian diet | The user eats vegetarian food
| FYI, the user is vegetarian | The user's partner is vegetarian

Never force-push to shared branches | Do not force-push to a shared branch | Force-pushing to shared branches
is not allowed | Avoid force pushes on shared branches | Never force-push to personal branches
"""


@dataclass(frozen=True)
class Note:
    text: str
    kind: str
    # The number of its original.
    fact: int


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) +", text)


def _fronted(text: str) -> str:
    pattern = r"([^,]+) ((?:in|on|at|for|with|after|when|if) [^,]+)[.!]"
    found = re.fullmatch(pattern, text)
    return f"{found[2][0].upper()}{found[2][1:]}, {found[1]}." if found else text


def _edits(rng: random.Random) -> dict[str, Callable[[str], str]]:
    """Each gives the text back as it is where it does not apply."""
    return {
        "Another number (must stay)": lambda text: re.sub(r"\b(a|one|two|\d+) ", "7 ", text, count=1),
        "Another name (must stay)": lambda text: re.sub(r"(?<=[a-z,] )[A-Z][a-z]+", "Quinn", text, count=1),
        "Negated (must stay)": lambda text: re.sub(r"\b(is|was|can) ", r"\1 not ", text, count=1),
        "Contractions spelled out": lambda text: re.sub(r"\b(do|did|is|was|have)n't", r"\1 not", text),
        "Sentences in reverse order": lambda text: " ".join(reversed(_sentences(text))),
        "A filler word": lambda text: re.sub(r"\b(is|was|I) ", r"\1 really ", text, count=1),
        "A lead-in": lambda text: rng.choice(LEAD_INS) + text,
        "In lower case": lambda text: text.lower().rstrip(".!"),
    }


def salted(turns: list[str]) -> list[Note]:
    """Each turn as a note. Up to `EACH_KIND` are followed by an edited copy, for each kind of edit."""
    rng, copies = random.Random(1), {}
    texts = list(turns)
    for kind, edit in {"A phrase moved to the front": _fronted, **_edits(rng)}.items():
        # A phrase is moved within one sentence, which then stands for its turn.
        sources = {n: _sentences(text)[-1] if edit is _fronted else text for n, text in enumerate(turns)}
        edited = [(n, text, edit(text)) for n, text in sources.items() if n not in copies]
        fitting = [each for each in edited if each[1] != each[2]]
        for n, text, copy in rng.sample(fitting, min(EACH_KIND, len(fitting))):
            texts[n], copies[n] = text, (kind, copy)
    notes = []
    for n, text in enumerate(texts):
        kind, *copy = copies.get(n, ("Not repeated",))
        notes += [Note(each, kind, n) for each in (text, *copy)]
    return notes


def reworded() -> list[Note]:
    groups = ([" ".join(text.split()) for text in group.split("|")] for group in PREFERENCES.split("\n\n"))
    return [
        Note(text, "Another preference (must stay)" if place == 4 else "Four wordings", n)
        for n, texts in enumerate(groups)
        for place, text in random.Random(n).sample(list(enumerate(texts)), len(texts))
    ]
