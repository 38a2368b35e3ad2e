"""A live cluster's objects, a page at a time. It only ever gets and lists."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from webhook.cluster.client import Client
from webhook.cluster.installation import Installation, read_installation
from webhook.cluster.inventory.base import Decode, Inventory, Listable, StartProgress, T
from webhook.errors import ClusterError
from webhook.kube.decoding import DECODE_ERRORS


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
    def __init__(self, client: Client, progress: StartProgress) -> None:
        super().__init__(progress)
        self._client = client

    def installation(self) -> Installation | None:
        return read_installation(self._client)

    def _list(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        if (root := self._root(kind)) is None:
            return
        scope = f"/namespaces/{namespace}" if namespace else ""
        query: dict[str, Any] = {"fieldSelector": f"spec.nodeName={node}"} if node else {}
        with self._progress(f"Reading {kind.resource}") as bar:
            for page in self._client.pages(f"{root}{scope}/{kind.resource}", Raw, **query):
                items, remaining = page.items or [], page.metadata.remaining_item_count
                if bar.total is None and remaining is not None:
                    bar.total = len(items) + remaining
                try:
                    yield from map(decode, items)
                except DECODE_ERRORS as error:
                    raise ClusterError(f"cannot read the {kind.resource}: {error}") from error
                bar.advance(len(items))

    def _root(self, kind: Listable) -> str | None:
        """None for a custom kind that this cluster does not have."""
        if kind.built_in:
            return f"/apis/{kind.group}/v1" if kind.group else "/api/v1"
        group = self._client.find(f"/apis/{kind.group}", _Group)
        for version in group.versions if group else ():
            root = f"/apis/{version.group_version}"
            served = self._client.get(root, _Resources).resources or ()
            if any(resource.name == kind.resource for resource in served):
                return root
        return None
