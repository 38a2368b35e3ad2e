"""Each node's resources, against what its pods request and are limited to."""

from collections import Counter
from collections.abc import Iterable
from math import inf

from msgspec import Struct, field

from webhook.capacity.pod_allocation import PODS, PodAllocation, pod_allocation
from webhook.errors import InputError, TooLargeError
from webhook.kube.meta import seconds_of
from webhook.kube.node import Node, NodeStatus, Taint
from webhook.kube.resources import STANDARD
from webhook.kube.stored_pod import StoredPod, read_amounts
from webhook.text import counted, quoted

_RANKS = {resource: rank for rank, resource in enumerate((*STANDARD, PODS))}


class NodeAllocation(Struct):
    """One node, or all of them together. Amounts are thousandths, and 0 where there is none."""

    name: str
    capacity: Counter[str] = field(default_factory=Counter)
    allocatable: Counter[str] = field(default_factory=Counter)
    requests: Counter[str] = field(default_factory=Counter)
    limits: Counter[str] = field(default_factory=Counter)
    unlimited: Counter[str] = field(default_factory=Counter)
    """How many pods have no limit, and so are missing from `limits`."""
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    cordoned: bool = False
    ready: bool = True
    kubelet_address: str = ""
    pressure_until: float = -1
    """When its condition MemoryPressure last ended, in seconds since 1970."""

    @property
    def pods(self) -> int:
        return self.requests[PODS] // 1000

    @property
    def resources(self) -> list[str]:
        """The resources that it has or that its pods request, the standard ones first."""
        totals = (self.capacity, self.allocatable, self.requests)
        return sorted_resources({name for each in totals for name in each if each[name] > 0})

    def free(self, resource: str) -> int:
        return max(0, self.allocatable[resource] - self.requests[resource])

    def add_pod(self, allocation: PodAllocation) -> None:
        self.requests.update(allocation.requests)
        self.limits.update(allocation.limits)
        for resource, maximum in allocation.max_usage.items():
            if maximum is None:
                self.unlimited[resource] += 1


class ClusterAllocation:
    def __init__(self, nodes: Iterable[Node], *, from_files: bool = False) -> None:
        self._from_files = from_files
        self.nodes = dict(sorted({node.name: _empty_allocation(node) for node in nodes}.items()))
        self.unlisted = NodeAllocation("")
        """The pods on nodes that are not among these."""
        self.unscheduled = 0
        self.uncounted: dict[str, tuple[str, str]] = {}
        """By node, a pod with an amount that Kubernetes takes and we do not, and that cause."""
        self._cache: dict[object, PodAllocation] = {}

    def add_pod(self, pod: StoredPod) -> PodAllocation | None:
        """Count a pod against its node, unless it is finished or unscheduled."""
        if pod.is_finished:
            return None
        if not pod.spec.node_name:
            self.unscheduled += 1
            return None
        try:
            allocation = pod_allocation(pod, self._cache)
        except InputError as error:
            name = f"Pod {quoted(f'{pod.namespace}/{pod.name}')}"
            if self._from_files and not isinstance(error, TooLargeError):
                raise InputError(f"{name}: {error}") from error
            self.uncounted[pod.spec.node_name] = name, error.cause
            return None
        self.nodes.get(pod.spec.node_name, self.unlisted).add_pod(allocation)
        return allocation

    def total(self) -> NodeAllocation:
        total = NodeAllocation("")
        for node in self.nodes.values():
            for name in ("capacity", "allocatable", "requests", "limits", "unlimited"):
                getattr(total, name).update(getattr(node, name))
        return total

    def free(self, resource: str) -> int:
        """Summed by node, so that one that is overfull does not reduce what the others have."""
        return sum(node.free(resource) for node in self.nodes.values())

    @property
    def notes(self) -> list[str]:
        """The pods that no node's totals include."""
        left_out = (
            (self.unscheduled, "waiting for a node"),
            (self.unlisted.pods if self.nodes else 0, "on nodes that are not listed"),
        )
        notes = [f"not counted on any node: {counted(n, 'pod')} {why}" for n, why in left_out if n]
        return notes + [
            f"the totals of node {quoted(node)} are too low, as they leave out {pod}: {cause}"
            for node, (pod, cause) in self.uncounted.items()
        ]


def sorted_resources(resources: Iterable[str]) -> list[str]:
    return sorted(resources, key=lambda name: (_RANKS.get(name, len(_RANKS)), name))


def _empty_allocation(node: Node) -> NodeAllocation:
    name, status = node.name, node.status or NodeStatus()
    try:
        capacity = read_amounts(status.capacity)
        allocatable = capacity if status.allocatable is None else read_amounts(status.allocatable)
    except InputError as error:
        raise InputError(f"Node {quoted(name)}: {error}") from error
    return NodeAllocation(
        name,
        Counter(capacity),
        Counter(allocatable),
        labels={key: value or "" for key, value in node.labels.items()},
        taints=node.spec.taints or [],
        kubelet_address=status.kubelet_address,
        cordoned=node.spec.unschedulable,
        ready=all(c.status == "True" for c in status.conditions or () if c.type == "Ready"),
        pressure_until=max(
            (
                inf if c.status == "True" else seconds_of(c.last_transition_time) or -1
                for c in status.conditions or ()
                if c.type == "MemoryPressure"
            ),
            default=-1,
        ),
    )
