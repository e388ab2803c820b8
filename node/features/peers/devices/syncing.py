"""On a device: keeping all its spaces in step with the home node.

One call stays open there, and is answered with the spaces that have changed. A write here ends that wait.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

import trio

from xm.errors import Denied, InvalidInput, Unreachable, XmError
from xm.node.core.capabilities.links import Link
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.core.workers.warming import Progress
from xm.node.features.peers import following, sending
from xm.node.features.peers.backoff import Backoff
from xm.node.features.peers.devices import adopting
from xm.node.features.peers.devices.roster import Roster
from xm.node.features.peers.directory import Mirror
from xm.node.features.peers.network import WrongNode
from xm.node.features.peers.peering import Peering
from xm.store.journal.ids import now
from xm.store.read.serialize import Json
from xm.types.peers import Device, HomeSpace, News

_WAIT_SECONDS, _ANSWER_SECONDS = 20, 30
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 30
# Writes go out without asking first, but a steady stream of them must not keep the news away.
_NEWS_SECONDS = 0.5
_LAST_NEWS, CUT_OFF = "home news", "cut off"


class _Removed(Denied):
    """The home node will never answer this device again."""


class Syncer:
    def __init__(self, peering: Peering, roster: Roster) -> None:
        self._peering, self._roster = peering, roster
        self._core, self._directory = peering.core, peering.directory
        self._turn = trio.Lock()
        self._cursor: str | None = None
        # By id: the home's spaces that have changed, and those here that may have something to send.
        self._there: dict[str, HomeSpace] = {}
        self._here: dict[str, None] = {}
        # The id here for each of the home's.
        self._copies = {each.home_space: each.space for each in self.mirrors()}
        self._keys_there: dict[str | None, list[str]] = {}
        self._waiting = trio.CancelScope()
        last = self._core.registry.setting(_LAST_NEWS) or {}
        self.name: str = last.get("name", "")
        self.devices: list[Device] = last.get("devices", [])
        self.seen_at: int | None = None
        self._asked_at = -math.inf
        # Whether some of what the cursor has passed is still to be done.
        self._is_behind = False
        self.problem: str | None = "the home node has not answered yet"
        self._left_out_there: list[str] = last.get("left_out", [])
        self._core.spaces.on_change.append(self._note_change)
        self._core.awaits_home = self._awaits_home

    def _awaits_home(self, space: HeldSpace) -> bool:
        if self._directory.home is None or space.id in self._directory.mirrors:
            return False
        beside = self._core.spaces.with_id(space.captured_for or "") or space
        return self._core.is_synced(space) and beside.name not in self._left_out_there

    def mirrors(self) -> list[Mirror]:
        return [each for each in self._directory.mirrors.values() if each.is_own]

    def unsent(self) -> tuple[int, int]:
        outboxes = [each.outbox for each in self.mirrors()]
        return sum(each.waiting for each in outboxes), sum(each.set_aside for each in outboxes)

    def _note_change(self, space: HeldSpace) -> None:
        if self._directory.home is None or not self._core.is_synced(space):
            return
        mirror = self._directory.mirrors.get(space.id)
        if mirror is None or mirror.outbox.has_news or mirror.problem or self._new_keys(space, mirror):
            self._here[space.id] = None
            self._waiting.cancel()

    def _new_keys(self, space: HeldSpace, mirror: Mirror) -> list[str]:
        """Such as a remote that the project has gained here."""
        known = self._keys_there.get(mirror.home_space, ())
        return [key for key in self._core.projects.shared_keys(space) if key not in known]

    def start_over(self) -> None:
        self._cursor = None
        self._waiting.cancel()

    async def run(self) -> None:
        for mirror in self.mirrors():
            with suppress(Exception):  # the sync names what is wrong
                if space := self._core.spaces.with_id(mirror.space):
                    await sending.count(self._peering, mirror, space)
        backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        while True:
            try:
                await self._next_round()
                backoff.reset()
            except Exception as cause:
                await backoff.wait(cause if isinstance(cause, XmError) else unexpected(cause, local=True))

    async def _next_round(self) -> None:
        home, cursor, news = self._directory.home, self._cursor, None
        with trio.CancelScope() as self._waiting, suppress(XmError):  # the round meets the error again
            if home is None:
                await trio.sleep_forever()
            elif cursor and not (self._here or self._there):
                news = await self._ask(home.link, _WAIT_SECONDS)
        async with self._turn:
            if self._directory.home:
                is_fresh = self._directory.home is home and self._cursor == cursor
                is_recent = trio.current_time() - self._asked_at < _NEWS_SECONDS
                must_ask = not (self._cursor and self._here and self.problem is None and is_recent)
                await self._round(news if is_fresh else None, None, ask=must_ask)

    async def sync(self, progress: Progress | None) -> None:
        """Return once this device and the home node each hold all that the other had."""
        async with self._turn:
            await self._round(None, progress, ask=True)
            if home := self._directory.home:
                # So that the home node knows it, and what is set aside here.
                await self._ask(home.link, 0)

    async def _ask(self, link: Link, wait: float) -> News:
        waiting, set_aside = self.unsent()
        arguments: Json = {
            "wait": wait,
            "waiting": waiting,
            "set_aside": set_aside,
            "behind": self._is_behind,
        }
        arguments |= {"cursor": self._cursor} if self._cursor else {}
        try:
            reply = await self._peering.network.call(
                link, "device.news", arguments, {}, wait + _ANSWER_SECONDS, hang_up=True
            )
        except WrongNode as error:
            raise Unreachable(error.message) from None
        except Denied as error:
            raise _Removed(error.message) from None
        self.seen_at, self._asked_at = now(), trio.current_time()
        return cast(News, reply["result"])

    async def _round(self, news: News | None, progress: Progress | None, *, ask: bool) -> None:
        """The caller holds the turn."""
        if (home := self._directory.home) is None:
            raise InvalidInput("this node is no longer a device")
        try:
            if news is None and ask:
                news = await self._ask(home.link, 0)
            if news:
                await self._note(news)
            await self._work(home.link, progress)
            self._is_behind = bool(self._there)
        except _Removed as error:
            await self._leave()
            self._core.registry.set(CUT_OFF, f"the home node has cut this device off ({error.message})")
            raise Denied(
                f"{self._core.registry.setting(CUT_OFF)}; its spaces are ordinary ones now"
            ) from None
        except Unreachable as error:
            self._set_problem(error.message)
            raise
        except Denied:
            self.problem = "the home node has refused a request"  # the next round asks if that is for good
            raise
        if self.problem:
            self._set_problem(None)

    def _set_problem(self, problem: str | None) -> None:
        for mirror in self.mirrors():
            if mirror.problem is None and problem:
                mirror.synced_at = self.seen_at or mirror.synced_at
            mirror.problem = problem
        self.problem = problem

    async def _note(self, news: News) -> None:
        self._roster.note_nodes(news["nodes"])
        if news["whole"] or len(news["devices"]) != len(self.devices):
            self._core.registry.set(_LAST_NEWS, {key: news[key] for key in ("name", "devices", "left_out")})
        self.name, self.devices, self._left_out_there = news["name"], news["devices"], news["left_out"]
        there = {each["id"]: each for each in news["spaces"]}
        if news["whole"]:
            self._there = {}
            # A conversation comes before the space that it is beside.
            for mirror in sorted(self.mirrors(), key=lambda each: not self._is_conversation(each.space)):
                space = self._core.spaces.with_id(mirror.space)
                if mirror.home_space in news["dropped"]:
                    await adopting.follow_drop(self._peering, mirror)
                elif mirror.home_space not in there or not (space and self._core.is_synced(space)):
                    await adopting.release(self._peering, mirror)
            self._copies = {each.home_space: each.space for each in self.mirrors()}
            self._here = dict.fromkeys(each.id for each in self._core.spaces.all())
        self._there |= there
        self._keys_there |= {id_: each["keys"] for id_, each in there.items() if each["keys"]}
        self._cursor, self._is_behind = news["cursor"], True

    def _is_conversation(self, space_id: str) -> bool:
        return bool((space := self._core.spaces.with_id(space_id)) and space.captured_for)

    async def _work(self, link: Link, progress: Progress | None) -> None:
        """What fails for one space is left for the next round, and holds no other up."""
        here, self._here, there, self._there = self._here, {}, self._there, {}
        problems: list[XmError] = []
        try:
            for id_ in sorted(here, key=self._is_conversation):
                with _collecting(problems):
                    mirror = await self._mirror_for_own(link, id_)
                    if mirror and mirror.home_space not in there:
                        await following.sync(self._peering, mirror, progress)
                    del here[id_]
            # A space here that has yet to be handed over may be one of these.
            for each in sorted(there.values(), key=lambda each: bool(each["beside"])):
                with _collecting(problems):
                    if mirror := await self._mirror_for_home(each, may_make=not here):
                        await following.sync(self._peering, mirror, progress)
                    if mirror or not here:
                        del there[each["id"]]
        finally:
            self._here, self._there = here | self._here, there | self._there
        if problems:
            raise problems[0]

    async def _mirror_for_own(self, link: Link, space_id: str) -> Mirror | None:
        core, space = self._core, self._core.spaces.with_id(space_id)
        if space is None or space.state != "live" or not core.is_synced(space):
            return None
        if mirror := self._directory.mirrors.get(space.id):
            if keys := self._new_keys(space, mirror):
                offer = {"name": space.name, "keys": keys, "space_id": mirror.home_space, "taken": []}
                there = await sending.call_patiently(
                    self._peering.network, link, "device.offer", offer, mirror.context
                )
                self._keys_there[mirror.home_space] = there["keys"]
            return mirror
        beside = self._directory.mirrors.get(space.captured_for or "")
        if space.captured_for and beside is None:
            return None
        keys = core.projects.shared_keys(space)
        taken = {
            known.home_space or ""
            for each in core.projects.with_any(keys)
            if (known := self._directory.mirrors.get(each.id))
        } | {each.home_space or "" for each in self.mirrors() if each.source == space.name}
        try:
            mirror = await adopting.hand_over(
                self._peering, link, space, beside.home_space if beside else None, taken
            )
        except Denied as error:
            if error.details.get("left_out"):
                return None
            raise
        self._copies[mirror.home_space] = space.id
        return mirror

    async def _mirror_for_home(self, there: HomeSpace, *, may_make: bool) -> Mirror | None:
        core = self._core
        if (mirror := self._directory.mirrors.get(self._copies.get(there["id"], ""))) is None:
            beside = core.spaces.with_id(self._copies.get(there["beside"], ""))
            kept_here = any(each.name in core.left_out for each in core.projects.with_any(there["keys"]))
            if (
                not may_make
                or kept_here
                or there["name"] in core.left_out
                or (there["beside"] and not beside)
            ):
                return None
            if any(id_ not in self._directory.mirrors for id_ in self._here):
                self._there[there["id"]] = there  # a space that was made here just now goes first
                return None
            mirror = await adopting.copy_of(self._peering, there, beside)
            self._copies[there["id"]] = mirror.space
        if space := core.spaces.with_id(mirror.space):
            await core.projects.learn(space, there["keys"])
        return mirror

    async def note_left_out(self) -> None:
        """At once, so that nothing more of such a space is sent."""
        async with self._turn:
            for mirror in self.mirrors():
                if (space := self._core.spaces.with_id(mirror.space)) and not self._core.is_synced(space):
                    await adopting.release(self._peering, mirror)
            self.start_over()

    async def pair(self, link: Link) -> None:
        """The spaces that followed an earlier home are merged into this one's like any others."""
        async with self._turn:
            await self._leave()
            self._directory.set_home(link)
            self._core.registry.set(CUT_OFF, None)
            self.problem = "the home node has not answered yet"
            self.start_over()

    async def leave(self) -> int:
        """Every copy becomes an ordinary space. Returns how many there were."""
        home = self._directory.home
        if home:
            self._peering.network.hang_up(home.node)
        async with self._turn:
            return await self._leave()

    async def _leave(self) -> int:
        mirrors = self.mirrors()
        for mirror in mirrors:
            await adopting.release(self._peering, mirror)
        self._directory.set_home(None)
        self._copies, self._here, self._there, self.devices = {}, {}, {}, []
        self.start_over()
        return len(mirrors)


@contextmanager
def _collecting(problems: list[XmError]) -> Iterator[None]:
    try:
        yield
    except Unreachable:
        raise
    except Exception as cause:
        problems.append(cause if isinstance(cause, XmError) else unexpected(cause, local=True))
