"""Texts that a language model turns into records."""
