"""Which known note each file that a client sends is, and which notes have lost their file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from xm.store.exchange.folders.lines import Note, Place
from xm.store.exchange.folders.renames import Features, renamed, sentences
from xm.store.exchange.folders.state import FileState


@dataclass(eq=False)
class Known:
    """`key` is that under which the state is stored, if it is."""

    id: str
    live: bool
    state: FileState
    key: str | None = None
    is_changed: bool = False


def matched(
    folder: str, known: list[Known], lines: Iterable[object], content: Callable[[Known], str]
) -> tuple[dict[str, Known], list[Known]]:
    """The known note for each path that has one, and the live notes that are left without a file."""
    live = {(each.state.folder, each.state.path): each for each in known if each.live}
    matches, gone, new = dict[str, Known](), dict[Known, None](), list[Features]()
    for line in lines:
        if isinstance(line, Place) and (found := live.get((line.folder, line.path))):
            gone[found] = None
        if not isinstance(line, Note):
            continue
        found = live.get((folder, line.path)) or (
            live.get((line.was.folder, line.was.path)) if line.was else None
        )
        if found and line.identity in (None, found.state.identity):
            matches[line.path] = found
        else:
            # An export may have given the name to another record.
            gone |= {found: None} if found else {}
            new.append(Features(line.path, line.digest, line.identity, sentences(line.content)))

    def features(each: Known) -> Features:
        state = each.state
        text = content(each) if each.live else ""
        return Features(state.path, state.digest, None if state.is_copy else state.identity, sentences(text))

    def others() -> Iterator[str]:
        return (content(each) for each in live.values() if each not in gone)

    if new:
        matches |= renamed({each: features(each) for each in gone}, new, others)
    # A file can come back, as from another branch.
    dead = {each.state.path: each for each in known if not each.live and each.state.folder == folder}
    for each in (each for each in new if each.path not in matches and each.path in dead):
        if each.identity in (None, dead[each.path].state.identity):
            matches[each.path] = dead.pop(each.path)
    # One empty file is like any other.
    waiting = (each for each in new if each.path not in matches and (each.sentences or each.identity))
    matches |= renamed({each: features(each) for each in dead.values() if each.state.gone}, waiting, None)
    taken = set(matches.values())
    return matches, [each for each in gone if each not in taken]
