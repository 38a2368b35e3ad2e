"""One process, one event loop, three ports."""

import asyncio
import gc
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from prometheus_client import REGISTRY
from starlette.types import ASGIApp

from webhook.errors import InputError
from webhook.server import logs, metrics, ops
from webhook.server.connections import Connection, Port
from webhook.server.dryrun import app as dry_run
from webhook.server.shortcut import ReviewConnection
from webhook.server.source import Source
from webhook.server.tls import LiveContext
from webhook.server.webhooks import Webhooks

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str
    """For the admission and ops ports. Empty means every interface."""
    port: int
    ops_port: int
    dry_run_host: str
    dry_run_port: int
    max_body: int
    lame_duck: int
    """Seconds to go on answering after SIGTERM, while the Service stops sending to us."""


def serve(source: Source, options: Options) -> None:
    """Run until SIGTERM or Ctrl-C."""
    logs.start()
    tls = LiveContext()
    if source.certificate is not None:
        tls.load(source.certificate)
    REGISTRY.register(metrics.PolicyInForce(source))

    admission = _Leader(
        _config(
            Webhooks(source, options.max_body),
            ssl_context_factory=lambda *_: tls.context,
            timeout_lame_duck=options.lame_duck,
        ),
        _listen(options.host, options.port, "--port"),
        ReviewConnection,
    )
    probes = _Follower(
        _config(ops.create_app(lambda: source.ready and tls.loaded)),
        _listen(options.host, options.ops_port, "--ops-port"),
        Connection,
    )
    playground = _Follower(
        _config(dry_run.create_app(source), lifespan="on"),
        _listen(options.dry_run_host, options.dry_run_port, "--dry-run-port"),
        Connection,
    )
    admission.followers = (probes, playground)
    urls = {
        "dry_run": _url("http", playground.listener),
        "webhooks": _url("https", admission.listener),
        "ops": _url("http", probes.listener),
    }

    async def main() -> None:
        following = asyncio.create_task(_follow_certificate(source, tls))
        log.info("serving", extra=urls)
        await admission.serve()
        following.cancel()

    source.start()
    gc.freeze()  # What has been imported lives for good, so the collector need not walk it.
    try:
        with asyncio.Runner(loop_factory=admission.config.get_loop_factory()) as runner:
            runner.run(main())
    finally:
        source.stop()


class _Follower(Port):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class _Leader(Port):
    """Takes the signals, and keeps the other ports open until its own has closed."""

    followers: tuple[_Follower, ...]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._tasks = [asyncio.create_task(follower.serve()) for follower in self.followers]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        for follower in self.followers:
            follower.should_exit = True
        await asyncio.gather(*self._tasks)
        log.info("stopped")
        logs.flush()


def _config(app: ASGIApp, lifespan: Any = "off", **more: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        ws="none",
        interface="asgi3",
        lifespan=lifespan,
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


def _listen(host: str, port: int, flag: str) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; see {flag}") from error


def _url(scheme: str, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


async def _follow_certificate(source: Source, tls: LiveContext) -> None:
    while True:
        tls.follow(source.certificate)
        await asyncio.sleep(0.1)
