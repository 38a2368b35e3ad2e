"""What the patches add to the nodes' reservations, once every pod has been made anew."""

from collections import Counter, defaultdict

from msgspec import Struct

from webhook.capacity.footprint import Totals
from webhook.capacity.ledger import Ledger, in_order
from webhook.kube.resources import STANDARD


class Reserved(Struct, gc=False):
    """One resource, on a node or in the whole cluster."""

    resource: str
    allocatable: int
    requested: int
    """By the pods as they run now."""
    added: int

    @property
    def after(self) -> int:
        return self.requested + self.added


class Impact:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._added: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, node: str, before: Totals, after: Totals) -> None:
        if after != before:
            added = self._added[node]
            for resource in after.keys() | before.keys():
                added[resource] += after.get(resource, 0) - before.get(resource, 0)

    def cluster(self) -> list[Reserved]:
        total, elsewhere = self._ledger.total(), self._ledger.elsewhere
        added: Counter[str] = Counter()
        for amounts in self._added.values():
            added.update(amounts)
        return [
            Reserved(r, total.allocatable[r], total.requests[r] + elsewhere.requests[r], added[r])
            for r in in_order({*STANDARD, *(r for r in added if added[r])})
        ]

    def overfull(self) -> dict[str, list[Reserved]]:
        """The nodes whose present pods would no longer fit on them, and what each is short of."""
        found = {}
        for name, node in self._ledger.accounts.items():
            added = self._added.get(name, Counter())
            grown = (
                Reserved(r, node.allocatable[r], node.requests[r], added[r])
                for r in in_order(+added)
            )
            if short := [each for each in grown if each.after > each.allocatable]:
                found[name] = short
        return found
