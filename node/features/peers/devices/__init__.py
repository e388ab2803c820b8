"""The owner's own devices: one is the home node, and each other keeps a copy of all its spaces."""
