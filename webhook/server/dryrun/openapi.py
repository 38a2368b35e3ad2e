"""The OpenAPI document, whose schemas come from the types that are sent."""

from typing import Any

import msgspec

from webhook import __version__
from webhook.reports.check.as_json import Verdict
from webhook.server.dryrun.job import MOST_BYTES

_STATUSES = {
    "200": "The verdict, whether it allows or denies.",
    "400": "Some input could not be read: see `errors`. `results` holds the rest.",
    "408": "The body did not arrive, or get its turn, in time.",
    "413": f"The body is over {MOST_BYTES >> 20} MiB, or past another limit.",
    "429": "Too many dry runs are waiting. Retry-After says when to try again.",
    "500": "Plimsoll itself failed.",
    "503": "The replica has not read its policy yet.",
}
_PARAMETERS = {
    "namespace": ("string", "default", "The namespace of objects that name none."),
    "strict": ("boolean", False, "Count a needed default as a violation."),
}
_BODY = (
    "YAML or JSON, whatever the content type: objects, Lists or an AdmissionReview. "
    "A ResourcePolicy among the documents is tried in place of the live one."
)


def document() -> dict[str, Any]:
    (verdict,), schemas = msgspec.json.schema_components(
        [Verdict], ref_template="#/components/schemas/{name}"
    )
    text = {"schema": {"type": "string"}}
    content = {"application/json": {"schema": verdict}, "text/plain": text}
    operation = {
        "operationId": "dryRun",
        "summary": "What the cluster would do to these manifests. Nothing is stored.",
        "parameters": [
            {"name": name, "in": "query", "description": about}
            | {"schema": {"type": kind, "default": default}}
            for name, (kind, default, about) in _PARAMETERS.items()
        ],
        "requestBody": {
            "required": True,
            "description": _BODY,
            "content": {
                "application/yaml": text,
                "application/json": {"schema": {"type": "object"}},
            },
        },
        "responses": {
            status: {"description": about, "content": content}
            for status, about in _STATUSES.items()
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Plimsoll dry run", "version": __version__},
        "paths": {"/dry-run": {"post": operation}},
        "components": {"schemas": schemas},
    }
