"""A copy of the whole home, for its local owner."""

import tempfile
from pathlib import Path
from typing import IO

import trio

from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.node.core.writes import NoArguments
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.read.serialize import Json


# It changes nothing, but a copy of the keys belongs in the audit log.
@operation("backup", changes=True, reach="owner")
async def backup(access: Access, args: NoArguments) -> Json:
    node = access.node
    await node.audit.flush()
    with node.uploads.spool(access.capability, None) as spool:
        result = await access.in_thread(lambda: _write(access, spool.file))
    access.notices.append(
        "the backup holds this node's keys and is not encrypted; keep it as private as the home"
    )
    return {"download": spool.id, "bytes": spool.size, "node_id": node.id, **result}


def _write(access: Access, target: IO[bytes]) -> Json:
    # Only here, so that they do not slow the daemon's start.
    from xm.node.daemon.backups.archive import FORMAT, pack
    from xm.node.daemon.backups.copying import HomeCopy

    def report(text: str) -> None:
        trio.from_thread.check_cancelled()
        access.report_progress(text)

    created_at = format_time(now())
    with tempfile.TemporaryDirectory(dir=access.node.scratch) as folder:
        copy = HomeCopy(access.node.home, Path(folder), lambda name: report(f"copying space {name}"))
        spaces = copy.make()
        pack(Path(folder), created_at, target, lambda name: report(f"packing {name}"))
    access.notices += copy.notices
    return {"format": FORMAT, "created_at": created_at, "spaces": spaces}
