"""What a node reserves for a pod that is being resized, as the scheduler counts it.

Such a pod has three sizes: its spec, what the kubelet has allocated, and what its containers
actually run with. The node reserves the largest of the pod's totals.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from webhook.kube.pod import Resources
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import SIDES
from webhook.kube.stored_pod import ContainerStatus, PodStatus, read_amounts
from webhook.kube.totals import containers_total


def sizes_in_effect(pod: PodResources, status: PodStatus) -> list[PodResources]:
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


def reserved(sizes: list[PodResources], status: PodStatus) -> PodResources:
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
    totals = ResourceRequirements("", "app", (), None)
    for side in SIDES:
        for resource in {r for container in pod.containers for r in container.on(side)}:
            if (total := containers_total(pod.containers, resource, side)) is not None:
                totals.on(side)[resource] = total
    return totals


def _largest(sizes: Iterable[ResourceRequirements]) -> ResourceRequirements:
    first, *others = sizes
    largest = replace(first, requests=dict(first.requests), limits=dict(first.limits))
    for other in others:
        for side in SIDES:
            amounts = largest.on(side)
            amounts |= {r: max(n, amounts.get(r, n)) for r, n in other.on(side).items()}
    return largest
