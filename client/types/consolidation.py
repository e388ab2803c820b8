"""Feedback, archiving and consolidation."""

from typing import NotRequired

from typing_extensions import TypedDict


class Feedback(TypedDict):
    ref: str
    helped: bool


class Archive(TypedDict):
    ref: str
    into: NotRequired[str | None]
    restore: NotRequired[bool | None]
