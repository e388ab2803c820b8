"""Each operation's arguments and result, in the module that is named for its feature.

The node validates requests with these types, and mypy checks its handlers against them. The client's
keyword arguments and the OpenAPI document come from them too.

An option that is None is the same as one that is left out: the handler gets None, and applies the default.
A class named `...Options` holds what a method of the client takes as keywords. A result may gain keys.
"""
