"""The rules for changing a space, each checked against one caller's authority."""
