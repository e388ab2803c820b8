"""A coding agent's memory: the project's and the user's own, with the conversation captured there."""
