"""Views, and the reads that need no index."""
