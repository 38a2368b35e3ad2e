"""Receiving a review's body, so that large or slow ones cannot crowd out the ordinary."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.types import Receive, Scope

LARGE_BODY = 128 << 10
MOST_LARGE_WAITING = 16
BODY_SECONDS = 10
"""The API server has given up by then."""
PAUSE_SECONDS = 2
"""The longest that a large body may keep others waiting without sending a byte."""


class TurnedAwayError(Exception):
    """A request that gets an HTTP error instead of a verdict. `cause` labels a metric."""

    def __init__(self, status: int, cause: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.cause = cause

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        # The API server tries again only after these, and only if they say when.
        if self.status in (429, 503):
            return [(b"retry-after", b"1")]
        if self.status == 405:
            return [(b"allow", b"POST")]
        return [(b"connection", b"close")] if self.status == 408 else []


class Intake:
    """Large bodies are received and judged one at a time, which bounds the memory they take."""

    def __init__(self, max_body: int) -> None:
        self._max_body = max_body
        self._lane = asyncio.Lock()
        self._waiting = 0

    @asynccontextmanager
    async def body(self, scope: Scope, receive: Receive) -> AsyncIterator[bytearray]:
        """The whole body. A large one keeps its turn until the block ends."""
        self._check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
        body, more, has_turn = bytearray(), True, False
        async with AsyncExitStack() as turn:
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    while more:
                        async with asyncio.timeout(PAUSE_SECONDS if has_turn else None):
                            message = await receive()
                        body += message.get("body", b"")
                        more = message.get("more_body", False)
                        self._check_size(len(body))
                        if not has_turn and len(body) > LARGE_BODY:
                            has_turn = await self._take_turn(turn)
            except TimeoutError as error:
                raise TurnedAwayError(408, "too-slow", "the body did not arrive in time") from error
            yield body

    async def _take_turn(self, turn: AsyncExitStack) -> bool:
        if self._waiting >= MOST_LARGE_WAITING:
            raise TurnedAwayError(429, "too-many-large", "too many large reviews are waiting")
        self._waiting += 1
        try:
            await turn.enter_async_context(self._lane)
        finally:
            self._waiting -= 1
        return True

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"a review may be at most {self._max_body >> 20} MiB"
            raise TurnedAwayError(413, "too-large", message)
