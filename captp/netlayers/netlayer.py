"""What a vat needs from a netlayer. The vat makes the connections, and the netlayer secures them.

The vat trusts the netlayer about who is at the other end, and sends no message until it has finished.
"""

from typing import Protocol

from xm.captp.codec.messages import Dialect
from xm.captp.netlayers.channel import Channel


class Netlayer(Protocol):
    transport: str
    designator: str
    dialect: Dialect

    async def secure_outbound(self, channel: Channel, designator: str) -> None:
        """Makes sure that `designator` is at the other end. Raises WrongKey, ProtocolError or OSError."""

    async def secure_inbound(self, channel: Channel) -> str | None:
        """The dialler's proven designator, or None to believe its hello. Raises ProtocolError or OSError."""
