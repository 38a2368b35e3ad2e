"""What the patches add to the nodes' requests, once every pod has been recreated."""

from collections import Counter, defaultdict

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

    def add(self, node: str, before: Totals, after: Totals) -> None:
        if after != before:
            added = self._added[node]
            for resource in after.keys() | before.keys():
                added[resource] += after.get(resource, 0) - before.get(resource, 0)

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
