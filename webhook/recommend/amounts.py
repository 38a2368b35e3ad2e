"""Round amounts, and the bounds that a policy and LimitRanges put on them."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, STORAGE, Side
from webhook.kube.totals import containers_total
from webhook.policy.effective import UNCONSTRAINED
from webhook.usage.need import MEBIBYTE, round_up

MIN_BYTES = 32 * MEBIBYTE
"""The container runtime itself takes several Mi while it starts a container."""
MIN_CPU = 10


def round_amount(resource: str, amount: int) -> Quantity:
    """Always up. The steps grow with the amount."""
    if resource == CPU:
        step = 10 if amount <= 1000 else 100
        return Quantity.of(max(-(-amount // step) * step, MIN_CPU))
    mebibytes = 16 if amount <= 1024 * MEBIBYTE else 64 if amount <= 4096 * MEBIBYTE else 256
    return round_up(max(amount, MIN_BYTES), mebibytes * MEBIBYTE)


def highest(first: Quantity, *others: Quantity | None) -> Quantity:
    return max([first, *(each for each in others if each is not None)])


class Range(Struct):
    minimum: Quantity | None
    maximum: Quantity | None

    def fit(self, resource: str, need: Quantity) -> Quantity:
        """A round amount within the bounds. It is never below the need, even if that is outside."""
        amount = highest(round_amount(resource, need), self.minimum)
        is_capped = self.maximum is not None and need <= self.maximum < amount
        return self.maximum if is_capped and self.maximum else amount


def bounds_of(simulated: SimulatedPod, index: int, resource: str, side: Side) -> Range:
    """Where request and limit must be equal, each is held to the bounds of both."""
    constraints = simulated.constraints[index].get(resource, UNCONSTRAINED)
    sides = (
        [constraints.request, constraints.limit] if constraints.equal else [constraints.on(side)]
    )
    ranges = [each.container for each in simulated.limit_ranges]
    minima = [each.min for each in sides] + [each.min.get(resource) for each in ranges]
    maxima = [each.max for each in sides] + [each.max.get(resource) for each in ranges]
    return Range(max(filter(None, minima), default=None), min(filter(None, maxima), default=None))


def room_for_empty_dirs(
    pod: PodResources, indexes: Iterable[int], need: int
) -> tuple[int, Quantity] | None:
    """Its emptyDirs count only against the total of all the containers' storage limits.

    If that is below the pod's need: which of these containers makes the room, and with what limit.
    """
    mounting = {i for v in pod.empty_dirs if v.counts_as == STORAGE for i in v.written.mounted_by}
    running = (index for index in indexes if pod.containers[index].role != "init")
    holder = min(running, key=lambda index: index not in mounting, default=None)
    if holder is None or not 0 < (containers_total(pod.containers, STORAGE, "limit") or 0) < need:
        return None
    others = [c for i, c in enumerate(pod.containers) if i != holder and c.role != "init"]
    return holder, Quantity.of(need - (containers_total(others, STORAGE, "limit") or 0), "binary")


def least_request(simulated: SimulatedPod, index: int, resource: str, limit: Quantity) -> int:
    """What equality, or the tightest ratio, demands beside this limit."""
    constraints = simulated.constraints[index].get(resource, UNCONSTRAINED)
    if constraints.equal:
        return limit
    ratios = [each.container.max_ratio.get(resource) for each in simulated.limit_ranges]
    ratio = min(filter(None, [constraints.max_ratio, *ratios]), default=None)
    return limit.divided_by(ratio) if ratio else 0
