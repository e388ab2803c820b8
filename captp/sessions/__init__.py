"""CapTP sessions: calls, promises and references between two nodes.

Start at `session.py`, which joins the parts of one session. The modules that import it work across all
the sessions of a vat. Everything runs on the vat's trio thread, except `Imports.drop`.
"""
