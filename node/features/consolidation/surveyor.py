"""Having a worker look through a whole space for what consolidation could do."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from xm.errors import Denied
from xm.node.core.call import Call, Service
from xm.node.core.interfaces import Embedded
from xm.store.journal.ids import now
from xm.store.journal.tentative import NeedsHome
from xm.store.worker.jobs import Job

if TYPE_CHECKING:
    from xm.store.consolidation.findings import Findings


class Surveyor(Service):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        call.require_whole("admin", "read", "create", "delete")
        call.pin(space := call.space())
        # The write would be refused too, but only after the model had been paid for.
        if (mirror := call.core.mirrors.get(space.id)) and mirror.writable:
            raise NeedsHome.of(space.name)
        if mirror:
            raise Denied(f"space '{space.name}' is a read-only mirror; its peer consolidates it")

    async def cursors(self) -> Mapping[str, int]:
        """The batch up to which each step has looked."""
        await self._call.core.warming.finish(self._call.space())
        sql = "SELECT step, seq FROM consolidation"
        return await self._call.consult(lambda snapshot: dict(snapshot.db.execute(sql)))

    async def survey(self, words_since: int, similar_since: int, embedded: Embedded) -> "Findings":
        from xm.store.consolidation.findings import Findings, SurveyOptions  # only here: it loads a stemmer

        core, space = self._call.core, self._call.space()
        options = SurveyOptions(
            now(), core.config.lifetimes, words_since, similar_since, embedded.embedder, embedded.in_context
        )
        job = Job(str(space.folder), space.name, "whole", survey=asdict(options))
        return Findings(**json.loads(await core.workers.run(job, self._call.capability.branch)))
