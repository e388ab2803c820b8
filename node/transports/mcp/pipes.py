"""Standard input and output without threads. The SDK's own take three turns of a thread for each call."""

import os
from collections.abc import AsyncIterator

import anyio

_CHUNK = 2**16


class Pipe:
    """As much of `anyio.AsyncFile` as the SDK's stdio transport uses."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        os.set_blocking(descriptor, False)

    async def __aiter__(self) -> AsyncIterator[str]:
        begun = bytearray()
        while chunk := await self._read():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield (begun + end).decode(errors="replace")
                begun.clear()
            begun += rest
        if begun:
            yield begun.decode(errors="replace")

    async def _read(self) -> bytes:
        while True:
            try:
                return os.read(self._descriptor, _CHUNK)
            except BlockingIOError:
                await anyio.wait_readable(self._descriptor)

    async def write(self, text: str) -> None:
        data = memoryview(text.encode())
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor)

    async def flush(self) -> None:
        pass
