"""Capabilities, their terms, and the links that carry them."""
