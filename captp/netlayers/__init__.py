"""Connections between nodes: listening, carrying bytes, and proving who is at the other end."""
