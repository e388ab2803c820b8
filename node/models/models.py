"""The models that a node runs or calls, each kind in a process of its own."""

import trio

from xm.node.core.core import Core
from xm.node.models.encoders import Encoders
from xm.node.models.negotiation import Negotiated
from xm.node.models.process import ModelProcess


class Models:
    def __init__(self, core: Core) -> None:
        self.litellm = ModelProcess("litellm_side")
        self.encoders = Encoders(lambda: core.config, self.litellm, core.capabilities)
        self.negotiated = Negotiated()

    def run_in(self, nursery: trio.Nursery) -> None:
        self.litellm.nursery = self.encoders.onnx.nursery = self.encoders.bulk.nursery = nursery
