"""The continuous audit's process, with one port for metrics and one for the page."""

import asyncio
import gc
import gzip
import io
import logging
import threading
from collections.abc import Callable
from functools import partial

from fastapi import FastAPI, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from prometheus_client import REGISTRY

from webhook.continuous.auditor import ContinuousAuditor
from webhook.server import logs
from webhook.server.ports import open_ops_port, open_port

log = logging.getLogger("plimsoll.audit")

_LOOPBACK = "127.0.0.1"
_CHUNK_BYTES = 1 << 20


def serve(auditor: ContinuousAuditor, host: str, ops_port: int, page_port: int) -> None:
    """Run until SIGTERM or Ctrl-C."""
    logs.start()
    REGISTRY.register(auditor.metrics)
    # It is ready before its first pass, which an install or an upgrade should not wait for.
    probes = open_ops_port(host, ops_port, lambda: True)
    # The page names every team's workloads and asks for no login, so it is never on `host`.
    pages = open_port(page_app(lambda: auditor.gzipped_page), _LOOPBACK, page_port, "--page-port")

    async def main() -> None:
        stop = threading.Event()
        with probes.capture_signals():
            log.info("serving", extra={"ops": probes.url, "page": pages.url})
            threading.Thread(target=auditor.run, args=[stop], daemon=True).start()
            serving = asyncio.create_task(pages.serve())
            await probes.serve()
            stop.set()
            pages.should_exit = True
            await serving
            log.info("stopped")
            logs.flush()

    gc.freeze()  # Imported modules are never freed, so the collector need not walk them.
    asyncio.run(main())


def page_app(gzipped_page: Callable[[], bytes | None]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # Otherwise a website could point its own name at a forwarded port, and read the page.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", _LOOPBACK, "[::1]"])

    @app.get("/")
    async def latest(request: Request) -> Response:
        if (page := gzipped_page()) is None:
            text = "No pass has finished yet. If this lasts, the log says why.\n"
            return PlainTextResponse(text, 503, {"Refresh": "5"})
        headers = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(page, 200, headers | {"Content-Encoding": "gzip"}, "text/html")
        read = partial(gzip.GzipFile(fileobj=io.BytesIO(page)).read, _CHUNK_BYTES)
        return StreamingResponse(iter(read, b""), 200, headers, "text/html")

    return app
