"""What `plimsoll capacity` found: of all nodes, of one, or for a workload."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.capacity.fit import Fit
from webhook.capacity.ledger import Account, Ledger
from webhook.capacity.objects import StoredPod
from webhook.capacity.residents import Resident


class Overview(Struct):
    ledger: Ledger
    share: Account | None
    """What the pods of one namespace take. The nodes' totals are always of every pod."""
    notes: list[str]


class NodeView(Struct):
    node: Account
    residents: list[Resident]
    namespace: str | None
    """Only its pods are listed, though all of them compete."""
    notes: list[str]

    def shows(self, pod: Resident) -> bool:
        return self.namespace in (None, pod.namespace)


class FitView(Struct):
    fits: list[Fit]
    """Each as if it alone were added."""
    notes: list[str]


def overview(
    ledger: Ledger, pods: Iterable[StoredPod], namespace: str | None, notes: list[str]
) -> Overview:
    share = Account(namespace) if namespace else None
    for pod in pods:
        taken = ledger.charge(pod)
        if taken and share and pod.metadata.home == namespace:
            share.charge(taken)
    return Overview(ledger, share, notes + ledger.notes)
