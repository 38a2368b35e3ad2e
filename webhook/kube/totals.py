"""A pod's effective requests and limits, as the scheduler and the kubelet count them."""

from webhook.kube.pod_resources import Amounts, PodResources, ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side


def containers_total(
    containers: list[ResourceRequirements], resource: str, side: Side
) -> Quantity | None:
    """The most that the containers need at any one time; None if none of them sets it."""
    apps = sidecars = startup = 0
    sample = None
    for container in containers:
        amount = container.on(side).get(resource)
        if amount is None:
            continue
        sample = sample or amount
        if container.role == "app":
            apps += amount
        elif container.role == "sidecar":
            sidecars += amount
        else:
            startup = max(startup, sidecars + amount)
    if sample is None:
        return None
    return Quantity.of(max(apps + sidecars, startup), sample.notation)


def workload_total(pod: PodResources, resource: str, side: Side) -> Quantity | None:
    """The pod-level value if there is one, else the containers' total. Without overhead."""
    if pod.pod_level is not None and resource in pod.pod_level.on(side):
        return pod.pod_level.on(side)[resource]
    return containers_total(pod.containers, resource, side)


def effective_total(pod: PodResources, resource: str, side: Side) -> Quantity | None:
    """What the pod takes from its node. A total of limits counts only the limits that are set."""
    total, overhead = workload_total(pod, resource, side), pod.overhead.get(resource)
    if overhead is None or (side == "limit" and not total):
        return total
    return Quantity.of((total or 0) + overhead, (total or overhead).notation)


def effective_totals(pod: PodResources, side: Side) -> Amounts:
    """`effective_total` of every resource that the pod names."""
    named = dict.fromkeys([*(r for s in pod.all_requirements() for r in s.on(side)), *pod.overhead])
    return {r: total for r in named if (total := effective_total(pod, r, side)) is not None}


def without_limit(pod: PodResources, resource: str) -> list[ResourceRequirements]:
    """The containers that neither their own limit nor the pod-level one restricts."""
    if pod.pod_level is not None and pod.pod_level.limits.get(resource):
        return []
    return without_own_limit(pod.containers, resource)


def without_own_limit(
    containers: list[ResourceRequirements], resource: str
) -> list[ResourceRequirements]:
    return [container for container in containers if not container.limits.get(resource)]


def binding_limit(
    pod: PodResources, container: ResourceRequirements, resource: str
) -> Quantity | None:
    """The container's own CPU or memory limit, or else the pod-level one. None if unlimited."""
    pod_level = pod.pod_level.limits.get(resource) if pod.pod_level else None
    return container.limits.get(resource) or pod_level or None
