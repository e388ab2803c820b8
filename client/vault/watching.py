"""Waiting for a folder of notes to change."""

import os
from collections.abc import Iterator
from time import sleep

from watchfiles import watch

from xm.errors import XmError
from xm.vault.walk import is_note

# In milliseconds. A burst of changes, such as a checkout, is taken as one once it pauses.
_PAUSE, _LONGEST_BURST, _TICK = 250, 10_000, 1_000


def changes(path: str) -> Iterator[bool]:
    """Yields for ever, at least once a second: whether something may have changed since the last time."""
    path = os.path.realpath(path)
    is_one_file = os.path.isfile(path)
    # An editor saves a file by putting another in its place, which only the folder's watcher sees.
    folder = os.path.dirname(path) if is_one_file else path

    def matters(_: object, changed: str) -> bool:
        if is_one_file:
            return changed == path
        *above, name = changed[len(folder) :].split(os.sep)
        is_shown = not any(each.startswith(".") for each in above)
        # What is no longer there may have been a folder.
        may_hold_notes = not name.startswith(".") and (is_note(name) or not os.path.isfile(changed))
        return is_shown and (name == ".gitignore" or may_hold_notes)

    while True:
        watched, is_new = _identity(folder), True
        try:
            for events in watch(
                folder,
                watch_filter=matters,
                debounce=_LONGEST_BURST,
                step=_PAUSE,
                rust_timeout=_TICK,
                yield_on_timeout=True,
                recursive=not is_one_file,
                ignore_permission_denied=True,
            ):
                # The first time covers what changed before the watcher had started.
                yield is_new or bool(events)
                is_new = False
                if watched != _identity(folder) or any(each == folder for _, each in events):
                    break
        except FileNotFoundError:
            yield True
            while not os.path.isdir(folder):
                sleep(_TICK / 1000)
                yield False
        except OSError as error:
            raise XmError(f"cannot watch {path}: {error}; try WATCHFILES_FORCE_POLLING=1") from None


def _identity(folder: str) -> tuple[int, int] | None:
    """A watcher stays with the folder that it started on, also when another takes its name."""
    try:
        about = os.stat(folder)
    except OSError:
        return None
    return about.st_dev, about.st_ino
