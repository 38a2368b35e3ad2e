"""The sockets and uvicorn settings of every port that Plimsoll serves."""

import socket
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from webhook.errors import InputError
from webhook.server.connections import BoundedConnection


def uvicorn_config(app: ASGIApp, http: Any = BoundedConnection, **more: Any) -> uvicorn.Config:
    return uvicorn.Config(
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
        **more,
    )


def listen(host: str, port: int, flag: str) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; see {flag}") from error
