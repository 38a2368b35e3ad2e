"""What `audit` and `capacity` read of a cluster, whether it is live or saved in files."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Raw, Struct

from webhook.audit.owners import Controller, goes_between
from webhook.capacity.objects import Node, StoredMeta, StoredPod
from webhook.capacity.placement import RuntimeClass
from webhook.cluster.objects import Meta
from webhook.errors import InputError
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.namespace import Namespace
from webhook.kube.workloads import POD, WorkloadKind
from webhook.text import quoted

if TYPE_CHECKING:
    from webhook.cluster.installation import Installation

T = TypeVar("T")


class Kind(NamedTuple):
    group: str
    kind: str
    resource: str
    built_in: bool = True


NODE = Kind("", "Node", "nodes")
NAMESPACE = Kind("", "Namespace", "namespaces")
LIMIT_RANGE = Kind("", "LimitRange", "limitranges")
RUNTIME_CLASS = Kind("node.k8s.io", "RuntimeClass", "runtimeclasses")


class Bar(Protocol):
    total: int | None

    def advance(self, steps: int = 1) -> None: ...


Progress = Callable[[str], AbstractContextManager[Bar]]
"""Starts a progress bar with this label."""


class _Object(Struct, gc=False):
    metadata: StoredMeta


_read_object = msgspec.json.Decoder(_Object).decode


class Inventory(ABC):
    """Lists come one object at a time, so that memory does not grow with the cluster."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    @abstractmethod
    def _list(
        self,
        kind: Kind | WorkloadKind,
        read: Callable[[Raw], T],
        namespace: str | None = None,
        node: str | None = None,
    ) -> Iterator[T]:
        """`namespace` and `node` only save work: objects from elsewhere may come as well."""

    @abstractmethod
    def _read_installation(self) -> "Installation | None": ...

    @cached_property
    def installation(self) -> "Installation | None":
        return self._read_installation()

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt that this is the whole cluster."""
        return []

    def nodes(self) -> Iterator[Node]:
        return self._list(NODE, msgspec.json.Decoder(Node).decode)

    def pods(self, node: str | None = None) -> Iterator[StoredPod]:
        return self._list(POD, msgspec.json.Decoder(StoredPod).decode, node=node)

    def controllers(
        self, workloads: Iterable[WorkloadKind], namespace: str | None
    ) -> Iterator[Controller]:
        for workload in sorted(workloads, key=goes_between):
            if workload != POD:
                yield from self._list(
                    workload, partial(Controller.read, workload), namespace=namespace
                )

    def runtime_class(self, name: str) -> RuntimeClass | None:
        classes = self._list(RUNTIME_CLASS, msgspec.json.Decoder(RuntimeClass).decode)
        return {each.metadata.get("name"): each for each in classes}.get(name)

    def namespace_names(self) -> list[str]:
        return [meta.name for meta in self._namespace_metas(labels_matter=False)]

    def namespaces(self, *, labels_matter: bool) -> dict[str, Namespace]:
        """As the webhooks see them. `labels_matter` if the policy selects by them."""
        ranges: defaultdict[str, list[LimitRange]] = defaultdict(list)
        for home, limit_range in self._list(LIMIT_RANGE, _read_limit_range):
            ranges[home].append(limit_range)
        installation = self.installation
        return {
            meta.name: installation.namespace(meta, ranges[meta.name])
            if installation
            else Namespace.named(meta.name, meta.labels, ranges[meta.name])
            for meta in self._namespace_metas(labels_matter=labels_matter or bool(installation))
        }

    def _namespace_metas(self, *, labels_matter: bool) -> list[Meta]:
        return list(self._list(NAMESPACE, _read_namespace))


def _read_namespace(raw: Raw) -> Meta:
    meta = _read_object(raw).metadata
    labels = {key: value or "" for key, value in (meta.labels or {}).items()}
    return Meta(meta.name, creation_timestamp=meta.creation_timestamp or "", labels=labels)


def _read_limit_range(raw: Raw) -> tuple[str, LimitRange]:
    home = _read_object(raw).metadata.home
    try:
        return home, read_limit_range(msgspec.json.decode(raw))
    except InputError as error:
        raise InputError(f"in namespace {quoted(home)}, {error}") from error
