"""The FastAPI application on the dry-run port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BeforeValidator

from webhook import __version__, reports
from webhook.errors import InputError
from webhook.kube.namespace import INVALID_NAME, is_namespace_name
from webhook.server.body import BodyReader, RequestRejectedError
from webhook.server.dryrun.evaluator import Evaluator
from webhook.server.dryrun.request import MAX_BODY_BYTES, Job
from webhook.server.dryrun.run import DryRunReport, refuse
from webhook.text import quoted

RESPONSE_HEADERS = [
    ("content-security-policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
]
"""For the server to add to every response on this port."""

_TOO_LARGE = f"a dry run takes at most {MAX_BODY_BYTES >> 20} MiB; `plimsoll check` takes more"
_STATUSES = {
    "200": "The report, whether it allows or denies.",
    "400": "A parameter, the policy or some input is invalid: see `errors`.",
    "408": "The body could not be read in time.",
    "413": f"The body is over {MAX_BODY_BYTES >> 20} MiB, or past another limit.",
    "429": "Too many dry runs are waiting. Retry-After says when to try again.",
    "503": "The replica has not read its policy yet.",
    "default": "Plimsoll itself failed, with status 500.",
}
_TEXT = {"schema": {"type": "string"}}
_FILE = {"type": "string", "contentMediaType": "application/yaml"}
_FORM = {
    "type": "object",
    "required": ["manifest"],
    "additionalProperties": False,
    "properties": {
        "manifest": _FILE | {"description": "Objects, Lists or an AdmissionReview."},
        "policy": _FILE
        | {
            "description": "Tried in place of the live policy: a ResourcePolicy, its spec alone, "
            "the chart's values, or the ConfigMap that holds it."
        },
    },
}
# FastAPI cannot infer the body or the report: only the worker reads and writes them.
_REQUEST_BODY = {
    "required": True,
    "description": "YAML or JSON, whatever the content type: objects, Lists or an AdmissionReview. "
    "A ResourcePolicy among the documents is tried in place of the live one. "
    "A form takes the manifest and the policy apart.",
    "content": {
        "application/yaml": _TEXT,
        "application/json": {"schema": {"type": "object"}},
        "multipart/form-data": {"schema": _FORM},
    },
}
(_REPORT,), _SCHEMAS = msgspec.json.schema_components(
    [DryRunReport], ref_template="#/components/schemas/{name}"
)
_REPORT_CONTENT = {"application/json": {"schema": _REPORT}, "text/plain": _TEXT}

_STRICT = "A needed default is a violation. With `fix`, the defaults are written too."
_FIX = "Return the fixed manifest and its diff, as `fix`. The report is then of that manifest."
_Flag = Annotated[bool, BeforeValidator(lambda value: True if value == "" else value)]
"""A bare `?strict` turns it on."""


def create_app(evaluator: Evaluator) -> FastAPI:
    """Run it with the lifespan protocol on, which stops the worker."""
    bodies = BodyReader(MAX_BODY_BYTES, _TOO_LARGE)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await evaluator.close()

    # As a dependency, this holds the worker until the whole response has been sent.
    async def evaluate(
        request: Request,
        namespace: Annotated[str, Query(description="For objects that name none.")] = "default",
        strict: Annotated[_Flag, Query(description=_STRICT)] = False,
        fix: Annotated[_Flag, Query(description=_FIX)] = False,
    ) -> AsyncIterator[Response]:
        content_type = request.headers.get("content-type", "")
        job = Job(
            _accepts_only_text(request), _checked_namespace(namespace), strict, fix, content_type
        )
        async with (
            bodies.read(request.scope, request.receive) as body,
            # Once the body is read, `receive` returns only when the client disconnects.
            evaluator.run(job, body, disconnected=request.receive) as (status, length, chunks),
        ):
            yield StreamingResponse(chunks, status, {"content-length": str(length)}, job.media_type)

    app = FastAPI(
        title="Plimsoll dry run",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # These two pages load scripts from other sites.
        redoc_url=None,
        exception_handlers={RequestRejectedError: _reject, RequestValidationError: _reject_query},
    )

    @app.post(
        "/dry-run",
        operation_id="dryRun",
        summary="What the cluster would do to these manifests. Nothing is stored.",
        responses={
            status: {"description": description, "content": _REPORT_CONTENT}
            for status, description in _STATUSES.items()
        },
        openapi_extra={"requestBody": _REQUEST_BODY},
    )
    async def dry_run(response: Annotated[Response, Depends(evaluate)]) -> Response:
        return response

    app.mount("/styles", StaticFiles(directory=Path(reports.__file__).with_name("styles")))
    app.router.default = StaticFiles(directory=Path(__file__).with_name("playground"), html=True)
    app.openapi()["components"] = {"schemas": _SCHEMAS}
    return app


def _checked_namespace(namespace: str) -> str:
    if namespace and not is_namespace_name(namespace):
        cause = f"?namespace: {quoted(namespace)} {INVALID_NAME}"
        raise RequestRejectedError(400, "bad-query", cause)
    return namespace or "default"


def _accepts_only_text(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    return "text/plain" in accepted and "application/json" not in accepted


async def _reject(request: Request, error: RequestRejectedError) -> Response:
    job = Job(_accepts_only_text(request))
    _, report = refuse(job, InputError(str(error)))
    return Response(report, error.status, error.headers, job.media_type)


async def _reject_query(request: Request, error: RequestValidationError) -> Response:
    message = "; ".join(f"?{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    return await _reject(request, RequestRejectedError(400, "bad-query", message))
