"""What the API server fills in before a webhook sees a pod."""

import re

from webhook.kube.limit_range import LimitRange
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources, read_resources
from webhook.kube.resources import COMPUTE, SIDES, Side, is_huge_pages
from webhook.kube.totals import containers_total

_LIMIT_RANGER_CLAUSE = re.compile(r"(.+) (request|limit) for (?:init )?container (.+)")


def apply_defaults(pod: PodResources, limit_ranges: tuple[LimitRange, ...] = ()) -> None:
    """Fill in all that the API server does. A pod that it has seen is left as it is."""
    for container in pod.containers:
        if container.limits:
            container.requests = container.limits | container.requests
    _default_pod_level(pod)
    if limit_ranges:
        _apply_limit_ranges(pod, limit_ranges)
        _default_pod_level(pod)  # It runs again whenever the pod is read back from storage.


def with_defaults(pod: Pod, limit_ranges: tuple[LimitRange, ...]) -> PodResources:
    """What a pod would run with if no webhook saw it."""
    resources = read_resources(pod)
    apply_defaults(resources, limit_ranges)
    return resources


def _default_pod_level(pod: PodResources) -> None:
    """Given any pod-level limit, a missing pod-level request takes the containers' total."""
    pod_level, containers = pod.pod_level, pod.containers
    if pod_level is None or not (pod_level.requests or pod_level.limits):
        return
    for resource in sorted({r for c in containers for r in c.limits if is_huge_pages(r)}):
        total = containers_total(containers, resource, "limit")
        if total is not None and not pod_level.sets(resource):
            pod_level.limits[resource] = total
    if not pod_level.limits:
        return
    for resource in COMPUTE:
        total = containers_total(containers, resource, "request")
        if total is not None:
            pod_level.requests.setdefault(resource, total)
    pod_level.requests = pod_level.limits | pod_level.requests


def _apply_limit_ranges(pod: PodResources, limit_ranges: tuple[LimitRange, ...]) -> None:
    """Fill what is still missing. Of several LimitRanges, the API server takes any one first."""
    for limit_range in limit_ranges:
        for side in SIDES:
            for resource, amount in limit_range.defaults(side).items():
                for container in pod.containers:
                    if resource not in container.on(side):
                        container.on(side)[resource] = amount
                        container.from_limit_range[resource, side] = limit_range.name


def mark_limit_range_values(pod: PodResources, limit_ranges: tuple[LimitRange, ...]) -> None:
    """Mark the values that the API server says it took from a LimitRange.

    Anyone can write that annotation, so it may change a message or bring a repair, but must never
    let a violation through.
    """
    containers = {container.name: container for container in pod.containers}
    annotation = pod.limit_ranger_annotation or ""
    for clause in annotation.removeprefix("LimitRanger plugin set: ").split("; "):
        found = _LIMIT_RANGER_CLAUSE.fullmatch(clause[:512])
        if found and (container := containers.get(found[3])):
            side: Side = "request" if found[2] == "request" else "limit"
            for resource in container.on(side).keys() & found[1].split(", "):
                amount = container.on(side)[resource]
                names = (r.name for r in limit_ranges if r.defaults(side).get(resource) == amount)
                container.from_limit_range[resource, side] = next(names, "")
