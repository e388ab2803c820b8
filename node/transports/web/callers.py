"""Who is asking over HTTP.

A token proves no node, so its bearer goes by a name that no node can have: `http:` and the capability's id.
Hence a link that is bound to a holder is refused, nothing takes the caller for a local one, and its writes
pass neither for the owner's nor for those of another bearer.
"""

import base64
from functools import lru_cache

from starlette.requests import Request

from xm.errors import Denied, XmError
from xm.node.core import gate
from xm.node.core.audit import Event
from xm.node.core.call import Caller
from xm.node.core.capabilities.links import Link, Token
from xm.node.core.core import Core
from xm.node.transports.web.replies import Refusal

_STRANGER = "http"


def sign_in(request: Request) -> Caller:
    """Every route that is not public starts here, before it reads the body."""
    core: Core = request.app.state.core
    try:
        capability, name = gate.bearer(core, lambda: _token(_credential(request)), _STRANGER)
    except XmError as error:
        # No challenge for Basic: a browser would keep the token and send it for any page that asks.
        raise Refusal(401, Denied(error.message), {"WWW-Authenticate": 'Bearer realm="xm"'}) from None
    request.state.connection.branch = capability.branch
    core.shares.of(capability.branch).pay_for_this_task()
    space = request.path_params.get("space", request.query_params.get("space"))
    session, timezone = map(request.query_params.get, ("session", "timezone"))
    missing_ok = request.query_params.get("missing_ok", "").lower() in ("true", "1")
    return Caller(capability, name, False, space, session, timezone=timezone, missing_ok=missing_ok)


def admit(core: Core, caller: Caller, route: str) -> None:
    """Count a request that is no operation against the rate. A refusal goes into the audit log."""
    try:
        gate.admit(core, caller)
    except XmError as error:
        who = caller.capability
        core.audit.add(
            Event("refused", caller.node, who.id, route, None, error.code, error.message, who.branch)
        )
        raise


def audit_stranger(core: Core, reason: str) -> None:
    core.audit.add(Event("stranger", _STRANGER, None, _STRANGER, None, Denied.code, reason))


def _credential(request: Request) -> str:
    scheme, _, text = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return text.strip()
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(text).decode().partition(":")[2].strip()
        except ValueError:
            raise Denied("the Basic credentials are not base64 of USER:TOKEN") from None
    raise Denied("send 'Authorization: Bearer TOKEN'; 'xm cap export NAME --format token' prints one")


# Checking a signature costs more than a read.
@lru_cache(maxsize=1024)
def _token(credential: str) -> Token:
    return Link.parse(credential).token if "://" in credential else Token.parse(credential)
