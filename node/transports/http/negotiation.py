"""Choosing a media type by the Accept header (RFC 9110, section 12.5.1)."""

import re
from collections.abc import Iterable

_QUALITY = re.compile(r";\s*q=([01]?\.\d+|[01])")


def choose(accept: str, offered: Iterable[str]) -> str | None:
    """Of equally welcome types, the first offered."""
    qualities = {
        each.partition(";")[0].strip(): float(found[1]) if (found := _QUALITY.search(each)) else 1
        for each in (accept.lower().strip() or "*/*").split(",")
    }

    def quality(media_type: str) -> float:
        ranges = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((qualities[each] for each in ranges if each in qualities), 0)

    best = max(offered, key=quality)
    return best if quality(best) else None
