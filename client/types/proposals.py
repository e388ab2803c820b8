"""Writes that wait for review."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (Across, Author, Decision, Identified, Limits, MemoryType, Named, Page, Paged, Read, SessionId, Situated, Trial, Waiting, Write, Written)


class ListProposals(Paged, total=False):
    all: bool | None

class AcceptProposal(Identified, Decision):
    pass



