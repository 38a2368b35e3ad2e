"""What the API server fills in before a webhook sees a pod."""

import re

from webhook.kube.limit_range import LimitRange
from webhook.kube.resources import COMPUTE, SIDES, Side, is_huge_pages
from webhook.kube.sizes import Amounts, SizedPod
from webhook.kube.totals import containers_total

_NOTE = re.compile(r"(.+) (request|limit) for (?:init )?container (.+)")


def apply_defaults(pod: SizedPod, limit_ranges: tuple[LimitRange, ...] = ()) -> None:
    """Fill in all that the API server does. A pod that it has seen is left as it is."""
    for container in pod.containers:
        if container.limits:
            container.requests = container.limits | container.requests
    _complete_budget(pod)
    if limit_ranges:
        _apply_limit_ranges(pod, limit_ranges)
        _complete_budget(pod)  # It runs again whenever the pod is read back from storage.


def _complete_budget(pod: SizedPod) -> None:
    """Given any pod-level limit, a missing pod-level request takes the containers' total."""
    budget, containers = pod.budget, pod.containers
    if budget is None or not (budget.requests or budget.limits):
        return
    for resource in sorted({r for c in containers for r in c.limits if is_huge_pages(r)}):
        total = containers_total(containers, resource, "limit")
        if total is not None and not budget.sets(resource):
            budget.limits[resource] = total
    if not budget.limits:
        return
    for resource in COMPUTE:
        total = containers_total(containers, resource, "request")
        if total is not None:
            budget.requests.setdefault(resource, total)
    budget.requests = budget.limits | budget.requests


def defaults_on(limit_range: LimitRange, side: Side) -> Amounts:
    return limit_range.default_requests if side == "request" else limit_range.default_limits


def _apply_limit_ranges(pod: SizedPod, limit_ranges: tuple[LimitRange, ...]) -> None:
    """Fill what is still missing. Of several LimitRanges, the API server takes any one first."""
    for limit_range in limit_ranges:
        for side in SIDES:
            for resource, amount in defaults_on(limit_range, side).items():
                for container in pod.containers:
                    if resource not in container.on(side):
                        container.on(side)[resource] = amount
                        container.borrowed[resource, side] = limit_range.name


def recall_limit_ranges(pod: SizedPod, note: str, limit_ranges: tuple[LimitRange, ...]) -> None:
    """Mark the values that the API server says it took from a LimitRange.

    Anyone can write that annotation, so it must only ever change the wording of a message.
    """
    containers = {container.name: container for container in pod.containers}
    for clause in note.removeprefix("LimitRanger plugin set: ").split("; "):
        found = _NOTE.fullmatch(clause[:512])
        if found and (container := containers.get(found[3])):
            side: Side = "request" if found[2] == "request" else "limit"
            for resource in container.on(side).keys() & found[1].split(", "):
                amount = container.on(side)[resource]
                names = (
                    r.name for r in limit_ranges if defaults_on(r, side).get(resource) == amount
                )
                container.borrowed[resource, side] = next(names, "")
