"""What every command reads of a cluster, whether it is live or saved in files."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from webhook.cluster.baseline import Baseline
from webhook.cluster.installation import Installation
from webhook.cluster.sizes import COPY, PREFIX, NamespaceStore
from webhook.errors import InputError
from webhook.kube.autoscaler_objects import read_autoscaler
from webhook.kube.autoscalers import AutoscalerIndex
from webhook.kube.config_map import ConfigMap
from webhook.kube.controller import StoredWorkload, is_intermediate
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.meta import KubeObject
from webhook.kube.namespace import LearnedSizes, Namespace, Overheads
from webhook.kube.node import DeviceClass, Node, RuntimeClass
from webhook.kube.quota import ResourceQuota, read_quota
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import BUILT_IN, COMMON_CUSTOM, POD, WorkloadKind
from webhook.policy.policy import Policy
from webhook.text import did_you_mean, quoted, truncated

if TYPE_CHECKING:
    from webhook.cluster.client import Client

T = TypeVar("T")


class ApiResource(NamedTuple):
    group: str
    kind: str
    resource: str
    built_in: bool = True
    selector: str = ""
    """A field selector, which only saves work."""


NODE = ApiResource("", "Node", "nodes")
NAMESPACE = ApiResource("", "Namespace", "namespaces")
LIMIT_RANGE = ApiResource("", "LimitRange", "limitranges")
QUOTA = ApiResource("", "ResourceQuota", "resourcequotas")
RUNTIME_CLASS = ApiResource("node.k8s.io", "RuntimeClass", "runtimeclasses")
CONFIG_MAP = ApiResource("", "ConfigMap", "configmaps")
DEVICE_CLASS = ApiResource("resource.k8s.io", "DeviceClass", "deviceclasses", built_in=False)
HPA = ApiResource("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", False)
AUTOSCALERS = (
    HPA,
    ApiResource("autoscaling.k8s.io", "VerticalPodAutoscaler", "verticalpodautoscalers", False),
    ApiResource("keda.sh", "ScaledObject", "scaledobjects", False),
)

LIVE_POLICY = "the live policy and baseline"
LEARNED_SIZES = "the learned sizes"
NAMESPACE_LABELS = "the namespace's labels"
OTHER_PODS = "the pods of other namespaces"


Listable = ApiResource | WorkloadKind
Decode = Callable[[Raw], T]
_decode_metadata = msgspec.json.Decoder(KubeObject).decode
decode_pod = msgspec.json.Decoder(StoredPod).decode


class StoreCopy(NamespaceStore):
    """From a team's own namespace, where it may be missing or behind."""


class Inventory(ABC):
    """Lists come one object at a time, so that memory does not grow with the cluster.

    Methods that take `only` serve a caller who is interested in those namespaces, and may have no
    rights outside them. What is refused is then added to `refused`, and is not an error.
    """

    name: str
    """What a report calls the cluster."""
    from_files = False
    lacks_sizes = False
    """It was saved without the learned sizes."""
    client: "Client | None" = None

    def __init__(self) -> None:
        self.refused: set[str] = set()
        """What the caller was not permitted to read, such as `resourcequotas`."""
        self.unreadable: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By namespace, the objects that were left out, and why. One tenant's stops no other."""

    @abstractmethod
    def list_objects(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        """`namespace` and `node` only save work: objects from elsewhere may come as well."""

    @abstractmethod
    def installation(self, *, is_optional: bool = False) -> Installation | None:
        """Also one that the emergency switch has turned off."""

    def _tolerate_refusal(self, what: str, *, when: bool = True) -> AbstractContextManager[None]:
        """Ends the block if permission is refused, and adds `what` to `refused`."""
        return nullcontext()

    def _leave_out(self, kind: Listable, raw: Raw, error: Exception) -> None:
        stored = _decode_metadata(raw)
        name = f"{kind.kind} {quoted(f'{stored.namespace}/{stored.name}')}"
        self.unreadable[stored.namespace][name] = truncated(str(error), 300)

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt that this is the whole cluster."""
        refused = "; ".join(sorted(self.refused))
        notes = [f"not read, as permission was refused: {refused}"] if refused else []
        for left_out in self.unreadable.values():
            (name, cause), *others = left_out.items()
            more = f" and {len(others):,} more in its namespace" if others else ""
            notes.append(f"not checked: {name}{more}: {cause}")
        return notes

    @property
    def refused_for_admission(self) -> list[str]:
        """Those of `refused` without which it is not known how a namespace's pods will fare."""
        kinds: list[Listable] = [LIMIT_RANGE, QUOTA, HPA]
        kinds += [each for each in BUILT_IN if each.kind != "PodTemplate"]
        return sorted(self.refused & {LIVE_POLICY, NAMESPACE_LABELS, *map(resource_name, kinds)})

    def list_in(
        self, only: Sequence[str], kind: Listable, decode: Decode[T], *, is_optional: bool = True
    ) -> Iterator[T]:
        for namespace in only or [""]:
            with self._tolerate_refusal(resource_name(kind), when=is_optional or bool(only)):
                yield from self.list_objects(kind, decode, namespace)

    def nodes(self, *, is_optional: bool = False) -> Iterator[Node]:
        return self.list_in((), NODE, msgspec.json.Decoder(Node).decode, is_optional=is_optional)

    def pods(self, node: str = "", only: str | None = None) -> Iterator[StoredPod]:
        """Those of every namespace if that is permitted, since they all count on their nodes."""
        with self._tolerate_refusal(OTHER_PODS, when=bool(only)):
            yield from self.list_objects(POD, decode_pod, node=node)
            return
        yield from self.list_objects(POD, decode_pod, only or "", node)

    def workloads(
        self, kinds: Iterable[WorkloadKind], only: Sequence[str]
    ) -> Iterator[StoredWorkload]:
        """The intermediate kinds come last, and pods not at all."""
        for kind in sorted((each for each in kinds if each != POD), key=is_intermediate):
            # Every policy covers the common custom kinds, whether or not its author uses them.
            read = partial(StoredWorkload.read, kind)
            yield from self.list_in(only, kind, read, is_optional=kind in COMMON_CUSTOM)

    def autoscalers(self, only: Sequence[str]) -> AutoscalerIndex:
        lists = (self.list_in(only, k, partial(read_autoscaler, k.kind)) for k in AUTOSCALERS)
        return AutoscalerIndex(aimed for listed in lists for each in listed for aimed in each)

    def runtime_classes(self) -> dict[str, RuntimeClass]:
        classes = self.list_in((), RUNTIME_CLASS, msgspec.json.Decoder(RuntimeClass).decode)
        return {each.name: each for each in classes}

    def device_classes(self) -> list[DeviceClass]:
        return list(self.list_in((), DEVICE_CLASS, msgspec.json.Decoder(DeviceClass).decode))

    def quotas(self, only: Sequence[str]) -> dict[str, list[ResourceQuota]]:
        """By namespace."""
        return self._by_namespace(only, QUOTA, read_quota, is_optional=True)

    def namespace_objects(
        self, only: Sequence[str] = (), *, needs_labels: bool = False
    ) -> list[KubeObject]:
        return list(self.list_objects(NAMESPACE, _decode_metadata))

    def namespaces(
        self, installation: Installation | None, policy: Policy, only: Sequence[str] = ()
    ) -> "Namespaces":
        """As the webhooks see them: with LimitRanges and RuntimeClass overheads, but no quotas."""
        ranges = self._by_namespace(only, LIMIT_RANGE, read_limit_range, is_optional=False)
        overheads = {name: each.pod_overhead for name, each in self.runtime_classes().items()}
        needs_labels = policy.reads_namespace_labels or bool(installation)
        found = Namespaces(installation or Installation(policy, Baseline(), frozenset()), overheads)
        found.stores = self._stores(installation.home if installation else None, only)
        for each in self.namespace_objects(only, needs_labels=needs_labels):
            found.add(each, ranges.get(each.name, ()))
        return found

    def _stores(self, home: str | None, only: Sequence[str]) -> dict[str, NamespaceStore]:
        """A team that may not read Plimsoll's namespace has a copy of its sizes in its own."""
        stores: list[NamespaceStore] = []
        is_refused = False
        for name in only or [""]:
            found = self._config_maps(home, name and PREFIX + name) if home else None
            if found is None and name and (home or LIVE_POLICY in self.refused):
                found = self._config_maps(name, COPY)
                is_refused |= found is None
                if not is_refused:
                    self.refused.discard(LEARNED_SIZES)
                stores.append(StoreCopy.read(found[0]) if found else StoreCopy(name))
            else:
                stores += map(NamespaceStore.read, found or ())
        return {store.namespace: store for store in stores}

    def _config_maps(self, namespace: str, name: str) -> list[ConfigMap] | None:
        """Those that hold sizes, or the one with this name. None if permission is refused."""
        kind = CONFIG_MAP._replace(selector=name and f"metadata.name={name}")
        with self._tolerate_refusal(LEARNED_SIZES):
            listed = self.list_objects(kind, msgspec.json.Decoder(ConfigMap).decode, namespace)
            here = (each for each in listed if each.namespace == namespace)
            return [e for e in here if (e.name == name if name else e.name.startswith(PREFIX))]
        return None

    def _by_namespace(
        self, only: Sequence[str], kind: Listable, read: Callable[[Raw], T], *, is_optional: bool
    ) -> dict[str, list[T]]:
        def decode(raw: Raw) -> tuple[str, T]:
            return _decode_metadata(raw).namespace, read(raw)

        grouped: dict[str, list[T]] = {}
        for namespace, each in self.list_in(only, kind, decode, is_optional=is_optional):
            grouped.setdefault(namespace, []).append(each)
        return grouped


class Namespaces(dict[str, Namespace]):
    """By name. One that was not listed is taken to be new, and is added when it is asked for."""

    def __init__(self, installation: Installation, overheads: Overheads) -> None:
        self._installation = installation
        self._overheads = overheads
        self.stores: dict[str, NamespaceStore] = {}

    def add(self, stored: KubeObject, limit_ranges: Iterable[LimitRange]) -> None:
        namespace = self._installation.namespace(stored, limit_ranges)
        learned = self.stores[stored.name].learned if stored.name in self.stores else LearnedSizes()
        self[stored.name] = replace(namespace, runtime_overheads=self._overheads, learned=learned)

    def __missing__(self, name: str) -> Namespace:
        is_excluded = name in self._installation.excluded
        new = Namespace.named(name, excluded=is_excluded, runtime_overheads=self._overheads)
        self[name] = replace(new, fail_open=self._installation.fail_open)
        return self[name]


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    """A typo in a name must not give an empty report that looks like a clean one."""
    if name is not None and name not in known:
        raise InputError(f"there is no {kind} {quoted(name)}{did_you_mean(name, known)}")


def resource_name(kind: Listable) -> str:
    """As RBAC's messages and kubectl spell it: `rollouts.argoproj.io`."""
    return f"{kind.resource}.{kind.group}".rstrip(".")
