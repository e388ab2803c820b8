"""Which repository a folder belongs to.

Only what lies under `.git` counts. A clone brings none of that along, so no file of a repository can choose
which memory is opened.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from xm.files import PathName

# In git's common directory. It moves with the repository, and a new one in the same place does not have it.
_ID_FILE = "xm-checkout"
_CLONES_OF_CLONES = 4
_URL = re.compile(r"[a-z][\w+.-]*://(?:[^/]*@)?(\[[^\]]*\]|[^/:]*)(?::\d*)?(/[^?#]*)?.*", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/]*@)?([^/:]+):(.*)")


class Repository(NamedTuple):
    """`root` is the top of this worktree, `git` its own directory, and `common` the one that all share."""

    root: str
    git: str
    common: str

    @property
    def main_folder(self) -> str:
        parent, name = os.path.split(self.common)
        return parent if name == ".git" else self.root if self.git == self.common else self.common

    @property
    def branch(self) -> str | None:
        head = _first_line(self.git, "HEAD")
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def repository_at(folder: PathName) -> Repository | None:
    try:
        root = os.path.realpath(folder)
    except FileNotFoundError:
        return None  # the working directory has been deleted
    while True:
        git = os.path.join(root, ".git")
        if (pointer := _first_line(git)).startswith("gitdir: "):
            git = os.path.realpath(os.path.join(root, pointer.removeprefix("gitdir: ")))
        if os.path.isfile(os.path.join(git, "HEAD")):
            return Repository(root, git, os.path.realpath(os.path.join(git, _first_line(git, "commondir"))))
        if root == (root := os.path.dirname(root)):
            return None


def checkout_of(folder: PathName) -> dict[str, object] | None:
    """What the node finds the project by. `XM_PROJECT` names one of its own, which is no repository's."""
    if name := _printable(os.environ.get("XM_PROJECT", "").strip()):
        return {"key": f"name:{name.casefold()}", "remote": None, "folder": None, "names": [name]}
    if (found := repository_at(folder)) is None:
        return None
    names = (
        os.path.basename(each).removesuffix(".git") or "root" for each in (found.main_folder, found.root)
    )
    return {
        "key": _key(found),
        "remote": _remote(found, _CLONES_OF_CLONES),
        "folder": _printable(found.main_folder),
        "names": list(dict.fromkeys(map(_printable, names))),
    }


def normalised(url: str) -> str | None:
    """The host and path, which are the same over SSH and HTTPS. None for a path on this machine."""
    if url.startswith("file://") or not (found := _URL.fullmatch(url) or _SCP.fullmatch(url)):
        return None
    return f"{found[1]}/{(found[2] or '').strip('/')}".lower().removesuffix(".git")


def _key(repository: Repository) -> str:
    path = os.path.join(repository.common, _ID_FILE)
    if not os.path.exists(path):
        # Linked into place, so that two clients at once agree on it.
        draft = f"{path}.{os.urandom(8).hex()}"
        with suppress(OSError):
            with open(draft, "x") as file:
                file.write(f"{os.urandom(16).hex()}\n")
            try:
                os.link(draft, path)
            finally:
                os.unlink(draft)
    id_ = _first_line(path)
    return f"id:{id_}" if re.fullmatch("[0-9a-f]{32}", id_) else _printable(f"path:{repository.common}")


def _remote(repository: Repository, depth: int) -> str | None:
    urls = _remotes(repository.root)
    if not (url := urls.get("origin") or next(iter(urls.values()), None)):
        return None
    if address := normalised(url):
        return _printable(f"url:{address}")
    path = os.path.realpath(os.path.join(repository.main_folder, url.removeprefix("file://")))
    source = repository_at(path)
    if source and path in (source.root, source.git) and depth:
        return _remote(source, depth - 1) or _key(source)
    return _printable(f"path:{path}")


def _remotes(root: str) -> dict[str, str]:
    """Git reads its own configuration, with its includes and aliases. Without git, there are none."""
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_COMMON_DIR")}
    ours, theirs = os.pipe()
    # Importing subprocess would take longer than git does.
    actions = [(os.POSIX_SPAWN_DUP2, theirs, 1), (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    with open(ours, "rb") as output:
        try:
            git = os.posix_spawnp(
                "git", ["git", "-C", root, "remote", "-v"], environment, file_actions=actions
            )
        except OSError:
            return {}
        finally:
            os.close(theirs)
        listing = os.fsdecode(output.read())
    os.waitpid(git, 0)
    return dict(re.findall(r"^(\S+)\t(.+) \(fetch\)", listing, re.MULTILINE))


def _first_line(*path: str) -> str:
    if not os.path.isfile(joined := os.path.join(*path)):
        return ""
    with suppress(OSError), open(joined, "rb") as file:
        return os.fsdecode(file.readline(5_000)).strip()
    return ""


def _printable(text: str) -> str:
    """A path need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
