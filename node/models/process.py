"""The daemon's end of a model process, which starts on first use and ends when it has long been idle."""

import itertools
import json
import math
import subprocess
import sys
from contextlib import suppress
from typing import Any

import trio

from xm import wire
from xm.errors import XmError
from xm.node.core.lines import LineReader

_POLL_SECONDS = 3
_REPLY_BYTES = 2**26

_ENDED = {"failure": "unreachable", "message": "the process that calls models ended; see daemon.log"}


class ModelProcess:
    def __init__(self, module: str, *options: str) -> None:
        self._command = [sys.executable, "-P", "-m", f"xm.node.models.{module}", *options]
        self._needed_until = 0.0
        self.nursery: trio.Nursery | None = None
        self._requests: trio.MemorySendChannel[dict[str, Any]] | None = None
        self._waiting: dict[int, trio.MemorySendChannel[dict[str, Any]]] = {}
        self._numbers = itertools.count(1)
        self._starting = trio.Lock()

    @property
    def runs(self) -> bool:
        return self._requests is not None

    async def call(
        self, name: str, arguments: dict[str, Any], seconds: float, linger: float = 600
    ) -> dict[str, Any]:
        """The reply, or a `failure`. The process's start is not timed. It stays for `linger` seconds."""
        async with self._starting:
            if self._requests is None:
                assert self.nursery is not None
                await self.nursery.start(self._run)
        if (requests := self._requests) is None:
            raise XmError("the process that runs models could not start; see daemon.log")
        number = next(self._numbers)
        self._waiting[number], reply = trio.open_memory_channel[dict[str, Any]](1)
        requests.send_nowait({"id": number, "call": name, "arguments": arguments | {"timeout": seconds}})
        try:
            with trio.move_on_after(seconds):
                return await reply.receive()
            return {"failure": "timeout", "message": f"no answer within {seconds:g} s"}
        finally:
            self._needed_until = max(self._needed_until, trio.current_time() + linger)
            if self._waiting.pop(number, None):
                requests.send_nowait({"id": number})

    async def _run(self, task_status: trio.TaskStatus[None]) -> None:
        pipe = subprocess.PIPE
        process = await trio.lowlevel.open_process(self._command, stdin=pipe, stdout=pipe)
        assert process.stdin is not None and process.stdout is not None
        replies = LineReader(process.stdout, _REPLY_BYTES)
        try:
            loaded = await replies.next()
            requests, queued = trio.open_memory_channel[dict[str, Any]](math.inf)
            self._requests = requests if loaded else None
            task_status.started()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_send, queued, process.stdin)
                with suppress(XmError):
                    await self._receive(replies)
                self._requests = None
                nursery.cancel_scope.cancel()
        finally:
            process.kill()
            while self._waiting:
                self._waiting.popitem()[1].send_nowait(_ENDED)
            with trio.CancelScope(shield=True):
                await process.wait()

    async def _receive(self, replies: LineReader) -> None:
        while True:
            with trio.move_on_after(_POLL_SECONDS) as idle:
                if (line := await replies.next()) is None:
                    return
                reply = json.loads(line)
                if waiter := self._waiting.pop(reply["id"], None):
                    waiter.send_nowait(reply)
            if idle.cancelled_caught and not self._waiting and trio.current_time() > self._needed_until:
                return


async def _send(queued: trio.MemoryReceiveChannel[dict[str, Any]], pipe: trio.abc.SendStream) -> None:
    async for request in queued:
        with suppress(trio.BrokenResourceError):
            await pipe.send_all(wire.to_line(request))
