"""The trace that ended capabilities leave when the node forgets them, so that no restore revives one.

A list of their ids would grow for as long as a holder makes children. Instead, each link that the owner made
has two marks: when the youngest descendant that was forgotten as revoked was made, and the same for expired.
A descendant that is no younger than a mark, and that the node does not have, has ended.
"""

SETTING = "forgotten"

# Where both marks apply, the first wins.
_ENDS = ("revoked", "expired")


class Forgotten:
    def __init__(self, *stored: dict[str, dict[str, int]] | None) -> None:
        """Takes the `marks` of any number of homes."""
        self.marks: dict[str, dict[str, int]] = {}
        for marks in stored:
            for link, ends in (marks or {}).items():
                for how, created_at in ends.items():
                    self.add(link, created_at, how)

    def add(self, link: str, created_at: int, how: str) -> None:
        ends = self.marks.setdefault(link, {})
        ends[how] = max(ends.get(how, 0), created_at)

    def end_of(self, link: str, created_at: int) -> str | None:
        """How a missing descendant of `link` ended. None if it cannot be a forgotten one."""
        ends = self.marks.get(link, {})
        return next((how for how in _ENDS if created_at <= ends.get(how, -1)), None)
