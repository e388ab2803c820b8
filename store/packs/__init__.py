"""Context packs: the best hits within a budget of tokens."""
