"""An Oxigraph store that holds several spaces: each in a named graph, and their union as the default graph.

The union is stored, not computed, since the engine would return a triple once for each graph that has it.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from pyoxigraph import NamedNode, Quad, Store

from xm.store.journal.ids import IRI_PREFIX, new_id
from xm.store.rdf.mapping import as_nquads, current_triples, stored_quads
from xm.store.rdf.replica import SMALL, load
from xm.store.read.view import View


class Outdated(Exception):
    """A space has had a purge or schema change, which no copy can follow."""


class Joined:
    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / new_id()
        self._positions: dict[str, tuple[int, int]] = {}
        self.store = Store(self._folder)

    def catch_up(self, view: View) -> None:
        graph = NamedNode(f"{IRI_PREFIX}space:{quote(view.space, safe='')}")
        epoch, seq = self._positions.get(view.space, (view.position[0], -1))
        if epoch != view.position[0]:
            raise Outdated
        if seq == view.position[1]:
            return
        for entity in view.outdated_since(seq):
            for quad in stored_quads(self.store, view, entity, graph):
                self.store.remove(quad)
                if len(list(self.store.quads_for_pattern(quad.subject, quad.predicate, quad.object))) == 1:
                    self.store.remove(Quad(*quad.triple))

        def texts() -> Iterator[str]:
            for entity in view.changed_since(seq):
                triples = list(current_triples(view, entity))
                yield as_nquads([*triples, *((*triple, str(graph)) for triple in triples)])

        load(self.store, texts(), in_bulk=view.backlog(seq, SMALL) >= SMALL)
        self._positions[view.space] = view.position

    def close(self) -> None:
        del self.store
        shutil.rmtree(self._folder, ignore_errors=True)
