"""Where the boxes of a picture go. ForceAtlas2 brings linked ones together, and a grid keeps them apart."""

from typing import Annotated

import networkx
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from xm.errors import InvalidInput

MAX_BOXES, MAX_ARROWS = 1_000, 10_000
_STEPS = 60
# Cells for each box. The empty ones let clusters stand apart.
_ROOM = 1.5
# The picture's width by its height.
_SHAPE = 1.6


class Picture(BaseModel):
    """Boxes are numbered from 0. `cell` is the height of the room for one, as a share of its width."""

    boxes: Annotated[int, Field(ge=1, le=MAX_BOXES)]
    arrows: Annotated[list[tuple[int, int]], Field(max_length=MAX_ARROWS, fail_fast=True)]
    cell: Annotated[float, Field(ge=0.05, le=5)]


def lay_out(given: object) -> list[tuple[int, int]]:
    """The column and row of each box. The same picture always gives the same places."""
    try:
        picture = Picture.model_validate(given)
    except ValidationError:
        raise InvalidInput(f"a picture has at most {MAX_BOXES:,} boxes and {MAX_ARROWS:,} arrows") from None
    count = picture.boxes
    graph = networkx.empty_graph(count)
    graph.add_edges_from((a, b) for a, b in picture.arrows if a != b and a in graph and b in graph)
    if count == 1:
        return [(0, 0)]
    # From a ring in the order of a walk, neighbours start close, and few steps suffice.
    start = networkx.circular_layout(list(networkx.dfs_preorder_nodes(graph)))
    found = networkx.forceatlas2_layout(graph, start, max_iter=_STEPS, seed=0)
    points = np.array([found[box] for box in range(count)], dtype=float)
    points -= np.median(points, axis=0)
    # Each keeps its direction and its rank by distance, so that the picture is evenly dense.
    distance = np.hypot(*points.T)
    inward = np.argsort(distance, kind="stable")
    radius = np.sqrt(np.argsort(inward) * _ROOM * picture.cell / np.pi)
    wanted = points * (radius / np.maximum(distance, 1e-9))[:, None] * [_SHAPE**0.5, _SHAPE**-0.5]
    return _snapped(wanted, sorted(inward.tolist(), key=lambda box: -graph.degree[box]), picture.cell)


def _snapped(wanted: np.ndarray, order: list[int], cell: float) -> list[tuple[int, int]]:
    """Each box in turn takes the nearest free cell."""
    across, down = np.ceil(np.abs(wanted).max(axis=0) / [1, cell]).astype(int) + 2
    cells = np.mgrid[-across : across + 1, -down : down + 1].reshape(2, -1).T
    free, places = cells * [1.0, cell], {}
    for box in order:
        nearest = np.square(free - wanted[box]).sum(axis=1).argmin()
        free[nearest], places[box] = np.inf, tuple(cells[nearest].tolist())
    return [places[box] for box in sorted(places)]
