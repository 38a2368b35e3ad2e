"""What `audit` and `capacity` read of a cluster, whether it is live or saved in files."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Raw

from webhook.cluster.installation import Installation
from webhook.errors import InputError
from webhook.kube.controller import StoredWorkload, is_intermediate
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.meta import KubeObject
from webhook.kube.namespace import Namespace
from webhook.kube.node import Node, RuntimeClass
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.policy import Policy
from webhook.text import did_you_mean, quoted

T = TypeVar("T")


class ApiResource(NamedTuple):
    group: str
    kind: str
    resource: str
    built_in: bool = True


NODE = ApiResource("", "Node", "nodes")
NAMESPACE = ApiResource("", "Namespace", "namespaces")
LIMIT_RANGE = ApiResource("", "LimitRange", "limitranges")
RUNTIME_CLASS = ApiResource("node.k8s.io", "RuntimeClass", "runtimeclasses")


class ProgressBar(Protocol):
    total: int | None

    def advance(self, steps: int = 1) -> None: ...


StartProgress = Callable[[str], AbstractContextManager[ProgressBar]]
"""Starts a progress bar with this label."""
Listable = ApiResource | WorkloadKind
Decode = Callable[[Raw], T]
_decode_metadata = msgspec.json.Decoder(KubeObject).decode


class Inventory(ABC):
    """Lists come one object at a time, so that memory does not grow with the cluster."""

    from_files = False

    def __init__(self, progress: StartProgress) -> None:
        self._progress = progress

    @abstractmethod
    def _list(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        """`namespace` and `node` only save work: objects from elsewhere may come as well."""

    @abstractmethod
    def installation(self) -> Installation | None: ...

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt that this is the whole cluster."""
        return []

    def nodes(self) -> Iterator[Node]:
        return self._list(NODE, msgspec.json.Decoder(Node).decode)

    def pods(self, node: str = "") -> Iterator[StoredPod]:
        return self._list(POD, msgspec.json.Decoder(StoredPod).decode, node=node)

    def workloads(self, policy: Policy, namespace: str | None) -> Iterator[StoredWorkload]:
        """Those of every kind that the policy covers, with the intermediate kinds last."""
        for kind in sorted(policy.workloads.values(), key=is_intermediate):
            if kind != POD:
                yield from self._list(kind, partial(StoredWorkload.read, kind), namespace or "")

    def runtime_class(self, name: str) -> RuntimeClass | None:
        classes = self._list(RUNTIME_CLASS, msgspec.json.Decoder(RuntimeClass).decode)
        return {each.name: each for each in classes}.get(name)

    def namespace_objects(self, *, needs_labels: bool = False) -> list[KubeObject]:
        return list(self._list(NAMESPACE, _decode_metadata))

    def namespaces(self, installation: Installation | None, policy: Policy) -> dict[str, Namespace]:
        """As the webhooks see them, with their LimitRanges."""
        ranges: defaultdict[str, list[LimitRange]] = defaultdict(list)
        for namespace, limit_range in self._list(LIMIT_RANGE, _decode_limit_range):
            ranges[namespace].append(limit_range)
        needs_labels = policy.reads_namespace_labels or bool(installation)
        return {
            each.name: installation.namespace(each, ranges[each.name])
            if installation
            else Namespace.named(each.name, each.labels, ranges[each.name])
            for each in self.namespace_objects(needs_labels=needs_labels)
        }


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    """A typo in a name must not give an empty report that looks like a clean one."""
    if name is not None and name not in known:
        raise InputError(f"there is no {kind} {quoted(name)}{did_you_mean(name, known)}")


def _decode_limit_range(raw: Raw) -> tuple[str, LimitRange]:
    namespace = _decode_metadata(raw).namespace
    try:
        return namespace, read_limit_range(msgspec.json.decode(raw))
    except InputError as error:
        raise InputError(f"in namespace {quoted(namespace)}, {error}") from error
