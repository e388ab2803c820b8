"""Lines from a stream."""

import trio

from xm.errors import LimitExceeded


class LineReader:
    """Cancelling `next` loses nothing."""

    def __init__(self, stream: trio.abc.ReceiveStream, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._buffer = bytearray()
        self._searched = 0

    async def next(self) -> bytes | None:
        """None at the end of the stream."""
        while (end := self._buffer.find(b"\n", self._searched)) < 0:
            if len(self._buffer) > self._limit:
                raise LimitExceeded(f"a message holds at most {self._limit >> 20} MiB")
            self._searched = len(self._buffer)
            if not (data := await self._stream.receive_some()):
                return None
            self._buffer += data
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._searched = 0
        return line
