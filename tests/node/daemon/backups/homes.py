"""Backups and homes as files, for tests that need no daemon."""

import gzip
import hashlib
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from xm.node.daemon.backups.restore import restore

FROZEN = (Path(__file__).parents[3] / "formats" / "backup-1.xmb").read_bytes()


def put(home, data=FROZEN, *, dry_run=False):
    return restore(home, io.BytesIO(data), lambda plan: None, dry_run=dry_run)


def members(data=FROZEN):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive}


def packed(files, *, relist=True, **manifest):
    """An archive of these members. `relist` makes the manifest agree with them."""
    files = dict(files)
    manifest = json.loads(files.pop("xm-backup.json")) | manifest
    if relist:
        manifest["files"] = {
            name: {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
            for name, data in files.items()
        }
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, data in {"xm-backup.json": json.dumps(manifest).encode(), **files}.items():
            (header := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return gzip.compress(out.getvalue(), 1)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
