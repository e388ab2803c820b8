"""Every record that a filter matches."""

from collections.abc import Callable
from functools import partial

from xm.node.core.access import Access
from xm.node.core.common import as_dry_run
from xm.node.core.table import operation
from xm.store.read.filters import pairs_of
from xm.store.write.bulk import Choice, archive_matching, delete_matching, purge_matching
from xm.store.write.editor import Editor
from xm.types.records import ArchiveByFilter, ByFilter, Matched


async def _run(access: Access, args: ByFilter, work: Callable[[Editor, Choice], Matched]) -> Matched:
    choice = Choice(args["type"], pairs_of(args["filters"]), args["in_session"], args["shown"])
    exists = access.open_space(or_absent=True)
    result = await access.write(lambda editor: work(editor, choice), commit=exists and not args["dry_run"])
    return as_dry_run(result | {"batch": None}) if args["dry_run"] else result


@operation("bulk.delete", "delete", changes=True)
async def delete(access: Access, args: ByFilter) -> Matched:
    """Delete the records that match, as one batch that `undo` takes back. It also needs `read`."""
    return await _run(access, args, delete_matching)


@operation("bulk.archive", "delete", changes=True)
async def archive(access: Access, args: ArchiveByFilter) -> Matched:
    """Keep the records that match out of search and packs, or bring them back. It also needs `read`."""
    return await _run(access, args, partial(archive_matching, restore=bool(args["restore"])))


@operation("bulk.purge", "admin", changes=True, whole=True)
async def purge(access: Access, args: ByFilter) -> Matched:
    """Erase the records that match, deleted or not, with their history. It also needs `read`."""
    return await _run(access, args, purge_matching)
