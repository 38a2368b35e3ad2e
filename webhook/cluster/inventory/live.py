"""A live cluster's objects, a page at a time. It only ever gets and lists."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Raw, Struct

from webhook.cluster.client import Client
from webhook.cluster.installation import Installation, read_installation
from webhook.cluster.inventory.base import Inventory, Kind, Progress, T
from webhook.errors import ClusterError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.workloads import WorkloadKind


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
    def __init__(self, client: Client, progress: Progress) -> None:
        super().__init__(progress)
        self._client = client

    def _read_installation(self) -> Installation | None:
        return read_installation(self._client)

    def _list(
        self,
        kind: Kind | WorkloadKind,
        read: Callable[[Raw], T],
        namespace: str | None = None,
        node: str | None = None,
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
                    yield from map(read, items)
                except DECODE_ERRORS as error:
                    raise ClusterError(f"cannot read the {kind.resource}: {error}") from error
                bar.advance(len(items))

    def _root(self, kind: Kind | WorkloadKind) -> str | None:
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
