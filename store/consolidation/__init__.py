"""Finding repeats and decayed memories, and archiving them."""
