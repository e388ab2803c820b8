"""The object that a link fetches. Its methods are the operations, each checked afresh by the gate."""

from typing import Any

from xm import captp
from xm.errors import InvalidInput, XmError
from xm.node.core import gate
from xm.node.core.call import Caller
from xm.node.core.capabilities.links import Token
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core


class Facet(captp.Target):
    def __init__(self, core: Core, capability: Capability, bearer: str | None = None) -> None:
        """A `bearer` is the name of a caller whose session proves no node."""
        self._bearer = bearer
        self._core = core
        self._capability = capability
        self.share = capability.branch

    async def deliver(self, args: list[Any], peer: str) -> Any:
        try:
            padded: list[Any] = [*args, {}, {}, {}]
            method, arguments, context = padded[:3]
            if not (isinstance(method, captp.Symbol) and isinstance(context, dict) and len(args) <= 3):
                raise InvalidInput("a call is a method symbol, a struct of arguments and a struct of context")
            space, session, timezone = map(context.get, ("space", "session", "timezone"))
            missing_ok = context.get("missing_ok") is True
            caller = Caller(
                self._capability,
                self._bearer or peer,
                False,
                space,
                session,
                timezone=timezone,
                missing_ok=missing_ok,
            )
            if not self._bearer and method.name != "cap.inspect":  # looking at a link does not use it up
                gate.claim(self._core, self._capability, peer)
            return await gate.call(self._core, caller, method.name, arguments)
        except XmError as error:
            raise captp.Broken(error.to_json()) from None


async def pace(core: Core, session: captp.Session) -> None:
    """Reading a peer's messages takes the time of the link that it fetched last, or that of the strangers."""
    if session.share or session.is_stranger:
        await core.shares.of(session.share).rest_from_reading()


def fetch(core: Core, swiss: bytes, peer: str) -> Facet:
    """A link that no longer works fetches nothing, so it cannot hold on to a connection either."""
    try:
        return Facet(core, gate.signed_in(core, swiss.decode("latin-1"), peer, "fetch"))
    except XmError as error:
        raise captp.Broken(error.to_json()) from None


def fetch_as_bearer(core: Core, swiss: bytes, claimed_name: str) -> Facet:
    try:
        return Facet(core, *gate.bearer(core, lambda: Token.parse(swiss.decode("latin-1")), "websocket"))
    except XmError as error:
        raise captp.Broken(error.to_json()) from None
