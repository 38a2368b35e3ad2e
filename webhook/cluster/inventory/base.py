"""What `audit` and `capacity` read of a cluster, whether it is live or saved in files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from webhook.cluster.installation import Installation
from webhook.errors import InputError
from webhook.kube.controller import StoredWorkload, is_intermediate
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.meta import KubeObject
from webhook.kube.namespace import Namespace, Overheads
from webhook.kube.node import DeviceClass, Node, RuntimeClass
from webhook.kube.quota import ResourceQuota, read_quota
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import BUILT_IN, COMMON_CUSTOM, POD, WorkloadKind
from webhook.policy.policy import Policy
from webhook.text import did_you_mean, quoted

if TYPE_CHECKING:
    from webhook.cluster.client import Client

T = TypeVar("T")


class ApiResource(NamedTuple):
    group: str
    kind: str
    resource: str
    built_in: bool = True


NODE = ApiResource("", "Node", "nodes")
NAMESPACE = ApiResource("", "Namespace", "namespaces")
LIMIT_RANGE = ApiResource("", "LimitRange", "limitranges")
QUOTA = ApiResource("", "ResourceQuota", "resourcequotas")
RUNTIME_CLASS = ApiResource("node.k8s.io", "RuntimeClass", "runtimeclasses")
DEVICE_CLASS = ApiResource("resource.k8s.io", "DeviceClass", "deviceclasses", built_in=False)

LIVE_POLICY = "the live policy and baseline"
NAMESPACE_LABELS = "the namespace's labels"
OTHER_PODS = "the pods of other namespaces"


class ProgressBar(Protocol):
    total: int | None

    def advance(self, steps: int = 1) -> None: ...


StartProgress = Callable[[str], AbstractContextManager[ProgressBar]]
"""Starts a progress bar with this label."""
Listable = ApiResource | WorkloadKind
Decode = Callable[[Raw], T]
_decode_metadata = msgspec.json.Decoder(KubeObject).decode


class Inventory(ABC):
    """Lists come one object at a time, so that memory does not grow with the cluster.

    Methods that take `only` serve a caller who is interested in that one namespace, and may have
    no rights outside it. What is refused is then added to `refused`, and is not an error.
    """

    from_files = False
    client: "Client | None" = None

    def __init__(self, progress: StartProgress) -> None:
        self.progress = progress
        self.refused: set[str] = set()
        """What the caller was not permitted to read, such as `resourcequotas`."""

    @abstractmethod
    def list_objects(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        """`namespace` and `node` only save work: objects from elsewhere may come as well."""

    @abstractmethod
    def installation(self, only: str | None = None) -> Installation | None: ...

    def _tolerate_refusal(self, what: str, *, when: bool = True) -> AbstractContextManager[None]:
        """Ends the block if permission is refused, and adds `what` to `refused`."""
        return nullcontext()

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt that this is the whole cluster."""
        if not self.refused:
            return []
        return [f"not read, as permission was refused: {'; '.join(sorted(self.refused))}"]

    @property
    def refused_for_admission(self) -> list[str]:
        """Those of `refused` without which it is not known how a namespace's pods will fare."""
        kinds: list[Listable] = [LIMIT_RANGE, QUOTA]
        kinds += [each for each in BUILT_IN if each.kind != "PodTemplate"]
        return sorted(self.refused & {LIVE_POLICY, NAMESPACE_LABELS, *map(_resource_name, kinds)})

    def list_if_permitted(
        self, kind: Listable, decode: Decode[T], namespace: str | None = None
    ) -> Iterator[T]:
        with self._tolerate_refusal(_resource_name(kind)):
            yield from self.list_objects(kind, decode, namespace or "")

    def nodes(self, only: str | None = None) -> Iterator[Node]:
        with self._tolerate_refusal(NODE.resource, when=bool(only)):
            yield from self.list_objects(NODE, msgspec.json.Decoder(Node).decode)

    def pods(self, node: str = "", only: str | None = None) -> Iterator[StoredPod]:
        """Those of every namespace if that is permitted, since they all count on their nodes."""
        decode = msgspec.json.Decoder(StoredPod).decode
        with self._tolerate_refusal(OTHER_PODS, when=bool(only)):
            yield from self.list_objects(POD, decode, node=node)
            return
        yield from self.list_objects(POD, decode, only or "", node)

    def workloads(self, policy: Policy, only: str | None) -> Iterator[StoredWorkload]:
        """Those of every kind that the policy covers, with the intermediate kinds last."""
        for kind in sorted(policy.workloads.values(), key=is_intermediate):
            if kind == POD:
                continue
            # Every policy covers the common custom kinds, whether or not its author uses them.
            is_optional = bool(only) or kind in COMMON_CUSTOM
            with self._tolerate_refusal(_resource_name(kind), when=is_optional):
                yield from self.list_objects(kind, partial(StoredWorkload.read, kind), only or "")

    def runtime_classes(self) -> dict[str, RuntimeClass]:
        classes = self.list_if_permitted(RUNTIME_CLASS, msgspec.json.Decoder(RuntimeClass).decode)
        return {each.name: each for each in classes}

    def runtime_overheads(self) -> Overheads:
        return {name: each.pod_overhead for name, each in self.runtime_classes().items()}

    def device_classes(self) -> list[DeviceClass]:
        return list(self.list_if_permitted(DEVICE_CLASS, msgspec.json.Decoder(DeviceClass).decode))

    def quotas(self, only: str | None = None) -> dict[str, list[ResourceQuota]]:
        """By namespace."""
        return _by_namespace(self.list_if_permitted(QUOTA, _in_namespace(read_quota), only))

    def namespace_objects(
        self, only: str | None = None, *, needs_labels: bool = False
    ) -> list[KubeObject]:
        return list(self.list_objects(NAMESPACE, _decode_metadata))

    def namespaces(
        self, installation: Installation | None, policy: Policy, only: str | None = None
    ) -> dict[str, Namespace]:
        """As the webhooks see them: with LimitRanges and RuntimeClass overheads, but no quotas."""
        ranges: dict[str, list[LimitRange]] = {}
        with self._tolerate_refusal(LIMIT_RANGE.resource, when=bool(only)):
            decode = _in_namespace(read_limit_range)
            ranges = _by_namespace(self.list_objects(LIMIT_RANGE, decode, only or ""))
        overheads = self.runtime_overheads()
        needs_labels = policy.reads_namespace_labels or bool(installation)
        found = {}
        for each in self.namespace_objects(only, needs_labels=needs_labels):
            own = ranges.get(each.name, ())
            namespace = (
                installation.namespace(each, own)
                if installation
                else Namespace.named(each.name, each.labels, own)
            )
            found[each.name] = replace(namespace, runtime_overheads=overheads)
        return found


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    """A typo in a name must not give an empty report that looks like a clean one."""
    if name is not None and name not in known:
        raise InputError(f"there is no {kind} {quoted(name)}{did_you_mean(name, known)}")


def _resource_name(kind: Listable) -> str:
    """As RBAC's messages and kubectl spell it: `rollouts.argoproj.io`."""
    return f"{kind.resource}.{kind.group}".rstrip(".")


def _in_namespace(read: Callable[[object], T]) -> Decode[tuple[str, T]]:
    """Decodes an object with `read`, and pairs it with its namespace."""

    def decode(raw: Raw) -> tuple[str, T]:
        namespace = _decode_metadata(raw).namespace
        try:
            return namespace, read(msgspec.json.decode(raw))
        except InputError as error:
            raise InputError(f"in namespace {quoted(namespace)}, {error}") from error

    return decode


def _by_namespace(pairs: Iterator[tuple[str, T]]) -> dict[str, list[T]]:
    grouped: dict[str, list[T]] = {}
    for namespace, each in pairs:
        grouped.setdefault(namespace, []).append(each)
    return grouped
