"""Operations on the node itself, for its local owner alone."""
