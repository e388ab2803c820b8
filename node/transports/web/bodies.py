"""What a request sends, as text or as JSON."""

from functools import partial
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect, Request

from xm import wire
from xm.captp import VALUE_WEIGHT, Limits
from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.gate import Unread
from xm.node.core.shares import Share

# As in a message between nodes.
MAX_VALUES = Limits().message_values
# A body of this size costs little, whatever it holds.
SMALL_BYTES = 2**16
_MAX_PARAMETERS = 100


async def body_of(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:
        raise InvalidInput("the request ended before its body") from None


async def json_body(request: Request, share: Share) -> bytes:
    """A body that the link has room to parse. Parsed, a few bytes of JSON can take twenty times as many."""
    body = await body_of(request)
    if len(body) > SMALL_BYTES:
        if (values := await share.in_thread(partial(count_values, body))) > MAX_VALUES:
            raise LimitExceeded(f"a request holds at most {MAX_VALUES:,} JSON values; use 'import' for more")
        request.scope["exchange"].hold(VALUE_WEIGHT * values)
    return body


def arguments_of(request: Request, share: Share) -> Unread:
    async def read() -> object:
        body = await json_body(request, share)
        return _parsed(body) if len(body) <= SMALL_BYTES else await share.in_thread(partial(_parsed, body))

    return Unread(read)


def count_values(json: bytes) -> int:
    """The values and keys, without making any. An empty list or object counts twice."""
    json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    values, in_string = 1, 0
    for start in range(0, len(json), SMALL_BYTES):
        parts = json[start : start + SMALL_BYTES].split(b'"')
        values += sum(map(b"".join(parts[in_string::2]).count, b",:[{"))
        in_string = (in_string + len(parts) - 1) % 2
    return values


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("the request is not UTF-8 text") from None


def _parsed(data: bytes) -> object:
    return wire.parse_json(text_of(data) or "{}")


def parameters_of(data: bytes) -> dict[str, list[str]]:
    """Of a form or a query string. Starlette's parser would replace bad bytes without a word."""
    try:
        return parse_qs(text_of(data), errors="strict", max_num_fields=_MAX_PARAMETERS)
    except ValueError:
        raise InvalidInput(f"the parameters are not UTF-8 text, or more than {_MAX_PARAMETERS}") from None
