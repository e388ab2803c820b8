"""Errors as HTTP responses."""

import math
from collections.abc import Mapping

from starlette.responses import Response

from xm import wire
from xm.errors import XmError
from xm.store.read.serialize import Json

STATUSES = {
    "invalid": 400,
    "denied": 403,
    "not_found": 404,
    "conflict": 409,
    "limit": 422,
    "unreachable": 503,
}


class Refusal(XmError):
    """An error for which HTTP has a more exact status than that of its code."""

    def __init__(self, status: int, error: XmError, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(error.message, **error.details)
        self.code = error.code
        self.response = json_response({"error": error.to_json()}, status, headers)


def json_response(data: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(wire.to_line(data), status, headers, "application/json")


def error_response(error: XmError) -> Response:
    if isinstance(error, Refusal):
        return error.response
    if wait := error.details.get("retry_after"):
        return Refusal(429, error, {"Retry-After": str(math.ceil(wait))}).response
    return Refusal(STATUSES.get(error.code, 500), error).response
