"""Restoring a backup. It runs in the owner's own process, since the home's daemon may be unable to start."""

import os
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from xm.errors import InvalidInput, XmError
from xm.home import make_private
from xm.node.core import config
from xm.node.core.capabilities.tree import CapabilityTree
from xm.node.core.registry import REGISTRY, SPACES, Registry
from xm.node.daemon.backups import swap
from xm.node.daemon.backups.archive import SPACE_ID, damaged, unpack
from xm.node.daemon.backups.comparison import Contents, carry_over, compare
from xm.node.daemon.backups.purging import purge_again
from xm.node.daemon.backups.takeover import without_daemon
from xm.store.journal import format, traces
from xm.store.journal.database import damage_in, open_database
from xm.store.journal.space import JOURNAL, TRACES
from xm.store.read.serialize import Json


def restore(home: Path, source: IO[bytes], agree: Callable[[Json], None], *, dry_run: bool) -> Json:
    """Replace the home's files and leave its daemon stopped. `agree` may raise to keep a home with data."""
    is_new, umask = not home.exists(), os.umask(0o077)
    try:
        make_private(str(home))
        with swap.staging(home) as folder:
            return _restore(home, folder, source, agree, dry_run)
    except sqlite3.Error as error:
        raise XmError(f"the node's storage failed: {error}") from None
    finally:
        os.umask(umask)
        if is_new:
            with suppress(OSError):  # unless it is still empty
                home.rmdir()


def _restore(
    home: Path, folder: Path, source: IO[bytes], agree: Callable[[Json], None], dry_run: bool
) -> Json:
    facts = {"created_at": unpack(source, folder).created_at, "dry_run": dry_run, "kept_in": None}
    backup = _checked(folder)
    if swap.is_pending(home):
        with without_daemon(home):
            swap.finish(home)
    plan = facts | _outcome(Contents(home), backup)
    if dry_run:
        return plan
    if plan["replaces_data"]:
        agree(plan)
    with without_daemon(home):
        # Again, for what was written or revoked meanwhile.
        current = Contents(home)
        result = facts | _outcome(current, backup)
        carry_over(current, backup)
        purge_again(folder, str(backup.node_id))
        keep_as = _unused_name(home) if result["replaces_data"] or result["replaces_config"] else None
        if (home / config.FILE).is_file() and not (folder / config.FILE).exists():
            os.link(home / config.FILE, folder / config.FILE, follow_symlinks=False)
        swap.commit(home, keep_as)
    return result | {"kept_in": keep_as and str(home / swap.REPLACED / keep_as)}


def _outcome(current: Contents, backup: Contents) -> Json:
    configs = {path.read_bytes() for each in (current, backup) if (path := each.home / config.FILE).is_file()}
    return compare(current, backup) | {
        "replaces_config": len(configs) > 1,
        "revocations_known": current.knows_links and current.node_id == backup.node_id,
    }


def _unused_name(home: Path) -> str:
    name = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    taken = len(list((home / swap.REPLACED).glob(f"{name}*")))
    return f"{name}-{taken}" if taken else name


def _checked(folder: Path) -> Contents:
    """Checksums say that the files are as they were packed, not that a daemon can start on them."""
    for path in [folder / REGISTRY, *folder.glob(f"{SPACES}/*/*.sqlite")]:
        if damage := damage_in(path):
            raise damaged(f"{path.relative_to(folder)}: {damage}")
    try:
        # Opening brings older formats up to date, and refuses newer ones.
        for name, migrations in ((JOURNAL, format.MIGRATIONS), (TRACES, traces.MIGRATIONS)):
            for path in folder.glob(f"{SPACES}/*/{name}"):
                open_database(path, migrations).close()
        with closing(Registry(folder)) as registry:
            CapabilityTree(registry)
            bytes.fromhex(registry.setting("keys")["keyring"])
            # A space's id becomes a path.
            has_plain_ids = all(
                re.fullmatch(SPACE_ID, id_) for (id_,) in registry.execute("SELECT id FROM spaces")
            )
    except XmError as error:
        raise InvalidInput(f"in the backup, {error.message}") from None
    except (LookupError, TypeError, ValueError, sqlite3.OperationalError):
        raise damaged("its keys or capabilities cannot be read") from None
    backup = Contents(folder)
    journals = {path.parent.name for path in folder.glob(f"{SPACES}/*/{JOURNAL}")}
    if not (has_plain_ids and backup.node_id and journals == backup.spaces.keys()):
        raise damaged("it does not hold one node with all of its spaces")
    return backup
