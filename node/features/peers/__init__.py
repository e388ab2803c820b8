"""Named peers, questions to them, and their mirrors."""
