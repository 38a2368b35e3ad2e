"""Reading request bodies, so that large or slow ones cannot hold up the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.types import Receive, Scope

LARGE_BODY_BYTES = 128 << 10
MAX_LARGE_WAITING = 16
MAX_BODY_SECONDS = 10
"""The API server has given up by then."""
MAX_SILENT_SECONDS = 2
"""How long a large body may keep others waiting without sending a byte."""


class RequestRejectedError(Exception):
    """A request that gets an HTTP error instead of a decision. `cause` labels a metric."""

    def __init__(self, status: int, cause: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.cause = cause
        # The API server retries only these statuses, and only if they have this header.
        self.headers = {"retry-after": "1"} if status in (429, 503) else {}


class BodyReader:
    """Large bodies are read and handled one at a time, which bounds the memory they take.

    One of at most `quick_bytes` is soon handled, so it may wait however many others do.
    """

    def __init__(self, max_bytes: int, too_large_message: str, quick_bytes: int = 0) -> None:
        self._max_bytes = max_bytes
        self._too_large_message = too_large_message
        self._quick_bytes = quick_bytes
        self._large_body_lock = asyncio.Lock()
        self._waiting = 0

    @asynccontextmanager
    async def read(self, scope: Scope, receive: Receive) -> AsyncIterator[bytearray]:
        """The whole body. A large one holds the lock until the block ends."""
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        self._check_size(length)
        body, size, more, has_lock = bytearray(), 0, True, False
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(MAX_BODY_SECONDS):
                    while more:
                        if not has_lock and max(length, size) > LARGE_BODY_BYTES:
                            await self._wait_for_turn(stack, length, receive)
                            has_lock = True
                            # Growing it bit by bit would leave copies of it all over the heap.
                            body = body.ljust(length)
                        async with asyncio.timeout(MAX_SILENT_SECONDS if has_lock else None):
                            message = await receive()
                        chunk, more = message.get("body", b""), message.get("more_body", False)
                        body[size : size + len(chunk)] = chunk
                        size += len(chunk)
                        self._check_size(size)
            except TimeoutError as error:
                raise RequestRejectedError(408, "too-slow", "timed out reading the body") from error
            del body[size:]
            yield body

    async def _wait_for_turn(self, stack: AsyncExitStack, length: int, receive: Receive) -> None:
        if self._waiting >= MAX_LARGE_WAITING and not 0 < length <= self._quick_bytes:
            # A connection that is closed with bytes unread is reset, which loses the response.
            while (await receive()).get("more_body"):
                pass
            raise RequestRejectedError(429, "too-many-large", "too many large bodies are waiting")
        self._waiting += 1
        try:
            await stack.enter_async_context(self._large_body_lock)
        finally:
            self._waiting -= 1

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise RequestRejectedError(413, "too-large", self._too_large_message)
