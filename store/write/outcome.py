"""A digest of what a write does. Whoever was shown a trial of it gets that outcome, or a refusal."""

import json
from hashlib import sha256

from xm.errors import Conflict


class Outcome:
    """Add only what the caller may see, or the token would confirm a guess about the rest."""

    def __init__(self) -> None:
        self._digest = sha256()

    def add(self, *facts: object) -> None:
        self._digest.update(json.dumps(facts, sort_keys=True).encode())

    @property
    def token(self) -> str:
        return self._digest.hexdigest()[:20]

    def require(self, shown: str | None, advice: str) -> None:
        if shown is not None and shown.strip() != self.token:
            raise Conflict(f"nothing was changed: the outcome would now differ from what was shown; {advice}")
