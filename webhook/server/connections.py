"""Bounds on connections, so that clients that stall cannot use up a replica's memory.

uvicorn has none on handshakes or headers, and its `limit_concurrency` would refuse the newcomer
and keep those that stall. Here the one that has stalled longest makes room.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.server import metrics
from webhook.server.intake import LARGE_BODY

MOST_CONNECTIONS = 768
MOST_HEADER_BYTES = 64 << 10
MOST_UNFINISHED_BYTES = 10 << 20
"""Of requests that have begun. TLS and HTTP hold each such byte several times over."""
HANDSHAKE_SECONDS = 10
# A connection's TLS buffers stay as large as its largest request, so few such are kept alive.
_ROOMY, _MOST_ROOMY = 32 << 10, 64
_MOST_PIPELINED = 4


class Port(uvicorn.Server):
    """A uvicorn server that accepts for itself, since only then can it count handshakes."""

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, connection: type["Connection"]
    ) -> None:
        super().__init__(config)
        self._connection = connection
        self.listener = listener
        self._handshakes: set[asyncio.Task[None]] = set()
        self._unfinished: dict[Callable[[], object], int] = {}
        """What drops each client that owes us a request, oldest first, and what it has sent."""
        self._unfinished_bytes = 0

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

    def owes(self, drop: Callable[[], object], received: int) -> None:
        received = min(received, LARGE_BODY)  # Beyond that, the intake holds it back.
        self._unfinished_bytes += received - self._unfinished.get(drop, 0)
        self._unfinished[drop] = received
        while self._unfinished_bytes > MOST_UNFINISHED_BYTES:
            self._evict(next(each for each, held in self._unfinished.items() if held))

    def settled(self, drop: Callable[[], object]) -> None:
        self._unfinished_bytes -= self._unfinished.pop(drop, 0)

    def _evict(self, drop: Callable[[], object]) -> None:
        metrics.TURNED_AWAY.labels("stalled").inc()
        self.settled(drop)
        drop()

    async def _accept(self) -> None:
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(self.listener)
            except OSError:
                await asyncio.sleep(0.05)  # Out of file descriptors, or reset while it queued.
                continue
            held = len(self._handshakes) + len(self.server_state.connections)
            if held >= MOST_CONNECTIONS and self._unfinished:
                self._evict(next(iter(self._unfinished)))
            task = asyncio.create_task(self._greet(client))
            self._handshakes.add(task)
            self.owes(task.cancel, 0)
            task.add_done_callback(self._greeted)
            await asyncio.sleep(0)

    async def _greet(self, client: socket.socket) -> None:
        tls = self.config.ssl
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self._connection(self),
                client,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None,
            )

    def _greeted(self, task: "asyncio.Task[None]") -> None:
        self._handshakes.discard(task)
        self.settled(task.cancel)


class Connection(HttpToolsProtocol):
    def __init__(self, port: Port) -> None:
        super().__init__(port.config, port.server_state, port.lifespan.state)
        self._port = port
        self._received = 0
        """Of the request that is under way."""
        self.has_headers = False
        self._is_idle = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._port.owes(self._abort, 0)
        self._watch = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        if len(self.connections) > MOST_CONNECTIONS // 2:
            self.retire(0)  # Those that are kept alive must leave room for those that are not.

    def connection_lost(self, exc: Exception | None) -> None:
        self._port.settled(self._abort)
        self._watch.cancel()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._is_idle = False
        if self._received > _ROOMY and len(self.connections) > _MOST_ROOMY:
            self.retire(0)
        super().data_received(data)
        if len(self.pipeline) > _MOST_PIPELINED or (
            self._received > MOST_HEADER_BYTES and not self.has_headers
        ):
            metrics.TURNED_AWAY.labels("headers-too-large").inc()
            self._abort()
        elif self._received:
            self._port.owes(self._abort, self._received)

    def on_headers_complete(self) -> None:
        self.has_headers = True
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.request_received()
        super().on_message_complete()

    def request_received(self) -> None:
        self._received, self.has_headers = 0, False
        self._port.settled(self._abort)

    def _close_if_idle(self) -> None:
        """uvicorn times only the silence after its own responses, with a new timer for each."""
        if self._is_idle:
            self.transport.close()
        else:
            self._is_idle = True
            self._watch = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _abort(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
