"""The ready schemas that ship with xm."""

from importlib.resources import files

from xm.errors import InvalidInput
from xm.schemas.messages import shown, suggestion

_SUFFIX = ".yml"


def names() -> list[str]:
    """The names of the bundled schemas, such as "tasks"."""
    entries = files(__name__).iterdir()
    return sorted(entry.name.removesuffix(_SUFFIX) for entry in entries if entry.name.endswith(_SUFFIX))


def text(name: str) -> str:
    """The XMD text of a bundled schema, named with or without its suffix."""
    stem = name.removesuffix(_SUFFIX)
    if stem not in names():
        raise InvalidInput(f"no bundled schema is named {shown(name)}; {suggestion(stem, names())}")
    return files(__name__).joinpath(stem + _SUFFIX).read_text(encoding="utf-8")
