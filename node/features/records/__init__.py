"""Records, links and batches."""
