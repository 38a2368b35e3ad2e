"""Limits on connections, so that stalled clients cannot use up a replica's memory.

uvicorn does not limit handshakes or headers, and its `limit_concurrency` would refuse new clients
and keep the stalled ones. Here the client that has been stalled longest is disconnected instead.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.server import metrics
from webhook.server.parser import RequestParser

MAX_CONNECTIONS = 112
"""This is what bounds memory: TLS and HTTP can buffer most of a MiB for each connection."""
_MAX_HEADER_BYTES = 64 << 10
_MAX_HEADERS = 100
_MAX_PIPELINED = 4
HANDSHAKE_SECONDS = 10
_CLOSE_SECONDS = 0.5
_STALLED_SECONDS = 3
_STALLED_SECONDS_IN_A_FLOOD = 0.5
"""Once nearly all new clients stall, waiting longer would leave the others in the backlog."""
_ACCEPT_RETRY_SECONDS = 0.005


class BoundedServer(uvicorn.Server):
    """A uvicorn server with its own accept loop, which lets it count TLS handshakes."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        self._connection = cast(type[BoundedConnection], config.http)
        self.listener = listener
        self._handshakes: set[asyncio.Task[None]] = set()
        self.unfinished: dict[Callable[[], object], float] = {}
        """When each unfinished handshake or request began, oldest first. The key disconnects it."""
        self._stalled_surplus = 0
        """Rises with each new client that stalls, and falls faster with each that does not."""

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

    def count_client(self, *, stalled: bool) -> None:
        surplus = self._stalled_surplus + (1 if stalled else -4)
        self._stalled_surplus = min(max(surplus, 0), MAX_CONNECTIONS)

    async def _accept(self) -> None:
        while True:
            # A client in the listener's backlog costs nothing, so only a stalled one makes way.
            while self._is_full and not self._stalled_client():
                await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(self.listener)
            except OSError:
                await asyncio.sleep(0.05)  # Out of file descriptors, or reset while it queued.
                continue
            if self._is_full and (disconnect := self._stalled_client()):
                metrics.REJECTED.labels("stalled").inc()
                self.count_client(stalled=True)
                del self.unfinished[disconnect]
                disconnect()
            task = asyncio.create_task(self._handshake(client))
            self._handshakes.add(task)
            self.unfinished[task.cancel] = monotonic()
            task.add_done_callback(self._handshake_done)
            await asyncio.sleep(0)

    @property
    def _is_full(self) -> bool:
        return len(self._handshakes) + len(self.server_state.connections) >= MAX_CONNECTIONS

    def _stalled_client(self) -> Callable[[], object] | None:
        is_flood = self._stalled_surplus > MAX_CONNECTIONS // 2
        patience = _STALLED_SECONDS_IN_A_FLOOD if is_flood else _STALLED_SECONDS
        oldest = next(iter(self.unfinished), None)
        return oldest if oldest and monotonic() - self.unfinished[oldest] > patience else None

    async def _handshake(self, client: socket.socket) -> None:
        tls = self.config.ssl
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self._connection(self),
                client,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None,
                # A connection keeps its buffers until the client has closed it too.
                ssl_shutdown_timeout=_CLOSE_SECONDS if tls else None,
            )

    def _handshake_done(self, task: "asyncio.Task[None]") -> None:
        self._handshakes.remove(task)
        self.unfinished.pop(task.cancel, None)


class BoundedConnection(HttpToolsProtocol):
    def __init__(self, server: BoundedServer) -> None:
        super().__init__(server.config, server.server_state, server.lifespan.state)
        self.parser = RequestParser(self)
        self._server = server
        self._received = 0
        """Bytes of the current request."""
        self.has_headers = False
        self._is_idle = False
        self._is_new = True

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._server.unfinished[self._abort] = monotonic()
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        if self.scheme == "https":
            # After `pause_reading`, the TLS layer goes on reading until it holds this much.
            transport.set_read_buffer_limits(1)
        if len(self.connections) > MAX_CONNECTIONS // 2:
            self.retire(0)  # Turn off keep-alive, to leave room for new connections.

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.unfinished.pop(self._abort, None)
        self._idle_timer.cancel()
        self._unset_keepalive_if_required()
        # Reference cycles would keep the buffers until the garbage collector ran.
        cast(RequestParser, self.parser).close()
        super().connection_lost(exc)
        self.cycle = None  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._is_idle = False
        super().data_received(data)
        if (
            len(self.pipeline) > _MAX_PIPELINED
            or len(self.headers or ()) > _MAX_HEADERS
            or (self._received > _MAX_HEADER_BYTES and not self.has_headers)
        ):
            metrics.REJECTED.labels("headers-too-large").inc()
            self._abort()
        elif self._received:
            self._server.unfinished.setdefault(self._abort, monotonic())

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
        self._server.unfinished.pop(self._abort, None)
        if self._is_new:
            self._is_new = False
            self._server.count_client(stalled=False)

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
        # Parsed, these are many times their size, and other connections are read before this ends.
        self.pipeline.clear()
        if self.headers:
            self.headers.clear()
