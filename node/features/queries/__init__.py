"""Structured reads and SPARQL."""
