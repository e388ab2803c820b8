"""`xm NAME` is the function NAME in the file NAME.py, in one of these folders. Nothing else registers it.

Only that file is imported when the command runs. A file whose name starts with `_` is no command, and a
name that Python reserves takes a trailing `_`.

Each folder is a group in `xm --help`. The docstring of its `__init__.py` is the heading, and `POSITION` there
orders the groups. A command's summary is the first sentence of its docstring, up to any colon.
"""
