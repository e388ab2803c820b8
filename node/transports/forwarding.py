"""Requests that a local client makes of another node, through this node's key and connections."""

import trio

from xm.errors import Denied, NotFound, Unreachable, XmError, refusal
from xm.node.core import gate
from xm.node.core.audit import Event
from xm.node.core.call import Caller
from xm.node.core.capabilities.links import Link
from xm.node.core.table import OPERATIONS
from xm.node.features.peers.network import Network, ReplyLost, parse_link
from xm.node.features.peers.peering import Peering
from xm.store.read.serialize import Json
from xm.store.write import receipts

_SECONDS = 90
_SECONDS_FOR_BULK = 1800
_BULK = (
    *("import", "export", "undo", "node.purge", "write", "ask", "job.status", "job.retry"),
    *("consolidate", "doctor", "schema.apply", "schema.rollback", "schema.generate", "schema.test"),
    *("schema.suggest", "schema.accept"),
)
# Only these read dates from plain language, so only they tell the peer in which time zone the user is.
_IN_WORDS = ("search", "context", "ask", "recall", "recall.prompt", "write")
# Long enough for a peer to restart.
_PAUSES_BEFORE_RESENDING = (0, 0.1, 0.4, 1, 1.5, 3)


async def forward(peering: Peering, caller: Caller, remote: str, operation: str, arguments: object) -> Json:
    """Dialling borrows the node's key, and perhaps a link from its keyring."""
    core, me = peering.core, caller.capability
    try:
        gate.admit(core, caller)
        if "peers" not in me.grant.permissions:
            raise refusal("peers")
    except XmError as error:
        core.audit.add(Event("refused", core.id, me.id, "remote", None, error.code, error.message, me.branch))
        raise
    link = link_named(peering, remote)
    if not me.is_root:
        core.audit.add(
            Event("read", core.id, me.id, "remote", None, "ok", f"to {link.token.issuer}", me.branch)
        )
    context = {"space": caller.space, "session": caller.session, "missing_ok": caller.missing_ok or None}
    context["timezone"] = caller.timezone if operation in _IN_WORDS else None
    with core.running.under(me):
        if operation == "feed":
            core.running.mark_passive()
        return await _send(
            peering.network, link, operation, arguments, {k: v for k, v in context.items() if v is not None}
        )
    raise Denied("capability was revoked or has expired")


def link_named(peering: Peering, remote: str) -> Link:
    """`remote` is a link, a locator in the keyring, or the name of a peer."""
    if not any(mark in remote for mark in (":", "/", "xm1_")):
        return peering.directory.peer(remote).link
    if "/s/" not in remote and "ref=" in remote:
        remote = peering.core.keyring.link_at(remote) or ""
        if not remote:
            raise NotFound("that is a locator, not a share link, and this node's keyring has none for it")
    return parse_link(remote)


async def _send(network: Network, link: Link, name: str, arguments: object, context: Json) -> Json:
    """When the reply is lost, send the request again if that cannot make it count twice."""
    operation, key = OPERATIONS.get(name), None
    seconds = _SECONDS_FOR_BULK if name in _BULK else _SECONDS
    is_repeatable = False
    if operation and isinstance(arguments, dict):
        if "idempotency_key" in operation.argument_names:
            key = arguments.get("idempotency_key") or receipts.passing_key()
            arguments = arguments | {"idempotency_key": key}
        # The pieces of an upload or download are used up by the request that names them.
        is_repeatable = bool(key or not operation.changes) and not {"upload", "download"} & arguments.keys()
    try:
        return await network.call(link, name, arguments, context, seconds)
    except ReplyLost as error:
        lost = error
    for pause in _PAUSES_BEFORE_RESENDING if is_repeatable and not lost.timed_out else ():
        await trio.sleep(pause)
        try:
            reply = await network.call(link, name, arguments, context, seconds)
        except Unreachable as error:
            if isinstance(error, ReplyLost) and error.timed_out:
                break
        else:
            return reply | {"notices": [each for each in reply["notices"] if each != receipts.REPEATED]}
    message = f"{lost.message}; a write was applied whole or not at all"
    if key is None:
        raise Unreachable(message)
    raise Unreachable(
        f"{message}, and counts once if sent again with --idempotency-key {key}", idempotency_key=key
    )
