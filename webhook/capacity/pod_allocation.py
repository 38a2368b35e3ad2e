"""The resources that one pod reserves and can use on its node."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.defaulting import apply_defaults
from webhook.kube.pod_resources import Amounts, PodResources, read_resources, resources_key
from webhook.kube.qos import Qos, qos_class
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import COMPUTE, CPU, STORAGE, read_amount
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.kube.totals import containers_total, effective_totals, without_limit
from webhook.text import quoted

PODS = "pods"

Totals = dict[str, int]
"""Thousandths, by resource."""

_MAX_CACHED = 1024


class PodAllocation(Struct, gc=False):
    """Replicas share one, so do not change it."""

    requests: Totals
    """As the scheduler counts them, with one of `pods`."""
    limits: Mapping[str, int]
    """The total of the limits that are set."""
    max_usage: Mapping[str, int | None]
    """The most CPU, memory and storage that it can use while it runs; None if nothing stops it."""
    spec_requests: Totals
    """Its requests by the spec alone. They differ while it is being resized."""
    qos: Qos
    pod: PodResources


def pod_allocation(pod: StoredPod, cache: dict[object, PodAllocation]) -> PodAllocation:
    statuses = [*(pod.status.container_statuses or ()), *(pod.status.init_container_statuses or ())]
    infeasible = any(
        condition.reason == "Infeasible" and condition.type == "PodResizePending"
        for condition in pod.status.conditions or ()
    )
    key = resources_key(pod), msgspec.json.encode(statuses), infeasible
    if key not in cache:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        try:
            cache[key] = _calculate(read_resources(pod), statuses, infeasible)
        except InputError as error:
            raise InputError(f"Pod {quoted(f'{pod.namespace}/{pod.name}')}: {error}") from error
    return cache[key]


def scheduled_requests(pod: PodResources) -> Totals:
    """What the scheduler sets aside for a defaulted pod. Only CPU is counted in thousandths."""
    return {
        resource: int(amount) if resource == CPU else -(-amount // 1000) * 1000
        for resource, amount in effective_totals(pod, "request").items()
    } | {PODS: 1000}


def read_amounts(values: Mapping[str, object] | None) -> Amounts:
    """A list of resources that Kubernetes itself wrote, in which any name is allowed."""
    amounts = {}
    for resource, value in (values or {}).items():
        try:
            amounts[resource] = read_amount(CPU, value)
        except QuantityError as error:
            raise InputError(f"{quoted(resource)} {error}") from error
    return amounts


def _calculate(
    pod: PodResources, statuses: list[ContainerStatus], infeasible: bool
) -> PodAllocation:
    for container in pod.all_requirements():
        for (resource, side), error in container.invalid.items():
            raise InputError(f"its {quoted(resource)} {side} {error}")
    apply_defaults(pod)
    qos, spec_requests = qos_class(pod), scheduled_requests(pod)
    is_resizing = _apply_resizes(pod, statuses, infeasible)
    limits = effective_totals(pod, "limit")
    # One container's storage limit caps the whole pod, even if it is 0.
    max_usage = {r: _max_usage(pod, r) for r in COMPUTE} | {STORAGE: limits.get(STORAGE)}
    requests = scheduled_requests(pod) if is_resizing else spec_requests
    return PodAllocation(requests, limits, max_usage, spec_requests, qos, pod)


def _apply_resizes(pod: PodResources, statuses: list[ContainerStatus], infeasible: bool) -> bool:
    """During a resize the node reserves the larger size. Returns whether any request changed."""
    by_name = {status.name: status for status in statuses}
    changed = False
    for container in pod.containers:
        status = by_name.get(container.name)
        if status is None or status.resources is None or container.role == "init":
            continue
        actual = status.resources
        requests, limits = ({}, {}) if infeasible else (container.requests, container.limits)
        requests = _largest(requests, actual.requests, status.allocated_resources)
        changed |= requests != container.requests
        container.requests, container.limits = requests, _largest(limits, actual.limits)
    return changed


def _largest(amounts: Amounts, *others: Mapping[str, object] | None) -> Amounts:
    largest = dict(amounts)
    for other in others:
        for resource, amount in read_amounts(other).items():
            largest[resource] = max(amount, largest.get(resource, amount))
    return largest


def _max_usage(pod: PodResources, resource: str) -> int | None:
    """Init containers are left out, since they are done."""
    running = PodResources([c for c in pod.containers if c.role != "init"], None, {}, [])
    bounds: list[Quantity | None] = [pod.pod_level.limits.get(resource) if pod.pod_level else None]
    if not without_limit(running, resource):
        bounds.append(containers_total(running.containers, resource, "limit"))
    maximum = min(filter(None, bounds), default=None)
    return maximum and maximum + pod.overhead.get(resource, 0)
