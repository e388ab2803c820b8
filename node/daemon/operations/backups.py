"""A copy of the whole home, for its local owner."""

import tempfile
from pathlib import Path
from typing import IO, cast

import trio

from xm.node.core.call import Call
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.read.serialize import Json
from xm.types.common import NoArguments
from xm.types.daemon import Backup


# It changes nothing, but a copy of the keys belongs in the audit log.
@owner_operation("backup", changes=True)
async def backup(call: Call, args: NoArguments, node: Node) -> Backup:
    await node.audit.flush()
    with node.transfers.spool(call.capability, None) as spool:
        result = await call.in_thread(lambda: _write(call, spool.file))
    call.notices.append(
        "the backup holds this node's keys and is not encrypted; keep it as private as the home"
    )
    return cast(Backup, {"download": spool.id, "bytes": spool.size, "node_id": node.id, **result})


def _write(call: Call, target: IO[bytes]) -> Json:
    # Only here, so that they do not slow the daemon's start.
    from xm.node.daemon.backups.archive import FORMAT, pack
    from xm.node.daemon.backups.copying import HomeCopy

    def report(text: str) -> None:
        trio.from_thread.check_cancelled()
        call.report_progress(text)

    created_at = format_time(now())
    with tempfile.TemporaryDirectory(dir=call.core.scratch) as folder:
        copy = HomeCopy(call.core.home, Path(folder), lambda name: report(f"copying space {name}"))
        spaces = copy.make()
        pack(Path(folder), created_at, target, lambda name: report(f"packing {name}"))
    call.notices += copy.notices
    return {"format": FORMAT, "created_at": created_at, "spaces": spaces}
