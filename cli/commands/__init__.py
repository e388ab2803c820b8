"""`xm NAME` is the function NAME in the file NAME.py, in one of these folders. Nothing else registers it.

Only that file is imported when the command runs. A file whose name starts with `_` is no command, and a
name that Python reserves takes a trailing `_`.
"""
