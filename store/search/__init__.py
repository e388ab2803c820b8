"""The search index of one view, and ranking."""
