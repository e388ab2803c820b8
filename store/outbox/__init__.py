"""Writing while apart: what a mirror keeps for its peer, and how the peer applies it."""
