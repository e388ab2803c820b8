"""Writes that wait for review."""

from xm.types.common import (
    Decision,
    Identified,
    Paged,
)


class ListProposals(Paged, total=False):
    all: bool | None


class AcceptProposal(Identified, Decision):
    pass
