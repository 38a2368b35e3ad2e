"""What the patches add to the nodes' requests, once every pod has been recreated."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation, NodeAllocation, sorted_resources
from webhook.capacity.pod_allocation import Totals
from webhook.kube.resources import STANDARD


class RequestsImpact(Struct, gc=False):
    """One resource, on a node or in the whole cluster."""

    resource: str
    allocatable: int
    requested: int
    """By the pods as they run now."""
    added: int

    @property
    def after(self) -> int:
        return self.requested + self.added

    @property
    def is_overfull(self) -> bool:
        return self.added > 0 and self.after > self.allocatable


class PatchImpact:
    def __init__(self, cluster: ClusterAllocation) -> None:
        self._cluster = cluster
        self._added: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._added_by: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """For each node and resource, the namespace of each pod that would request more."""

    def add(self, node: str, namespace: str, before: Totals, after: Totals) -> None:
        for resource in after.keys() | before.keys():
            if growth := after.get(resource, 0) - before.get(resource, 0):
                self._added[node][resource] += growth
            if growth > 0:
                self._added_by[node, resource].append(namespace)

    def overfilling_namespaces(self) -> Iterator[str]:
        """Those that add to what a node would be short of, or to one with unknown totals."""
        for (name, resource), namespaces in self._added_by.items():
            node = self._cluster.nodes.get(name)
            is_unknown = name in self._cluster.uncounted and resource in STANDARD
            if is_unknown or (node and _impact(node, self._added[name], resource).is_overfull):
                yield from namespaces

    def cluster(self) -> list[RequestsImpact]:
        total = self._cluster.total()
        total.requests.update(self._cluster.unlisted.requests)
        added: Counter[str] = Counter()
        for amounts in self._added.values():
            added.update(amounts)
        changed = (resource for resource in added if added[resource])
        return [_impact(total, added, r) for r in sorted_resources({*STANDARD, *changed})]

    def on(self, node: NodeAllocation) -> list[RequestsImpact]:
        added = self._added[node.name]
        return [_impact(node, added, r) for r in sorted_resources({*STANDARD, *+added})]


def _impact(node: NodeAllocation, added: Counter[str], name: str) -> RequestsImpact:
    return RequestsImpact(name, node.allocatable[name], node.requests[name], added[name])
