"""The application on the dry-run port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

import msgspec
from fastapi import FastAPI, Response
from starlette.routing import Route

from webhook.server.dryrun import openapi
from webhook.server.dryrun.endpoint import DryRun
from webhook.server.dryrun.evaluator import Evaluator
from webhook.server.source import Source

_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
    "json": "application/json",
}
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def create_app(source: Source) -> FastAPI:
    """Run it with the lifespan protocol on, which stops the worker."""
    evaluator = Evaluator(source)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await evaluator.close()

    pages = {page.name: page.read_bytes() for page in (files(__package__) / "playground").iterdir()}
    pages["openapi.json"] = msgspec.json.encode(openapi.document())
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.router.routes.append(Route("/dry-run", DryRun(evaluator), methods=["POST"]))
    for name, content in pages.items():
        page = Response(content, headers=_HEADERS, media_type=_TYPES[name.rpartition(".")[2]])
        app.router.routes.append(
            Route(f"/{name.removesuffix('index.html')}", page, methods=["GET"])
        )
    return app
