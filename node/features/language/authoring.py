"""Writing schemas with a model. Whatever it writes must parse before anyone sees it."""

from xm.errors import InvalidInput
from xm.node.models.calls import Calls
from xm.node.models.dialogue import Item, prompt, settle
from xm.schemas import xmd
from xm.schemas.diff import diff
from xm.schemas.document import scrubbed
from xm.schemas.model import Schema
from xm.schemas.plan import ResolvedPlan
from xm.store.read.serialize import Json


class Authored(Item):
    reason: str = ""
    xmd: str


async def author(
    calls: Calls, task: str, given: Json, current: Schema | None, *, only_add: bool = False
) -> tuple[Schema, str]:
    """A schema, and the model's reason for it. `task` names the prompt."""

    async def check(reply: Authored) -> tuple[Schema, str]:
        parsed = await calls.access.in_thread(lambda: xmd.parse(reply.xmd, "xmd"))
        schema = scrubbed(parsed, calls.access.scrub)
        if not schema.objects:
            raise InvalidInput("the schema has no objects")
        if (
            only_add
            and current
            and (removed := [s.name for s in diff(current, schema, ResolvedPlan()) if s.action == "remove"])
        ):
            raise InvalidInput(f"keep all of the current schema; this lacks {', '.join(removed[:10])}")
        return schema, reply.reason[:1_000]

    payload = given | {"current_schema": xmd.dump(current) if current else None}
    return await settle(calls, task, prompt(__package__, "xmd", task), payload, Authored, check)
