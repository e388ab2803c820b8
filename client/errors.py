"""The errors of xm. Each class has a stable `code` for programs and an `exit_code` for shells."""

from typing import Any


class XmError(Exception):
    """An operation failed. `details` holds facts for programs, such as an ambiguous name's candidates."""

    code = "failed"
    exit_code = 1

    def __init__(self, message: str, /, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def to_json(self) -> dict[str, Any]:
        return {**self.details, "code": self.code, "message": self.message}

    def within(self, place: str) -> "XmError":
        """The same error, prefixed with where in the input it arose."""
        return type(self)(f"{place}: {self.message}", **self.details)


class InvalidInput(XmError):
    """The request, or a file that it names, is malformed or breaks the schema."""

    code = "invalid"
    exit_code = 2


class Denied(XmError):
    """The capability does not allow this, or is expired, revoked or forged."""

    code = "denied"
    exit_code = 3


class NotFound(XmError):
    """Nothing that the caller may see has that name."""

    code = "not_found"
    exit_code = 4


class Conflict(XmError):
    """The request clashes with what is stored, or a name fits several things."""

    code = "conflict"
    exit_code = 5


class Unreachable(XmError):
    """A peer did not answer."""

    code = "unreachable"
    exit_code = 6


class LimitExceeded(XmError):
    """The request is past a limit of size, time or rate."""

    code = "limit"
    exit_code = 7

    @property
    def retry_after(self) -> float | None:
        """The seconds after which the same request may pass, if the limit is a rate."""
        seconds = self.details.get("retry_after")
        return seconds if isinstance(seconds, int | float) and 0 <= seconds < 2**32 else None


_BY_CODE = {kind.code: kind for kind in XmError.__subclasses__()}


def from_json(error: dict[str, Any]) -> XmError:
    details = {key: value for key, value in error.items() if key not in ("code", "message")}
    return _BY_CODE.get(str(error.get("code")), XmError)(str(error.get("message")), **details)


def refusal(permission: str) -> Denied:
    return Denied(f"capability does not permit '{permission}' operation")
