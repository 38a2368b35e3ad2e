"""One process, one event loop, three ports."""

import asyncio
import gc
import logging
from dataclasses import dataclass
from threading import Event

from prometheus_client import REGISTRY

from webhook.server import logs, metrics
from webhook.server.dryrun import app as dry_run
from webhook.server.dryrun.evaluator import Evaluator
from webhook.server.ports import open_ops_port, open_port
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
    evaluator = Evaluator(provider)
    admission = open_port(
        Webhooks(provider, options.max_review_mib << 20, evaluator.suspended),
        options.host,
        options.port,
        "--port",
        http=ReviewConnection,
        lifespan="off",
        ssl_context_factory=lambda *_: tls.context,
        timeout_lame_duck=options.lame_duck,
    )
    probes = open_ops_port(options.host, options.ops_port, lambda: provider.ready and tls.loaded)
    playground = open_port(
        dry_run.create_app(evaluator),
        options.dry_run_host,
        options.dry_run_port,
        "--dry-run-port",
        headers=dry_run.RESPONSE_HEADERS,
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
