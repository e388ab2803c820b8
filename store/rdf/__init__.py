"""A view as RDF in Oxigraph."""
