"""The objects that make up an installation: their names, and the fields that we read."""

from typing import Any

from msgspec import Struct

NAME = "plimsoll"
"""Of the webhook configurations, the Service and the service account."""
BASELINE = "plimsoll-baseline"
TLS = "plimsoll-tls"

NAMESPACES = "/api/v1/namespaces"
MUTATING = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
VALIDATING = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

Json = dict[str, Any]


class Meta(Struct, frozen=True, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str = ""
    """Always in UTC and whole seconds, so the order of the text is the order in time."""
    labels: dict[str, str] = {}


class Object(Struct, frozen=True):
    metadata: Meta


class Owner(Struct, frozen=True):
    uid: str


class OwnedMeta(Meta, frozen=True):
    owner_references: tuple[Owner, ...] = ()


class ConfigMap(Object, frozen=True):
    metadata: OwnedMeta
    data: dict[str, str] = {}


class Secret(Object, frozen=True):
    data: dict[str, bytes] = {}


def collection(namespace: str, resource: str, group: str = "") -> str:
    """The path of a namespace's objects of one built-in resource."""
    return f"{f'/apis/{group}' if group else '/api'}/v1/namespaces/{namespace}/{resource}"


def annotations_of(value: Json) -> dict[str, str]:
    annotations: dict[str, str] = value["metadata"].get("annotations", {})
    return annotations
