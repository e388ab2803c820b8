"""Ranked search, context packs and embedding."""
