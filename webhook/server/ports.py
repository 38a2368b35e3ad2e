"""Opening a port, and the probes and metrics that each of Plimsoll's pods serves on one."""

import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp

from webhook.errors import InputError
from webhook.server.connections import HANDSHAKE_SECONDS, BoundedConnection, BoundedServer

_RECEIVE_BUFFER_BYTES = 64 << 10


def open_port(
    app: ASGIApp, host: str, port: int, flag: str, http: Any = BoundedConnection, **settings: Any
) -> BoundedServer:
    """`flag` is the option that an error names. `settings` are uvicorn's."""
    config = uvicorn.Config(
        app,
        ws="none",
        interface="asgi3",
        http=http,
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        # Longer than the API server's 90 s, or it could send on a connection that we are closing.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=5,
        **settings,
    )
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; see {flag}") from error
    # Left to grow, it lets the kernel, and then each read, hold megabytes for a connection.
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
    if sys.platform == "linux":
        # A client that has sent nothing yet waits in the kernel, and takes no connection.
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, HANDSHAKE_SECONDS)
    return BoundedServer(config, bound)


def open_ops_port(host: str, port: int, is_ready: Callable[[], bool]) -> BoundedServer:
    # Handlers are async so that they share the reviews' event loop, and stall if it does.
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def readyz() -> Response:
        return PlainTextResponse("ok\n") if is_ready() else PlainTextResponse("starting\n", 503)

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return open_port(app, host, port, "--ops-port")
