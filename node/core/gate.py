"""The one way in: check the capability, take secrets out of the input, run the operation, log it.

The cheap checks come first: the chain, the rate and the permission, and then the size of the arguments.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from xm.errors import Denied, InvalidInput, XmError, refusal
from xm.node.core.arguments import is_small, parsed
from xm.node.core.audit import Event
from xm.node.core.call import Call, Caller
from xm.node.core.capabilities.links import Token
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core
from xm.node.core.failures import unexpected
from xm.node.core.interfaces import Peers
from xm.node.core.table import OPERATIONS, Operation
from xm.store.journal.tentative import NeedsHome
from xm.store.read.serialize import Json, quoted


@dataclass(frozen=True)
class Unread:
    """Arguments that are read only once the request is admitted."""

    read: Callable[[], Awaitable[object]]


async def call(core: Core, caller: Caller, name: str, arguments: object, *, admitted: bool = False) -> Json:
    """The reply, `{"result", "notices"}`. Every failure is an XmError.

    A request that was `admitted` already is not counted against the rate again.
    """
    operation = OPERATIONS.get(name)
    request = Call(core, caller, name, rests=True, only_reads=operation is not None and not operation.changes)
    request.share.pay_for_this_task()
    outcome, detail = "cancelled", None
    try:
        if admitted:
            core.capabilities.check(caller.capability, caller.node)
        else:
            admit(core, caller)
        if operation is None:
            raise InvalidInput(
                f"this node has no operation {quoted(request.scrub(name))}; "
                "after an upgrade, run 'xm daemon restart'"
            )
        _authorise(request, operation)
        result = await _run(request, operation, arguments)
        outcome, detail = "ok", request.logged.detail
        return {"result": result, "notices": request.notices}
    except Exception as cause:
        error = cause if isinstance(cause, XmError) else unexpected(cause, local=caller.local)
        # Other messages may quote stored values.
        outcome, detail = error.code, error.message if isinstance(error, Denied) else None
        raise error from None
    finally:
        # An error and this frame would keep each other, and so the arguments, until the next collection.
        arguments = error = None  # type: ignore[assignment]
        changes = operation is not None and operation.changes
        if not caller.preview and (changes or not caller.capability.is_root or outcome == Denied.code):
            kind = "refused" if outcome != "ok" else "changed" if changes else "read"
            known = name if operation else "unknown"
            who = caller.capability
            core.audit.add(
                Event(kind, caller.node, who.id, known, request.logged.space, outcome, detail, who.branch)
            )


def admit(core: Core, caller: Caller) -> None:
    core.capabilities.check(caller.capability, caller.node)
    if not caller.preview:
        core.capabilities.charge(caller.capability)
        core.capabilities.note_use(caller.capability)


def _authorise(request: Call, operation: Operation) -> None:
    if operation.reach == "owner" and not request.capability.is_root:
        raise Denied(
            f"capability does not permit '{operation.name}' operation: only the local owner may do that"
        )
    if operation.needs and request.grant.permissions.isdisjoint(operation.needs):
        raise refusal(operation.needs[0])
    if operation.reach == "whole":
        request.require_whole()


async def _run(request: Call, operation: Operation, arguments: object) -> Any:
    with request.share.request(), request.core.running.under(request.capability):
        await request.share.rest()
        if isinstance(arguments, Unread):
            arguments = await arguments.read()
        parse = partial(parsed, request, operation, arguments)
        checked = parse() if is_small(arguments) else await request.in_thread(parse)
        try:
            return await operation.handler(*operation.given_to_handler(request, checked))
        except NeedsHome as refused:
            assert isinstance(arguments, dict)
            return await request.service(Peers).pass_home(refused, operation.name, arguments)
    request.core.capabilities.check(request.capability, request.caller.node)
    raise Denied("capability has expired")


def signed_in(core: Core, token: str, node: str, way: str, *, needs: str | None = None) -> Capability:
    """For a node that has proved its key. A refusal goes into the audit log."""
    tree, capability = core.capabilities, None
    try:
        capability = tree.redeem(Token.parse(token), core.id)
        if needs and needs not in capability.grant.permissions:
            raise refusal(needs)
        tree.check(capability, node)
    except XmError as error:
        id_, branch = (capability.id, capability.branch) if capability else (None, "")
        core.audit.add(Event("stranger", node, id_, way, None, error.code, error.message, branch))
        raise
    return capability


def claim(core: Core, capability: Capability, node: str) -> None:
    """Bind a link that waits for that to a node that has proved its key. Its issuer's trials do not count."""
    if node != core.id and core.capabilities.claim(capability, node):
        core.audit.add(Event("changed", node, capability.id, "claim", None, "ok", None, capability.branch))


def bearer(core: Core, token: Callable[[], Token], way: str) -> tuple[Capability, str]:
    """For a caller that proves no node. It goes by a name that no node can have, which this returns too."""
    capability = None
    try:
        capability = core.capabilities.redeem(token(), core.id)
        if capability.awaits_claim:
            raise Denied("capability is for the first node that claims it, and a token proves no node")
        core.capabilities.check(capability, name := f"{way}:{capability.id}")
    except XmError as error:
        id_, branch = (capability.id, capability.branch) if capability else (None, "")
        core.audit.add(Event("stranger", way, id_, way, None, Denied.code, error.message, branch))
        raise
    return capability, name
