"""Give an agent a memory."""

POSITION = 1
