"""The whole table of operations. Importing a module enters its operations."""

import xm.node.daemon.operations.backups
import xm.node.daemon.operations.config
import xm.node.daemon.operations.console
import xm.node.daemon.operations.daemon
import xm.node.daemon.operations.devices
import xm.node.daemon.operations.doctor
import xm.node.daemon.operations.relay
import xm.node.features.consolidation.operations
import xm.node.features.exchange.operations
import xm.node.features.feed.operations
import xm.node.features.instructions.operations
import xm.node.features.language.operations.asking
import xm.node.features.language.operations.authoring
import xm.node.features.language.operations.writing
import xm.node.features.messages.operations
import xm.node.features.peers.devices.operations
import xm.node.features.peers.operations
import xm.node.features.peers.outbox.operations
import xm.node.features.proposals.operations
import xm.node.features.queries.operations
import xm.node.features.recall.operations
import xm.node.features.records.batches
import xm.node.features.records.bulk
import xm.node.features.records.links
import xm.node.features.records.records
import xm.node.features.relay.operations
import xm.node.features.schema.operations
import xm.node.features.search.operations
import xm.node.features.sessions.operations
import xm.node.features.sharing.operations
import xm.node.features.spaces.operations  # noqa: F401
from xm.node.core.table import OPERATIONS

__all__ = ["OPERATIONS"]
