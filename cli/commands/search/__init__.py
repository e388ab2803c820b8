"""Finding what is stored."""
