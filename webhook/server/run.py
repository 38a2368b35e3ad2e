"""One process, one event loop, three ports."""

import asyncio
import gc
import logging
import socket
from dataclasses import dataclass
from threading import Event
from typing import Any

import uvicorn
from prometheus_client import REGISTRY
from starlette.types import ASGIApp

from webhook.errors import InputError
from webhook.server import logs, metrics, ops
from webhook.server.connections import BoundedConnection, BoundedServer
from webhook.server.dryrun import app as dry_run
from webhook.server.provider import Provider
from webhook.server.shortcut import ReviewConnection
from webhook.server.tls import CertificateWatcher
from webhook.server.webhooks import Webhooks

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Flags of `plimsoll serve`, whose help describes them."""

    host: str
    port: int
    ops_port: int
    dry_run_host: str
    dry_run_port: int
    max_review_mib: int
    lame_duck: int


def serve(provider: Provider, options: ServerOptions) -> None:
    """Run until SIGTERM or Ctrl-C."""
    logs.start()
    tls = CertificateWatcher(provider)
    REGISTRY.register(metrics.PolicyInfo(provider))
    admission = BoundedServer(
        _config(
            Webhooks(provider, options.max_review_mib << 20),
            http=ReviewConnection,
            lifespan="off",
            ssl_context_factory=lambda *_: tls.context,
            timeout_lame_duck=options.lame_duck,
        ),
        _listen(options.host, options.port, "--port"),
    )
    probes = BoundedServer(
        _config(ops.create_app(lambda: provider.ready and tls.loaded)),
        _listen(options.host, options.ops_port, "--ops-port"),
    )
    playground = BoundedServer(
        _config(dry_run.create_app(provider), headers=dry_run.RESPONSE_HEADERS),
        _listen(options.dry_run_host, options.dry_run_port, "--dry-run-port"),
    )

    async def main() -> None:
        stop = Event()
        provider.start(stop)
        watching = asyncio.create_task(tls.run())
        with admission.capture_signals():
            urls = {"dry_run": playground.url, "webhooks": admission.url, "ops": probes.url}
            log.info("serving", extra=urls)
            # The other ports stay open until the admission port has closed.
            others = asyncio.gather(probes.serve(), playground.serve())
            await admission.serve()
            probes.should_exit = playground.should_exit = True
            await others
            watching.cancel()
            stop.set()
            log.info("stopped")
            logs.flush()

    gc.freeze()  # Imported modules are never freed, so the collector need not walk them.
    with asyncio.Runner(loop_factory=admission.config.get_loop_factory()) as runner:
        runner.run(main())


def _config(app: ASGIApp, http: Any = BoundedConnection, **more: Any) -> uvicorn.Config:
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


def _listen(host: str, port: int, flag: str) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; see {flag}") from error
