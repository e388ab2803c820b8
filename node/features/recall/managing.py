"""Which spaces one caller remembers in, and recalls from."""

from contextlib import suppress
from dataclasses import dataclass

from xm.errors import Denied, InvalidInput, NotFound
from xm.node.core.access import Access
from xm.node.core.call import Service
from xm.node.core.spaces import DEFAULT, HeldSpace
from xm.schemas.model import check_name
from xm.store.write.proposals import proposal_ids
from xm.types.recall import Source


@dataclass(frozen=True)
class Place:
    source: Source
    space: str
    access: Access


class Places(Service):
    """A caller that names a space has only that one. Another has its project's and the user's own."""

    async def to_read(self) -> list[Place]:
        """The project's, the user's, and last the conversation that was captured here."""
        call = self._call
        projects, own = await self._projects(create=False), list[HeldSpace]()
        if projects:
            own = list(filter(call.covers, filter(None, [call.core.spaces.named(DEFAULT)])))
        else:
            with suppress(NotFound):  # the first write makes it
                own = [space] if (space := call.space()).state != "absent" else []
        # A project that has no space yet must not see what was captured outside any.
        here = projects if projects or self._is_in_project else own
        captured = filter(call.covers, filter(None, map(call.core.spaces.conversations_of, here)))
        return list(map(self._place, [*projects, *own, *captured]))

    async def to_write(self, *, for_user: bool) -> Place:
        if for_user and self._call.caller.checkout and not self._call.caller.space:
            return self._place(self._call.space(DEFAULT))
        return self._place(await self._here())

    async def to_capture(self, *, dry_run: bool, in_bulk: bool = False) -> Place:
        call, beside = self._call, await self._here(new_project=not dry_run)
        call.require_whole("conversations", "create")
        if not beside.captured_for:
            if not dry_run:
                await call.in_thread(lambda: call.core.spaces.confirm(beside))
            beside = call.core.spaces.reserve_conversations(beside)
        if in_bulk:
            beside.expect_more_writes()
        return self._place(beside)

    async def project_space(self, *, create: bool) -> str | None:
        if create:
            self._call.require("create")
        if projects := await self._projects(create=create):
            return projects[0].name
        return None if self._is_in_project else self._call.space(create=create).name

    async def use(self, name: str) -> str:
        call = self._call
        if not (call.may_create_spaces and call.caller.local):
            raise Denied("only a local client that covers all spaces chooses a project's space")
        if call.caller.checkout is None:
            raise InvalidInput("run this inside the project's git repository, or set XM_PROJECT")
        if (space := call.space(check_name(name, "space"))).captured_for or space.name == DEFAULT:
            raise InvalidInput(f"space '{space.name}' cannot be a project's; name another")
        await call.core.projects.use(call.caller.checkout, space)
        return space.name

    async def unsent(self, space: str) -> tuple[int, int]:
        """How many writes wait for its peer, and how many are set aside. Zero for anyone but its keeper."""
        call = self._call.within(self._call.space(space))
        if not (call.caller.local and call.grant.scope.whole):
            return 0, 0
        return await call.unsent()

    async def waiting_proposals(self, space: str) -> int:
        """Zero for a caller who may not review them."""
        call = self._call.within(self._call.space(space))
        if not (call.permits("admin") and call.permits("read") and call.grant.scope.whole):
            return 0
        return await call.consult(lambda snapshot: len(proposal_ids(snapshot, decided=False)))

    @property
    def _is_in_project(self) -> bool:
        """Whether writes go to a project's space, which may have to be made."""
        call = self._call
        return bool(call.caller.checkout) and not call.caller.space and call.grant.spaces is None

    async def _projects(self, *, create: bool) -> list[HeldSpace]:
        return [] if self._call.caller.space else await self._call.projects(create=create)

    async def _here(self, *, new_project: bool = True) -> HeldSpace:
        return next(iter(await self._projects(create=new_project)), None) or self._call.space(create=True)

    def _place(self, space: HeldSpace) -> Place:
        call = self._call
        source: Source = "space"
        if space.captured_for:
            source = "conversation"
        elif call.caller.local and call.core.projects.is_project(space):
            source = "project"
        elif call.caller.local and space.name == DEFAULT:
            source = "user"
        return Place(source, space.name, Access(call.within(space)))
