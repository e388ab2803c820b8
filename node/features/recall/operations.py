"""Remembering, recalling and forgetting. The modules that rank and word are imported late: they are slow."""

import json
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.capabilities.links import SECRET_MARKS, SECRET_PATTERN
from xm.node.core.common import checked_text, paging, setting_of, warn_of_secrets
from xm.node.core.interfaces import Peers, Retrieval
from xm.node.core.table import ANY_HOLDER, operation
from xm.node.features.recall.managing import Place, Places
from xm.store.journal.entity import encode
from xm.store.journal.ids import short_id
from xm.store.journal.marks import expiry
from xm.store.journal.tentative import NeedsHome
from xm.store.write.apply import apply
from xm.store.write.editor import Editor
from xm.store.write.proposals import propose
from xm.store.write.purge import purge_record
from xm.store.write.texts import store_text
from xm.types.changes import Delete, Put
from xm.types.common import MemoryType, Named, Page
from xm.types.recall import (
    MAX_RECALLED,
    Briefing,
    Capture,
    CaptureChats,
    Captured,
    CapturedChats,
    Exchange,
    Forget,
    Forgotten,
    Match,
    Matches,
    Memories,
    Memory,
    MemoryRef,
    OpenProject,
    ProjectSpace,
    Prompt,
    Question,
    Remember,
    Remembered,
    Start,
    Timeline,
    WholeMemory,
)

if TYPE_CHECKING:
    from xm.store.recall.lines import Recalled

T = TypeVar("T")

_RECALLED = 10
_PASSAGE_CHARACTERS = 600
_BRIEF_CHARACTERS = 200


def _listed(found: list["Recalled"]) -> Memories:
    return {"items": [each.item for each in found], "text": "\n".join(each.line for each in found)}


@operation("remember", "create", "propose", changes=True)
async def remember(access: Access, args: Remember, places: Places) -> Remembered:
    """Store a statement in the project's memory, or in the user's own."""
    from xm.store.recall import notes

    if not (text := args["text"].strip()):
        raise InvalidInput("there is nothing to remember: the text is empty")
    place = await places.to_write(for_user=args["scope"] == "user")
    memory_type: MemoryType = "project" if place.source == "project" else "semantic"
    if (covered := access.grant.scope.memory_types) and memory_type not in covered:
        memory_type = cast(MemoryType, min(covered))
    note = Put(type=notes.NOTE, values={"content": text}, expires=args["expires"])

    def result(id_: str, *, new: bool = True) -> Remembered:
        return {
            "id": id_,
            "short_id": short_id(id_),
            "source": place.source,
            "space": place.space,
            "new": new,
        }

    def store(editor: Editor) -> Remembered:
        if not editor.permits("create"):
            return {
                **result(propose(editor, [note.model_copy(update={"memory_type": memory_type})])),
                "status": "proposed",
            }
        return result(
            apply(editor, [note])[0]
            if notes.takes_notes(editor.view)
            else store_text(editor, text, args["expires"])
        )

    if access.permits("read") and args["expires"] is None:
        known = await place.access.read(lambda view: notes.repeated(view, text))
        if known and expiry(known) is None:
            return result(known.id, new=False)
    remembered = await place.access.write(store, memory_type=memory_type)
    await warn_of_secrets(access, text)
    return remembered


@operation("recall", "read")
async def recall(access: Access, args: Question, places: Places, retrieval: Retrieval) -> Memories:
    """What bears on a text, or else what is newest, from the project's memory and the user's own."""
    from xm.node.features.recall import finding

    limit, here = args["limit"] or _RECALLED, await places.to_read()
    if text := (args["text"] or "").strip():
        return _listed(await finding.best(here, retrieval, checked_text(text), limit, _PASSAGE_CHARACTERS))
    found = [each for place in here for each in await finding.newest(place, limit, _PASSAGE_CHARACTERS)]
    return _listed(sorted(found, key=lambda each: (each.item["source"] == "conversation", -each.at))[:limit])


@operation("recall.prompt", "read")
async def for_prompt(access: Access, args: Prompt, places: Places, retrieval: Retrieval) -> Briefing:
    """The few memories that bear on a prompt, in at most 500 tokens. Often there are none."""
    from xm.node.features.recall import briefing

    return await briefing.for_prompt(
        await places.to_read(), retrieval, args["text"], {*(args["without"] or ())}
    )


@operation("recall.start", "read")
async def for_start(access: Access, args: Start, places: Places) -> Briefing:
    """The rules, what was last done here, the lasting facts and any waiting proposals."""
    from xm.node.features.recall import briefing

    return await briefing.for_start(places, await setting_of(access, args), {*(args["without"] or ())})


@operation("recall.timeline", "read")
async def latest(access: Access, args: Timeline, places: Places) -> Page[Memory]:
    """What was remembered and said, the latest first, archived memories included."""
    from xm.node.features.recall import timeline

    return await timeline.page(await places.to_read(), args["only"], paging(args))


@operation("recall.get", "read")
async def get(access: Access, args: MemoryRef, places: Places) -> WholeMemory:
    """One memory, from whichever of the project's spaces and the user's own holds it."""
    from xm.node.features.recall import finding
    from xm.store.recall.lines import whole

    place, found = await finding.the_one(await places.to_read(), args["ref"], _PASSAGE_CHARACTERS)
    return cast(WholeMemory, {**found.item, "text": await place.access.read(lambda view: whole(view, found))})


@operation("recall.match", "read")
async def match(access: Access, args: Match, places: Places) -> Matches:
    """What a text names or, if it names nothing, the memories that hold its words."""
    from xm.node.features.recall import finding

    text, dead, here = checked_text(args["text"]), bool(args["deleted"]), await places.to_read()
    if dead:
        access.require("history")
    found = [each for _, each in await finding.named(here, text, _BRIEF_CHARACTERS, dead=dead)]
    total = len(found)
    # Only so many are looked up by name, and every message of a chat has its title.
    if not found or total >= finding.CANDIDATES:
        found, total = await finding.holding(here, text, MAX_RECALLED, _BRIEF_CHARACTERS, dead=dead)
    return cast(Matches, {**_listed(found), "total": total})


@operation("forget", "delete", changes=True)
async def forget(access: Access, args: Forget, places: Places, peers: Peers) -> Forgotten:
    """Delete memories, which stay in history. With `erase`, purge them. Each space is one batch."""
    from xm.node.features.recall import finding
    from xm.store.recall.exchanges import distilled_from

    erase, here = bool(args["erase"]), await places.to_read()
    for permission in ("read", *(["admin"] if erase else [])):
        access.require(permission)
    found = [await finding.the_one(here, ref, _BRIEF_CHARACTERS, dead=erase) for ref in args["refs"]]

    def remove(place: Place, editor: Editor) -> None:
        ids = [each.item["id"] for where, each in found if where is place]
        if place.source == "conversation":
            ids += [note for id_ in ids for note in distilled_from(editor.view, id_)]
        for id_ in ids:
            # An earlier one may have taken it along.
            if erase and editor.view.get(id_, dead=True):
                purge_record(editor, id_, None)
            elif not erase and editor.view.get(id_):
                apply(editor, [Delete(ref=id_)])

    for place in here:
        if refs := [each.item["id"] for where, each in found if where is place]:
            try:
                await place.access.write(partial(remove, place))
            except NeedsHome as refused:
                await peers.pass_home(refused, "forget", {"refs": refs, "erase": True})
    return cast(Forgotten, {**_listed([each for _, each in found]), "erased": erase})


def _without_links(data: T) -> T:
    """A link is a secret like any other in a conversation, so it is not kept in the keyring either."""
    if not any(map((text := encode(data)).__contains__, SECRET_MARKS)):
        return data
    return cast(T, json.loads(SECRET_PATTERN.sub("[masked link]", text)))


@operation("capture", "conversations", changes=True, whole=True, unscrubbed=("exchanges",))
async def capture(access: Access, args: Capture, places: Places) -> Captured:
    """Store exchanges beside the project's memory, without their secrets and private spans."""
    from xm.store.recall.exchanges import fields_of, store_exchange

    def prepare() -> list[tuple[Exchange, dict[str, object]]]:
        return [(each, fields) for each in _without_links(args["exchanges"]) if (fields := fields_of(each))]

    access.require("create")
    if not (prepared := await access.in_thread(prepare)):
        return {"ids": [], "added": 0}
    place = await places.to_capture(dry_run=bool(args["dry_run"]))
    stored = await place.access.write(
        lambda editor: [store_exchange(editor, *each) for each in prepared], commit=not args["dry_run"]
    )
    return {"ids": [id_ for id_, _ in stored], "added": sum(is_new for _, is_new in stored)}


@operation("capture.chats", "conversations", changes=True, whole=True, unscrubbed=("chats",))
async def capture_chats(access: Access, args: CaptureChats, places: Places) -> CapturedChats:
    """Store the messages of past chats as `capture` stores exchanges."""
    from xm.store.recall import chats

    access.require("create")
    place = await places.to_capture(dry_run=bool(args["dry_run"]), in_bulk=True)
    node = access.caller_node_id
    given = await access.in_thread(lambda: _without_links(args["chats"]))
    # Masking is most of the work, and a newer export mostly repeats an older one.
    fresh = await place.access.write(lambda editor: chats.with_news(editor, given), commit=False)
    messages = await access.in_thread(lambda: [each for chat in fresh for each in chats.prepared(chat, node)])
    added = await place.access.write(
        lambda editor: chats.store_messages(editor, messages), commit=not args["dry_run"]
    )
    return {
        "space": place.space,
        "added": added,
        "private": sum(len(chat["messages"]) for chat in fresh) - len(messages),
    }


@operation("project.use", "admin", changes=True)
async def use_space(access: Access, args: Named, places: Places) -> ProjectSpace:
    """Have the caller's project keep its memory in this space from now on."""
    return {"space": await places.use(args["name"])}


@operation("project.open", ANY_HOLDER)
async def open_project(access: Access, args: OpenProject, places: Places) -> ProjectSpace:
    """The space in which the caller's project keeps its memory."""
    return {"space": await places.project_space(create=bool(args["create"]))}
