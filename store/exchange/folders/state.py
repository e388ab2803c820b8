"""What is known of each imported file. It is a mark on the note's record, so an undo takes it back too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b

from xm.store.journal.entity import Entity, Fields, encode
from xm.store.read.selection import FROM_FILES
from xm.store.read.view import View


@dataclass
class FileState:
    # Who imported it, as `importer_of` gives it.
    by: str
    folder: str
    path: str
    # Of the file's bytes.
    digest: str = ""
    # The digest, keyed. It outlasts a purge.
    trace: str = ""
    # A checksum of each value that the file gave, by which an edit changes only what it touched.
    values: dict[str, int] = field(default_factory=dict)
    # The type that the user named for it.
    type: str | None = None
    # Whether the record came from the file. If not, it outlives the file.
    owns: bool = False
    # Whether the record was deleted because the file was.
    gone: bool = False
    # What wikilinks may call it besides its file's name.
    names: list[str] = field(default_factory=list)
    # Each as a link type, a target as it is written, and whether that is a relative path.
    mentions: list[tuple[str, str, bool]] = field(default_factory=list)
    # For a file that xm exported: its record's id there, when that was last changed, and its links.
    identity: str | None = None
    exported_at: int | None = None
    links: list[Fields] = field(default_factory=list)
    # Another file had that id first, so this one is a note of its own.
    is_copy: bool = False
    # For each link that the file asks for, the id of that link if the import made it.
    linked: dict[str, str | None] = field(default_factory=dict)

    def stored(self) -> Fields:
        return {name: value for name, value in vars(self).items() if value or name == "trace"}


def importer_of(view: View, node: str) -> str:
    """Folders of one name on two nodes are two folders. And a state may tell of all that its scope sees."""
    return blake2b(f"{node} {view.fingerprint}".encode(), digest_size=8).hexdigest()


def states(view: View, by: str) -> Iterator[tuple[Entity, str, FileState]]:
    """Each with its record, which may be deleted, and with its key among the record's files."""
    for record in view.scan(FROM_FILES, dead=True):
        for key, stored in record.marks["files"].items():
            if stored["by"] == by:
                yield record, key, FileState(**stored)


def listing(view: View, node: str) -> dict[str, dict[str, tuple[str, str]]]:
    """Each file's digest and its record's id, by folder and path."""
    found: dict[str, dict[str, tuple[str, str]]] = {}
    for folder, path, digest, id_ in view.imported_files(importer_of(view, node)):
        found.setdefault(folder, {})[path] = digest, id_
    return found


def keyed(secret: bytes, *parts: str) -> str:
    return blake2b(encode(parts).encode(), digest_size=10, key=secret).hexdigest()
