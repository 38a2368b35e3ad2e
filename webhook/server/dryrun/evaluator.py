"""The server's side of the worker: one job at a time, started on demand, stopped when idle."""

import asyncio
import logging
import os
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import msgspec

from webhook.errors import ClusterError
from webhook.policy.policy import Policy
from webhook.server.body import RequestRejectedError
from webhook.server.dryrun.request import (
    MAX_SECONDS,
    MAX_SEND_SECONDS,
    MAX_WAITING,
    OVER_LIMIT,
    Job,
)
from webhook.server.provider import Provider

_IDLE_SECONDS = 120
_CHUNK_BYTES = 256 << 10
_OWN_WORKER_ABOVE_BYTES = 256 << 10
"""A larger body gets a new worker, which ends with it: Python does not return all that it frees."""
_MALLOC_ENV = {"MALLOC_MMAP_THRESHOLD_": str(128 << 10)}
"""Left to choose its threshold, glibc keeps freed buffers, which costs a large job 20 MiB."""
log = logging.getLogger(__name__)

WorkerResponse = tuple[int, int, AsyncIterator[bytes]]
"""Status, length and body. The body streams from the worker, so it takes no memory here."""


class Evaluator:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._lock = asyncio.Lock()
        self._jobs = 0
        self._worker: Process | None = None
        self._worker_policy: Policy | None = None
        self._unread_bytes: int | None = 0
        """Of the worker's response. None until its length is known."""
        self._exceeded_limit = False
        """Whether the job exceeded a limit, which may have used up the worker's memory."""
        self._idle_timer: asyncio.TimerHandle | None = None
        self._may_start = asyncio.Lock()
        self._was_suspended = False

    @asynccontextmanager
    async def run(
        self, job: Job, body: bytearray, disconnected: Callable[[], Awaitable[object]] | None = None
    ) -> AsyncIterator[WorkerResponse]:
        """The worker is reserved until the block ends.

        A large job is ended once `disconnected` returns, so that the next need not wait for it.
        """
        if self._jobs > MAX_WAITING:
            raise RequestRejectedError(429, "busy", "too many dry runs are waiting; try again")
        self._jobs += 1
        try:
            is_large = len(body) > _OWN_WORKER_ABOVE_BYTES
            async with (
                self._lock,
                self._reserve_worker(is_large),
                asyncio.timeout(MAX_SECONDS) as deadline,
            ):
                watching = asyncio.create_task(
                    _expire_on(disconnected if is_large else None, deadline)
                )
                try:
                    response = await self._evaluate(job, body)
                finally:
                    watching.cancel()
                deadline.reschedule(asyncio.get_running_loop().time() + MAX_SEND_SECONDS)
                yield response
        except ClusterError as error:
            raise RequestRejectedError(503, "not-ready", str(error)) from error
        except (TimeoutError, EOFError, ConnectionError) as error:
            # At its memory limit, a parser written in C may kill the worker instead of raising.
            raise RequestRejectedError(413, "too-much", OVER_LIMIT) from error
        finally:
            self._jobs -= 1

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        """Frees the worker's memory until the block ends. Its job then starts again."""
        async with self._may_start:
            if self._worker:
                self._was_suspended = True
                with suppress(ProcessLookupError):
                    self._worker.kill()
            yield

    async def close(self) -> None:
        if worker := self._kill():
            await worker.communicate()

    @asynccontextmanager
    async def _reserve_worker(self, is_large: bool) -> AsyncIterator[None]:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._unread_bytes, self._exceeded_limit = None, False
        try:
            if is_large:
                await self.close()
            yield
        finally:
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._kill)
            # An interrupted job leaves data in the pipes, which the next job must not get.
            if self._unread_bytes != 0 or is_large or self._exceeded_limit:
                await self.close()

    async def _evaluate(self, job: Job, body: bytearray) -> WorkerResponse:
        while True:
            policy, worker = self._provider.policy, await self._running_worker()
            try:
                return await self._send(worker, job, body, policy)
            except (EOFError, ConnectionError, RuntimeError):  # As uvloop reports a closed pipe.
                if not self._was_suspended:
                    raise

    async def _running_worker(self) -> Process:
        async with self._may_start:
            if self._was_suspended:
                await self.close()
            if self._worker is None or self._worker.returncode is not None:
                command = (sys.executable, "-P", "-m", "webhook.server.dryrun.worker")
                self._worker = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, limit=1 << 20, env=os.environ | _MALLOC_ENV
                )
                self._worker_policy, self._was_suspended = None, False
            return self._worker

    async def _send(
        self, worker: Process, job: Job, body: bytearray, policy: Policy
    ) -> WorkerResponse:
        writer, reader = worker.stdin, worker.stdout
        assert writer and reader
        document = None if policy is self._worker_policy else policy.document
        self._worker_policy = policy
        writer.write(pickle.dumps((job, len(body), document)))
        for start in range(0, len(body), _CHUNK_BYTES):
            writer.write(body[start : start + _CHUNK_BYTES])
            await writer.drain()
        message = msgspec.json.decode(await reader.readuntil())
        if "namespaces" in message:
            namespaces = {
                name: self._provider.namespace(name) or self._provider.new_namespace(name)
                for name in message["namespaces"]
            }
            writer.write(pickle.dumps(namespaces))
            message = msgspec.json.decode(await reader.readuntil())
        if message["failure"]:
            log.error("a dry run failed", extra={"cause": message["failure"]})
        self._unread_bytes, self._exceeded_limit = message["length"], message["status"] == 413
        return message["status"], message["length"], self._read_body(reader)

    async def _read_body(self, reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
        while self._unread_bytes:
            chunk = await reader.readexactly(min(_CHUNK_BYTES, self._unread_bytes))
            self._unread_bytes -= len(chunk)
            yield chunk

    def _kill(self) -> Process | None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(ProcessLookupError):
                worker.kill()
        return worker


async def _expire_on(
    disconnected: Callable[[], Awaitable[object]] | None, deadline: asyncio.Timeout
) -> None:
    """Brings the deadline forward to the moment when the client disconnects."""
    if disconnected:
        await disconnected()
        if not deadline.expired():
            deadline.reschedule(0)
