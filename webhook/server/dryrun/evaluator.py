"""The server's side of the worker: one job at a time, started on demand, stopped when idle."""

import asyncio
import logging
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec

from webhook.policy.policy import Policy
from webhook.server.dryrun.job import MOST_SECONDS, MOST_WAITING, TOO_MUCH, Job
from webhook.server.intake import TurnedAwayError
from webhook.server.source import Source

_IDLE_SECONDS = 120
_PIECE = 256 << 10
log = logging.getLogger(__name__)


class Answer(msgspec.Struct):
    """A response that is still in the worker, so that a large one takes no memory here."""

    status: int
    length: int
    pipe: asyncio.StreamReader

    async def pieces(self) -> AsyncIterator[bytes]:
        for start in range(0, self.length, _PIECE):
            yield await self.pipe.readexactly(min(_PIECE, self.length - start))


class Evaluator:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._turn = asyncio.Lock()
        self._admitted = 0
        self._worker: Process | None = None
        self._its_policy: Policy | None = None
        self._idle: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def answer(self, job: Job, body: bytes | bytearray) -> AsyncIterator[Answer]:
        """The worker is held until the block ends, which must read all of the answer."""
        if self._admitted > MOST_WAITING:
            raise TurnedAwayError(429, "busy", "too many dry runs are waiting; try again")
        self._admitted += 1
        try:
            async with self._turn, self._guarded():
                yield await self._ask(job, body)
        finally:
            self._admitted -= 1

    async def close(self) -> None:
        if worker := self._kill():
            await worker.communicate()

    @asynccontextmanager
    async def _guarded(self) -> AsyncIterator[None]:
        """A job that is cut short leaves the pipes in mid-sentence, so the worker is replaced."""
        if self._idle:
            self._idle.cancel()
        try:
            async with asyncio.timeout(MOST_SECONDS):
                yield
        except BaseException as error:
            await self.close()
            # Past its cap on memory, a parser in C may end the worker rather than raise.
            if isinstance(error, TimeoutError | EOFError | ConnectionError):
                raise TurnedAwayError(413, "too-much", TOO_MUCH) from error
            raise
        self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._kill)

    async def _ask(self, job: Job, body: bytes | bytearray) -> Answer:
        policy = self._source.policy
        if self._worker is None or self._worker.returncode is not None:
            command = (sys.executable, "-P", "-m", "webhook.server.dryrun.worker")
            self._worker = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=1 << 20
            )
            self._its_policy = None
        writer, reader = self._worker.stdin, self._worker.stdout
        assert writer and reader
        document = None if policy is self._its_policy else policy.document
        self._its_policy = policy
        writer.write(pickle.dumps((job, len(body), document)))
        for start in range(0, len(body), _PIECE):
            writer.write(body[start : start + _PIECE])
            await writer.drain()
        said = msgspec.json.decode(await reader.readuntil())
        if "namespaces" in said:
            # Only those that are held: one that does not exist yet will be enforced when it does.
            held = {name: self._source.namespace(name) for name in said["namespaces"]}
            writer.write(pickle.dumps({name: each for name, each in held.items() if each}))
            said = msgspec.json.decode(await reader.readuntil())
        if said["failure"]:
            log.error("a dry run failed", extra={"cause": said["failure"]})
        return Answer(said["status"], said["length"], reader)

    def _kill(self) -> Process | None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(ProcessLookupError):
                worker.kill()
        return worker
