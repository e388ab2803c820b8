"""From a list of changes to a batch or, if the caller may only propose them, to a proposal."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from xm.errors import Denied
from xm.node.core.access import Access
from xm.node.core.common import write
from xm.node.core.interfaces import Peers
from xm.store.write.apply import apply
from xm.store.write.editor import Editor
from xm.store.write.proposals import propose
from xm.store.write.references import Remote, refer_to
from xm.types.changes import Change, Delete, Link, Put, Unlink
from xm.types.common import Write, Written

R = TypeVar("R", bound=Mapping[str, object])


async def submit(
    access: Access,
    peers: Peers,
    args: Write,
    changes: list[Change],
    reply: Callable[[Editor, list[str]], R],
) -> R | Written:
    """`reply` gets the id of what each change was about."""
    if any(isinstance(change, Put | Delete) and change.expected_version for change in changes):
        # A value that is merely restated makes no version, so a version would confirm a guess.
        access.require("read")
    changes, remotes = await _with_references(peers, changes)

    def run(editor: Editor) -> R:
        for remote in remotes:
            refer_to(editor, remote)
        return reply(editor, apply(editor, changes))

    def proposed(editor: Editor) -> Written:
        return {"status": "proposed", "id": propose(editor, changes)}

    try:
        return await write(access, args, run)
    except Denied:
        if not access.permits("propose"):
            raise
    result = await write(access, args, proposed)
    access.log(f"proposal {result['id']}")
    return result


async def _with_references(peers: Peers, changes: list[Change]) -> tuple[list[Change], list[Remote]]:
    """The changes with an id for each `PEER:REF` among their roles, and the references that links need."""
    found: dict[str, Remote | None] = {}
    needed: dict[Remote, None] = {}
    rewritten: list[Change] = []
    for change in changes:
        if isinstance(change, Link | Unlink):
            for role, ref in change.roles.items():
                if not (isinstance(ref, str) and ":" in ref):
                    continue
                if ref not in found:
                    found[ref] = await peers.locate(ref)
                if remote := found[ref]:
                    change = change.model_copy(update={"roles": change.roles | {role: remote.id}})
                    needed |= {remote: None} if isinstance(change, Link) else {}
        rewritten.append(change)
    return rewritten, list(needed)
