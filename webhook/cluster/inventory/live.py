"""A live cluster's objects, a page at a time. It only ever gets and lists."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from msgspec import Raw, Struct

from webhook.cluster.client import ApiError, Client
from webhook.cluster.installation import (
    Installation,
    read_installation,
    read_switched_off_installation,
)
from webhook.cluster.inventory.base import (
    LIVE_POLICY,
    NAMESPACE_LABELS,
    Decode,
    Inventory,
    Listable,
    T,
)
from webhook.cluster.objects import NAMESPACES
from webhook.errors import InputError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.meta import KubeObject, ObjectMeta
from webhook.reports.progress import Progress

_SWITCH = "Plimsoll's ClusterRoleBinding or Deployment, which would show the emergency switch"


class _Version(Struct, rename="camel"):
    group_version: str


class _Group(Struct):
    versions: list[_Version]
    """The preferred one comes first."""


class _Resource(Struct):
    name: str


class _Resources(Struct):
    resources: list[_Resource] | None = None


class LiveInventory(Inventory):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self.name = client.name
        self.client: Client = client

    def installation(self, *, is_optional: bool = False) -> Installation | None:
        with self._tolerate_refusal(LIVE_POLICY, when=is_optional):
            if installation := read_installation(self.client):
                return installation
            with self._tolerate_refusal(_SWITCH):
                return read_switched_off_installation(self.client)
        return None

    def namespace_objects(
        self, only: Sequence[str] = (), *, needs_labels: bool = False
    ) -> list[KubeObject]:
        try:
            return super().namespace_objects()
        except ApiError as error:
            if error.status != 403 or not only:
                raise
        return list(filter(None, map(self._namespace, only)))

    def _namespace(self, name: str) -> KubeObject | None:
        with self._tolerate_refusal(NAMESPACE_LABELS):
            return self.client.find(f"{NAMESPACES}/{quote(name, safe='')}", KubeObject)
        return KubeObject(metadata=ObjectMeta(name))

    @contextmanager
    def _tolerate_refusal(self, what: str, *, when: bool = True) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status != 403 or not when:
                raise
            self.refused.add(what)

    def list_objects(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        if (root := self._root(kind)) is None:
            return
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        selector = f"spec.nodeName={node}" if node else getattr(kind, "selector", "")
        query: dict[str, Any] = {"fieldSelector": selector} if selector else {}
        with Progress(f"Reading {kind.resource}") as bar:
            for page in self.client.pages(f"{root}{scope}/{kind.resource}", Raw, **query):
                items, remaining = page.items or [], page.metadata.remaining_item_count
                if bar.total is None and remaining is not None:
                    bar.total = len(items) + remaining
                for raw in items:
                    try:
                        yield decode(raw)
                    except (InputError, *DECODE_ERRORS) as error:
                        self._leave_out(kind, raw, error)
                bar.advance(len(items))

    def _root(self, kind: Listable) -> str | None:
        """None for a custom kind that this cluster does not have."""
        if kind.built_in:
            return f"/apis/{kind.group}/v1" if kind.group else "/api/v1"
        group = self.client.find(f"/apis/{kind.group}", _Group)
        for version in group.versions if group else ():
            root = f"/apis/{version.group_version}"
            served = self.client.get(root, _Resources).resources or ()
            if any(resource.name == kind.resource for resource in served):
                return root
        return None
