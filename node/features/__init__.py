"""One folder for each feature, with its operations and its background work. None imports another."""
