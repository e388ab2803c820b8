"""Embedders and rerankers, local or behind litellm. When one fails, search goes on without it."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import trio

from xm.errors import Unreachable, XmError
from xm.node.core.capabilities.tree import Capability, CapabilityTree
from xm.node.core.config import LOCAL, Config
from xm.node.models.process import ModelProcess

Job = Literal["embed", "rerank"]

_CALL_SECONDS = 60
# At low priority on a busy machine.
_BULK_SECONDS = 900
_DOWNLOAD_SECONDS = 1800
_REPORT_SECONDS = 2
# How long after a failure the model is not tried again, so that no search waits for it twice.
_REST_SECONDS = {"call": 20, "download": 300}


class Encoders:
    def __init__(self, config: Callable[[], Config], litellm: ModelProcess, tree: CapabilityTree) -> None:
        self._config = config
        self._litellm = litellm
        self._tree = tree
        self.onnx = ModelProcess("onnx_side")
        # For backlogs. It takes every core that nothing else wants.
        self.bulk = ModelProcess("onnx_side", "--low-priority")
        self._downloads: dict[str, tuple[float, trio.Event]] = {}
        self._failures: dict[tuple[str, str | None], tuple[float, str]] = {}

    async def embed(
        self, config: Config, texts: list[str], payer: Capability, patience: float, *, bulk: bool = False
    ) -> list[list[float]]:
        """`config` is the one by which the caller files the vectors, even if the settings have changed."""
        reply = await self._call("embed", config, {"input": texts}, payer, patience, bulk)
        vectors: list[list[float]] = reply["vectors"]
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
            raise Unreachable("the embedder did not give one vector for each text")
        return vectors

    async def rerank(self, query: str, texts: list[str], payer: Capability, patience: float) -> list[float]:
        arguments = {"query": query, "documents": texts}
        return list((await self._call("rerank", self._config(), arguments, payer, patience))["scores"])

    async def fetch(self, report: Callable[[str], Awaitable[None]]) -> None:
        """Download the local models that are missing, saying how long it has taken."""
        config = self._config()
        for model in (config.embedder, config.reranker or ""):
            if model.startswith(LOCAL) and not self._is_resting((model, None)):
                name = model.removeprefix(LOCAL)
                if "failure" in await self.onnx.call("find", {"model": name}, _CALL_SECONDS, 3):
                    started, done = self._start_download(model)
                    while not done.is_set():
                        await report(
                            f"downloading {name}, once ({trio.current_time() - started:.0f} s so far)"
                        )
                        with trio.move_on_after(_REPORT_SECONDS):
                            await done.wait()

    async def _call(
        self,
        job: Job,
        config: Config,
        arguments: dict[str, Any],
        payer: Capability,
        patience: float,
        bulk: bool = False,
    ) -> dict[str, Any]:
        """`patience` is how long to wait for a download, counted from its start."""
        model, api_base, secret = (
            (config.embedder, config.embedder_api_base, config.embedder_api_key)
            if job == "embed"
            else (config.reranker or "", config.reranker_api_base, config.reranker_api_key)
        )
        key = (model, None if model.startswith(LOCAL) else api_base)
        self._refuse_if_resting(key, payer)
        if model.startswith(LOCAL):
            arguments = arguments | {"model": model.removeprefix(LOCAL)}
            # After indexing nobody waits for the model, so its memory is given back at once.
            linger = 3 if patience > _CALL_SECONDS else 300
            process, seconds = (self.bulk, _BULK_SECONDS) if bulk else (self.onnx, _CALL_SECONDS)
            reply = await process.call(job, arguments, seconds, linger)
            if reply.get("failure") == "missing":
                await self._await_download(model, patience)
                self._refuse_if_resting(key, payer)
                reply = await process.call(job, arguments, seconds, linger)
        else:
            # A provider charges the owner for it, like any other model.
            cost = len(repr(arguments).encode()) // 3
            if payer.budget_left < cost:
                raise Unreachable("this capability has no model budget for the node's hosted model")
            self._tree.spend(payer, cost)
            arguments = arguments | {
                "model": model,
                "api_base": api_base,
                "api_key": secret and secret.get_secret_value(),
            }
            reply = await self._litellm.call(
                job, arguments, _CALL_SECONDS if patience > _CALL_SECONDS else 10
            )
        if "failure" in reply:
            self._rest(key, "call", reply["message"])
            self._refuse_if_resting(key, payer)
        return reply

    def _is_resting(self, key: tuple[str, str | None]) -> bool:
        return key in self._failures and time.monotonic() < self._failures[key][0]

    def _refuse_if_resting(self, key: tuple[str, str | None], payer: Capability) -> None:
        if self._is_resting(key):
            raise Unreachable(
                self._failures[key][1] if payer.is_root else "the node's model is not available"
            )

    def _rest(self, key: tuple[str, str | None], cause: str, message: str) -> None:
        self._failures[key] = (
            time.monotonic() + _REST_SECONDS[cause],
            f"{key[0].removeprefix(LOCAL)} failed: {message}",
        )

    def _start_download(self, model: str) -> tuple[float, trio.Event]:
        if model not in self._downloads:
            self._downloads[model] = (trio.current_time(), trio.Event())
            assert self.onnx.nursery is not None
            self.onnx.nursery.start_soon(self._download, model)
        return self._downloads[model]

    async def _await_download(self, model: str, patience: float) -> None:
        started, done = self._start_download(model)
        with trio.move_on_at(started + patience):
            await done.wait()
            return
        seconds = trio.current_time() - started
        raise Unreachable(
            f"the model is being downloaded, once ({seconds:.0f} s so far); 'xm doctor --wait' waits for it"
        )

    async def _download(self, model: str) -> None:
        try:
            reply = await self.onnx.call("download", {"model": model.removeprefix(LOCAL)}, _DOWNLOAD_SECONDS)
        except XmError as error:
            reply = {"failure": "refused", "message": error.message}
        if "failure" in reply:
            self._rest((model, None), "download", reply["message"])
        self._downloads.pop(model)[1].set()
