"""The data exports of ChatGPT and Claude, as conversation for a node to capture."""
