"""Each node's resources, against what its pods request and are limited to."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from webhook.capacity.footprint import PODS, Footprint, footprint, read_amounts
from webhook.capacity.objects import Node, NodeStatus, StoredPod, Taint
from webhook.errors import InputError
from webhook.kube.resources import STANDARD
from webhook.text import counted, quoted

_FIRST = {resource: place for place, resource in enumerate((*STANDARD, PODS))}


class Account(Struct):
    """One node, or all of them together. Amounts are thousandths, and 0 where there is none."""

    name: str
    capacity: Counter[str] = field(default_factory=Counter)
    allocatable: Counter[str] = field(default_factory=Counter)
    requests: Counter[str] = field(default_factory=Counter)
    limits: Counter[str] = field(default_factory=Counter)
    unlimited: Counter[str] = field(default_factory=Counter)
    """How many pods have no limit, and so are missing from `limits`."""
    labels: Mapping[str, str] = {}
    taints: list[Taint] = []
    cordoned: bool = False
    ready: bool = True

    @property
    def pods(self) -> int:
        return self.requests[PODS] // 1000

    @property
    def resources(self) -> list[str]:
        """Those that it has or is asked for, the usual ones first."""
        return in_order({*+self.capacity, *+self.allocatable, *+self.requests})

    def free(self, resource: str) -> int:
        return max(0, self.allocatable[resource] - self.requests[resource])

    def charge(self, taken: Footprint) -> None:
        add(self.requests, taken.requests)
        add(self.limits, taken.limits)
        for resource, ceiling in taken.ceilings.items():
            if ceiling is None:
                self.unlimited[resource] += 1


class Ledger:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.accounts = {each.name: each for each in sorted(map(_open, nodes), key=_name)}
        self.elsewhere = Account("")
        """The pods on nodes that are not among these."""
        self.unscheduled = 0

    def charge(self, pod: StoredPod) -> Footprint | None:
        """Count a pod against its node, if it holds anything there."""
        if pod.is_finished:
            return None
        if not pod.spec.node_name:
            self.unscheduled += 1
            return None
        taken = footprint(pod)
        self.accounts.get(pod.spec.node_name, self.elsewhere).charge(taken)
        return taken

    def total(self) -> Account:
        total = Account("")
        for account in self.accounts.values():
            for name in ("capacity", "allocatable", "requests", "limits", "unlimited"):
                add(getattr(total, name), getattr(account, name))
        return total

    def free(self, resource: str) -> int:
        """Node by node, since one that is over its allocatable takes nothing from the others."""
        return sum(account.free(resource) for account in self.accounts.values())

    @property
    def notes(self) -> list[str]:
        """The pods that no node's totals include."""
        left_out = (
            (self.unscheduled, "waiting for a node"),
            (self.elsewhere.pods if self.accounts else 0, "on nodes that are not listed"),
        )
        return [f"not counted on any node: {counted(n, 'pod')} {why}" for n, why in left_out if n]


def add(totals: Counter[str], amounts: Mapping[str, int]) -> None:
    """`Counter.update`, at a third of its cost."""
    for resource, amount in amounts.items():
        totals[resource] = totals.get(resource, 0) + amount


def in_order(resources: Iterable[str]) -> list[str]:
    return sorted(resources, key=lambda resource: (_FIRST.get(resource, len(_FIRST)), resource))


def _name(account: Account) -> str:
    return account.name


def _open(node: Node) -> Account:
    name, status = node.metadata.name, node.status or NodeStatus()
    try:
        capacity = read_amounts(status.capacity)
        allocatable = capacity if status.allocatable is None else read_amounts(status.allocatable)
    except InputError as error:
        raise InputError(f"Node {quoted(name)}: {error}") from error
    return Account(
        name,
        Counter(capacity),
        Counter(allocatable),
        labels=node.metadata.labels or {},
        taints=node.spec.taints or [],
        cordoned=node.spec.unschedulable,
        ready=all(c.status == "True" for c in status.conditions or () if c.type == "Ready"),
    )
