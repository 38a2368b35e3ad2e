"""Limits on connections, so that stalled clients cannot use up a replica's memory.

uvicorn does not limit handshakes or headers, and its `limit_concurrency` would refuse new clients
and keep the stalled ones. Here the client that has been stalled longest is disconnected instead.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from math import inf
from time import monotonic
from typing import Any, NamedTuple, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.server import metrics
from webhook.server.body import LARGE_BODY_BYTES, MAX_LARGE_WAITING
from webhook.server.pacing import MAX_RESERVED_BYTES, RESERVATION_SECONDS, Pacer
from webhook.server.parser import RequestParser

MAX_CONNECTIONS = 768
MAX_HEADER_BYTES = 64 << 10
MAX_UNFINISHED_BYTES = 10 << 20
"""The total of all partly received requests. TLS and HTTP keep several copies of each byte."""
HANDSHAKE_SECONDS = 10
# A connection's TLS buffers stay as large as its largest request, so few of those are kept alive.
_LARGE_BUFFER_BYTES = 32 << 10
_MAX_LARGE_BUFFERS = 64
_MAX_PIPELINED = 4
_PACED_ABOVE_BYTES = 16 << 10
_LARGE_BODY_RESERVATION = MAX_RESERVED_BYTES // (MAX_LARGE_WAITING - 1)
"""So that a burst of large bodies is paused before BodyReader has to reject any."""
_MAX_NEW_HANDSHAKES = 48
_NEW_HANDSHAKE_SECONDS = 0.25
_STALLED_SECONDS = 3
_ACCEPT_RETRY_SECONDS = 0.005


class _Unfinished(NamedTuple):
    received: int
    since: float


class BoundedServer(uvicorn.Server):
    """A uvicorn server with its own accept loop, which lets it count TLS handshakes."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        self._connection = cast(type[BoundedConnection], config.http)
        self.listener = listener
        self._handshakes: dict[asyncio.Task[None], float] = {}
        """When each began, oldest first."""
        self._unfinished: dict[Callable[[], object], _Unfinished] = {}
        """Each unfinished request, oldest first. The key disconnects it."""
        self._unfinished_bytes = 0
        self.pacer = Pacer(cast(set[BoundedConnection], self.server_state.connections))

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        scheme = "https" if self.config.is_ssl else "http"
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        """Unlike uvicorn's, this leaves signals to the caller, who runs several servers."""
        await self._serve(sockets)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self.listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())
        self.servers.append(self)  # type: ignore[arg-type]

    def close(self) -> None:
        """uvicorn calls this, as on its own listeners, when the lame duck is over."""
        for task in (self._accepting, *self._handshakes):
            task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.wait([self._accepting])
        self.listener.close()

    def mark_unfinished(self, disconnect: Callable[[], object], received: int) -> None:
        received = min(received, LARGE_BODY_BYTES)  # BodyReader limits the rest.
        before = self._unfinished.get(disconnect) or _Unfinished(0, monotonic())
        self._unfinished_bytes += received - before.received
        self._unfinished[disconnect] = _Unfinished(received, before.since)
        while self._unfinished_bytes > MAX_UNFINISHED_BYTES:
            self._evict(next(key for key, each in self._unfinished.items() if each.received))

    def mark_finished(self, disconnect: Callable[[], object]) -> None:
        if unfinished := self._unfinished.pop(disconnect, None):
            self._unfinished_bytes -= unfinished.received

    def _evict(self, disconnect: Callable[[], object]) -> None:
        metrics.REJECTED.labels("stalled").inc()
        self.mark_finished(disconnect)
        disconnect()

    async def _accept(self) -> None:
        while True:
            await self._wait_for_room()
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(self.listener)
            except OSError:
                await asyncio.sleep(0.05)  # Out of file descriptors, or reset while it queued.
                continue
            if self._is_full and self._unfinished:
                self._evict(next(iter(self._unfinished)))
            task = asyncio.create_task(self._handshake(client))
            self._handshakes[task] = monotonic()
            self.mark_unfinished(task.cancel, 0)
            task.add_done_callback(self._handshake_done)
            await asyncio.sleep(0)

    @property
    def _is_full(self) -> bool:
        return len(self._handshakes) + len(self.server_state.connections) >= MAX_CONNECTIONS

    async def _wait_for_room(self) -> None:
        """A client in the listener's backlog costs nothing, so only a stalled one makes way."""
        while (
            self.pacer.is_pausing
            or self._has_many_new_handshakes()
            or (self._is_full and not self._has_stalled_client())
        ):
            await asyncio.sleep(_ACCEPT_RETRY_SECONDS)

    def _has_many_new_handshakes(self) -> bool:
        """A handshake cannot be paused, and a whole review may arrive with the end of it."""
        starts = islice(reversed(self._handshakes.values()), _MAX_NEW_HANDSHAKES, None)
        return monotonic() - next(starts, -inf) < _NEW_HANDSHAKE_SECONDS

    def _has_stalled_client(self) -> bool:
        oldest = next(iter(self._unfinished.values()), None)
        if oldest is None:
            return False
        return monotonic() - max(oldest.since, self.pacer.resumed_at) > _STALLED_SECONDS

    async def _handshake(self, client: socket.socket) -> None:
        tls = self.config.ssl
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self._connection(self),
                client,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None,
                # A connection keeps its buffers until the client has closed it too.
                ssl_shutdown_timeout=RESERVATION_SECONDS if tls else None,
            )

    def _handshake_done(self, task: "asyncio.Task[None]") -> None:
        del self._handshakes[task]
        self.mark_finished(task.cancel)


class BoundedConnection(HttpToolsProtocol):
    def __init__(self, server: BoundedServer) -> None:
        super().__init__(server.config, server.server_state, server.lifespan.state)
        self.parser = RequestParser(self)
        self._server = server
        self._received = 0
        """Bytes of the current request."""
        self.has_headers = False
        self._is_idle = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._server.mark_unfinished(self._abort, 0)
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        if len(self.connections) > MAX_CONNECTIONS // 2:
            self.retire(0)  # Turn off keep-alive, to leave room for new connections.

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.mark_finished(self._abort)
        self._server.pacer.release(self)
        self._idle_timer.cancel()
        self._unset_keepalive_if_required()
        # Reference cycles would keep the buffers until the garbage collector ran.
        cast(RequestParser, self.parser).close()
        super().connection_lost(exc)
        self.cycle = None  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._is_idle = False
        if self._received > _LARGE_BUFFER_BYTES and len(self.connections) > _MAX_LARGE_BUFFERS:
            self.retire(0)
        received = self._received
        super().data_received(data)
        if len(self.pipeline) > _MAX_PIPELINED or (
            self._received > MAX_HEADER_BYTES and not self.has_headers
        ):
            metrics.REJECTED.labels("headers-too-large").inc()
            self._abort()
        elif self._received:
            self._server.mark_unfinished(self._abort, self._received)
        if self._received or received > _PACED_ABOVE_BYTES:
            self._reserve(received)

    def set_paused(self, paused: bool) -> None:
        # Others wait for a large body's turn to end, and BodyReader limits how many there are.
        if self.transport.is_closing() or (paused and self._received > LARGE_BODY_BYTES):
            return
        # After `pause_reading`, the TLS layer would go on reading into its own buffer.
        cast(Any, self.transport).set_read_buffer_limits(0 if paused else None)

    def shutdown(self) -> None:
        if self._received:
            self.retire(0)  # uvicorn would take it for idle until it has been given the headers.
        else:
            super().shutdown()

    def on_headers_complete(self) -> None:
        self.has_headers = True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.request_received()
        super().on_message_complete()

    def request_received(self) -> None:
        self._received, self.has_headers = 0, False
        self._server.mark_finished(self._abort)

    def _reserve(self, received: int) -> None:
        """Until the request is whole or, if the connection will be closed, until that is done."""
        if not self._received and monotonic() < self.deadline:
            self._server.pacer.release(self)
        elif self.has_headers or not self._received:
            size = max(received, int(dict(self.headers).get(b"content-length", LARGE_BODY_BYTES)))
            if size > _PACED_ABOVE_BYTES and self.scheme == "https":
                is_large = size > LARGE_BODY_BYTES
                self._server.pacer.reserve(self, _LARGE_BODY_RESERVATION if is_large else size)

    def _close_if_idle(self) -> None:
        """uvicorn's own idle timer starts only after a response that uvicorn has sent."""
        if self._is_idle:
            self.transport.close()
        else:
            self._is_idle = True
            self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _abort(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
