"""The resources that one pod reserves and can use on its node.

A pod that is being resized has three sizes: its spec, what the kubelet has allocated, and what its
containers actually run with. The node reserves the largest of the pod's totals.
"""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.errors import InputError, TooLargeError
from webhook.kube.defaulting import apply_defaults
from webhook.kube.pod import Resources
from webhook.kube.pod_resources import (
    PodResources,
    ResourceRequirements,
    read_resources,
    resources_key,
)
from webhook.kube.qos import Qos, qos_class
from webhook.kube.quantity import Quantity, QuantityRangeError
from webhook.kube.resources import COMPUTE, CPU, SIDES, STORAGE
from webhook.kube.stored_pod import ContainerStatus, PodStatus, StoredPod, read_amounts
from webhook.kube.totals import containers_total, effective_totals, without_limit
from webhook.text import quoted

PODS = "pods"

Totals = dict[str, int]
"""Thousandths, by resource."""

_MAX_CACHED = 1024


class PodAllocation(Struct, gc=False):
    """Pods of the same size share one instance, so do not change it."""

    requests: Totals
    """As the scheduler counts them, including 1 of the resource `pods`."""
    limits: Mapping[str, int]
    """The total of the limits that are set."""
    max_usage: Mapping[str, int | None]
    """The most CPU, memory and storage that it can use while it runs; None if nothing stops it."""
    spec_requests: Totals
    """Its requests by the spec alone. They differ while it is being resized."""
    qos: Qos
    pod: PodResources


def pod_allocation(pod: StoredPod, cache: dict[object, PodAllocation]) -> PodAllocation:
    status = pod.status
    sizes = [(c.name, c.resources, c.allocated_resources) for c in status.all_container_statuses]
    of_pod = status.resources, status.allocated_resources, status.qos_class
    key = resources_key(pod), msgspec.json.encode((sizes, of_pod)), status.is_resize_infeasible
    if key not in cache:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        cache[key] = _calculate(read_resources(pod), status)
    return cache[key]


def scheduled_requests(pod: PodResources) -> Totals:
    """What the scheduler reserves for a defaulted pod. All but CPU is rounded up to whole units."""
    return {
        resource: int(amount) if resource == CPU else -(-amount // 1000) * 1000
        for resource, amount in effective_totals(pod, "request").items()
    } | {PODS: 1000}


def _calculate(pod: PodResources, status: PodStatus) -> PodAllocation:
    for container in pod.all_requirements():
        for (resource, side), error in container.invalid.items():
            kind = TooLargeError if isinstance(error, QuantityRangeError) else InputError
            raise kind(f"its {quoted(resource)} {side} {error}")
    apply_defaults(pod)
    sizes = _sizes_in_effect(pod, status)
    largest = _reserved(sizes, status)
    limits = effective_totals(largest, "limit")
    # One container's storage limit caps the whole pod, even if it is 0.
    usage: dict[str, int | None] = {STORAGE: limits.get(STORAGE)}
    for resource in COMPUTE:
        maxima = [_max_usage(size, resource) for size in sizes]
        usage[resource] = None if None in maxima else max(filter(None, maxima))
    # The class is fixed when the pod is created, by rules that differ between versions.
    qos = status.qos_class or qos_class(pod)
    return PodAllocation(
        scheduled_requests(largest), limits, usage, scheduled_requests(pod), qos, pod
    )


def _max_usage(pod: PodResources, resource: str) -> int | None:
    """Init containers are left out, since they are done."""
    running = PodResources([c for c in pod.containers if c.role != "init"], None, {}, [])
    bounds: list[Quantity | None] = [pod.pod_level.limits.get(resource) if pod.pod_level else None]
    if not without_limit(running, resource):
        bounds.append(containers_total(running.containers, resource, "limit"))
    maximum = min(filter(None, bounds), default=None)
    return maximum and maximum + pod.overhead.get(resource, 0)


def _sizes_in_effect(pod: PodResources, status: PodStatus) -> list[PodResources]:
    """The pod at each of its sizes. The spec is left out if the node has refused it."""
    by_name = {each.name: each for each in status.all_container_statuses}
    allocated, actual = replace(pod, containers=[]), replace(pod, containers=[])
    for container in pod.containers:
        own = by_name.get(container.name, ContainerStatus())
        sizes = _reported(container, own.allocated_resources, own.resources)
        allocated.containers.append(sizes[0])
        actual.containers.append(sizes[1])
    if pod.pod_level and status.resources:
        sizes = _reported(pod.pod_level, status.allocated_resources, status.resources)
        allocated.pod_level, actual.pod_level = sizes
    return [allocated, actual] if status.is_resize_infeasible else [pod, allocated, actual]


def _reserved(sizes: list[PodResources], status: PodStatus) -> PodResources:
    """A pod with one container, which has the largest of the containers' totals."""
    pod = sizes[0]
    if status.resources is None and sizes.count(pod) == len(sizes):
        return pod
    totals = [_containers_totals(each) for each in sizes]
    if status.resources:
        # Where the status has totals for the whole pod, they replace those of its containers.
        totals[-2:] = _reported(totals[-1], status.allocated_resources, status.resources)
    pod_levels = [each.pod_level for each in sizes if each.pod_level]
    pod_level = _largest(pod_levels) if pod_levels else None
    return replace(pod, containers=[_largest(totals)], pod_level=pod_level)


def _reported(
    spec: ResourceRequirements, allocated: Mapping[str, object] | None, actual: Resources | None
) -> tuple[ResourceRequirements, ResourceRequirements]:
    """The allocated and the actual size. The spec stands in for what the status leaves out."""
    actual = actual or Resources()
    actual_requests, limits = read_amounts(actual.requests), read_amounts(actual.limits)
    requests = read_amounts(allocated) or actual_requests or spec.requests
    limits = limits or spec.limits
    return (
        replace(spec, requests=requests, limits=limits),
        replace(spec, requests=actual_requests or requests, limits=limits),
    )


def _containers_totals(pod: PodResources) -> ResourceRequirements:
    containers = PodResources(pod.containers, None, {}, [])
    requests, limits = (effective_totals(containers, side) for side in SIDES)
    return ResourceRequirements("", "app", (), None, requests, limits)


def _largest(sizes: Iterable[ResourceRequirements]) -> ResourceRequirements:
    first, *others = sizes
    largest = replace(first, requests=dict(first.requests), limits=dict(first.limits))
    for other in others:
        for side in SIDES:
            amounts = largest.on(side)
            amounts |= {r: max(n, amounts.get(r, n)) for r, n in other.on(side).items()}
    return largest
