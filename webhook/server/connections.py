"""Bounds that uvicorn does not put on connections: their number, and the size of their headers."""

import asyncio
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.server import metrics

MOST_CONNECTIONS = 512
MOST_HEADER_BYTES = 64 << 10


class BoundedConnection(HttpToolsProtocol):
    """uvicorn's own `limit_concurrency` would refuse the newcomer and keep those that stall."""

    _heard = 0.0
    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MOST_CONNECTIONS:
            others = cast("set[BoundedConnection]", self.connections)
            # One that has never had an answer goes before any that the API server is keeping.
            min(others, key=lambda other: (other._has_been_answered(), other._heard))._drop(
                "too-many-connections"
            )
        self._heard = self.loop.time()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._heard = self.loop.time()
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope and not self.pipeline:
            self._header_bytes = 0
            return
        self._header_bytes += len(data)
        if self._header_bytes > MOST_HEADER_BYTES:
            self._drop("headers-too-large")

    def _has_been_answered(self) -> bool:
        return self.cycle is not None and self.cycle.response_complete

    def _drop(self, cause: str) -> None:
        metrics.TURNED_AWAY.labels(cause).inc()
        self.connections.discard(self)
        self.transport.abort()
