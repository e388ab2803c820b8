"""Choosing a media type by the Accept header (RFC 9110, section 12.5.1)."""

from collections.abc import Iterable
from contextlib import suppress

import mimeparse

from xm.errors import LimitExceeded

# mimeparse takes quadratic time over quoted parameters.
MAX_ACCEPT_CHARACTERS = 4096


def choose(accept: str, offered: Iterable[str]) -> str | None:
    """The first offered type of the highest quality. Malformed ranges are ignored."""
    if len(accept) > MAX_ACCEPT_CHARACTERS:
        raise LimitExceeded(f"an Accept header holds at most {MAX_ACCEPT_CHARACTERS:,} characters")
    ranges = []
    for each in (accept.lower().strip() or "*/*").split(","):
        with suppress(mimeparse.MimeTypeParseException):
            ranges.append(mimeparse.parse_media_range(each))
    best = max(offered, key=lambda media_type: mimeparse.quality_parsed(media_type, ranges))
    return best if mimeparse.quality_parsed(best, ranges) else None
