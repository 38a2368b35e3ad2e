"""What the patches add to the nodes' requests, once every pod has been recreated."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation, sorted_resources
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
        if after == before:
            return
        for resource in after.keys() | before.keys():
            growth = after.get(resource, 0) - before.get(resource, 0)
            self._added[node][resource] += growth
            if growth > 0:
                self._added_by[node, resource].append(namespace)

    def namespaces_adding_to(self, node: str, resources: Iterable[str]) -> set[str]:
        """Those with a pod that would request more of these on that node."""
        return {name for each in resources for name in self._added_by.get((node, each), ())}

    def cluster(self) -> list[RequestsImpact]:
        total = self._cluster.total()
        total.requests.update(self._cluster.unlisted.requests)
        added: Counter[str] = Counter()
        for amounts in self._added.values():
            added.update(amounts)
        return [
            RequestsImpact(r, total.allocatable[r], total.requests[r], added[r])
            for r in sorted_resources({*STANDARD, *(r for r in added if added[r])})
        ]

    def nodes(self) -> dict[str, list[RequestsImpact]]:
        return {name: self._node(name) for name in self._cluster.nodes}

    def _node(self, name: str) -> list[RequestsImpact]:
        node, added = self._cluster.nodes[name], self._added.get(name, Counter())
        return [
            RequestsImpact(r, node.allocatable[r], node.requests[r], added[r])
            for r in sorted_resources({*STANDARD, *+added})
        ]
