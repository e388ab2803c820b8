"""The object that a link fetches. Its methods are the operations, each checked afresh by the gate."""

from typing import Any

from xm import captp
from xm.errors import InvalidInput, XmError
from xm.node.core import gate
from xm.node.core.audit import Event
from xm.node.core.call import Caller
from xm.node.core.capabilities.links import Token
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core


class Facet(captp.Target):
    def __init__(self, core: Core, capability: Capability) -> None:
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
                self._capability, peer, False, space, session, timezone=timezone, missing_ok=missing_ok
            )
            return await gate.call(self._core, caller, method.name, arguments)
        except XmError as error:
            raise captp.Broken(error.to_json()) from None


async def pace(core: Core, session: captp.Session) -> None:
    """Reading a peer's messages takes the time of the link that it fetched last, or that of the strangers."""
    if session.share or session.is_stranger:
        await core.shares.of(session.share).rest_from_reading()


def fetch(core: Core, swiss: bytes, peer: str) -> Facet:
    """A link that no longer works fetches nothing, so it cannot hold on to a connection either."""
    capability = None
    try:
        capability = core.capabilities.redeem(Token.parse(swiss.decode("latin-1")), core.id)
        core.capabilities.check(capability, peer)
    except XmError as error:
        id_, branch = (capability.id, capability.branch) if capability else (None, "")
        core.audit.add(Event("stranger", peer, id_, "fetch", None, error.code, error.message, branch))
        raise captp.Broken(error.to_json()) from None
    return Facet(core, capability)
