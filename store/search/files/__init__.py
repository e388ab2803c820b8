"""What search keeps on disk: the index of each view, and the folder of each space's vectors."""
