"""Where a node keeps its files."""

import os
import sys

from xm.errors import InvalidInput, XmError


def require_unix() -> None:
    """The daemon needs Unix sockets, file locks and limits on processes."""
    if sys.platform == "win32":
        raise XmError("xm needs WSL on Windows: run 'wsl --install', and install xm inside it")


def home_path(home: str | os.PathLike[str] | None = None) -> str:
    """`home`, else `XM_HOME`, else the platform's folder for user data."""
    require_unix()
    if home == "":
        # Most likely an unset shell variable, which must not lead to the user's real memory.
        raise InvalidInput("the home is empty; name a folder")
    return os.path.abspath(os.path.expanduser(home or os.environ.get("XM_HOME") or default_home()))


def default_home() -> str:
    # Importing platformdirs would add a quarter to the time of a command.
    if sys.platform == "darwin":
        data = "~/Library/Application Support"
    else:
        data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return os.path.abspath(os.path.expanduser(os.path.join(data, "xm")))


def make_private(home: str) -> None:
    """Create the home if need be, and close it to other users."""
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        status = os.stat(home)
        if status.st_uid != os.geteuid() or status.st_mode & 0o1000:
            raise InvalidInput(f"{home} is not a folder of your own; choose another with --home")
        if status.st_mode & 0o077:
            os.chmod(home, 0o700)
    except OSError as error:
        raise InvalidInput(f"cannot use {home} as the home: {error.strerror}") from None
