"""The names and API paths of the objects that make up an installation."""

from typing import Any

NAME = "plimsoll"
"""Of the validating webhook configuration, the Service and the service account."""
BASELINE = "plimsoll-baseline"
TLS = "plimsoll-tls"

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
NAMESPACES = "/api/v1/namespaces"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
MUTATING = f"{_ADMISSION}/mutatingwebhookconfigurations/zzzz-{NAME}"
"""The API server calls mutating configurations in the order of their names."""
VALIDATING = f"{_ADMISSION}/validatingwebhookconfigurations/{NAME}"

Json = dict[str, Any]


def collection(namespace: str, resource: str, group: str = "") -> str:
    """The path of a namespace's objects of one built-in resource."""
    return f"{f'/apis/{group}' if group else '/api'}/v1/namespaces/{namespace}/{resource}"


def annotations_of(value: Json) -> dict[str, str]:
    annotations: dict[str, str] = value["metadata"].get("annotations", {})
    return annotations
