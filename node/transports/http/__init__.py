"""The HTTP API and the SPARQL protocol."""
