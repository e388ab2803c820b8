"""Keeping the notes of a folder, and the links among them, in step with its files."""
