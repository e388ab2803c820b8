"""Folders of Markdown notes, in and out. All parsing is done here, so the node never opens a path."""
