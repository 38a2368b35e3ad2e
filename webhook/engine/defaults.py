"""Filling in what is missing. A default is adjusted to the author's values and to every bound."""

from functools import lru_cache

from msgspec.structs import replace

from webhook.engine.findings import POD_LEVEL, Change
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.heap import Heap
from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, MEMORY, can_overcommit, is_huge_pages
from webhook.kube.totals import containers_total
from webhook.policy.document import Bounds
from webhook.policy.effective import UNCONSTRAINED, Constraints


def lacks_a_default(simulated: SimulatedPod) -> bool:
    """A quick test, which is true at least where a stored pod would be given a default."""
    pod, policies = simulated.pod, simulated.context.policies
    if pod.pod_level or (pod.empty_dirs and policies[POD_LEVEL].size_limit.default):
        return True
    return any(
        wanted.limit.default is not None or wanted.equal or resource not in container.requests
        for container, policy in zip(pod.containers, policies, strict=False)
        for resource, wanted in policy.containers.items()
        if resource not in container.limits
    )


def add_size_limits(simulated: SimulatedPod) -> None:
    default = _default(simulated.context.policies[POD_LEVEL].size_limit)
    for volume in simulated.pod.empty_dirs if default else ():
        if volume.size_limit is None and volume.invalid is None and volume.counts_as:
            volume.size_limit = default
            simulated.changes[volume.path, None, None] = Change(
                "empty-dir", POD_LEVEL, volume.subject, volume.path, volume.written.name, default
            )


def add_defaults(simulated: SimulatedPod, index: int) -> None:
    target, totals = simulated.requirements(index), simulated.context.policies[POD_LEVEL].pod
    for resource, constraints in simulated.constraints[index].items():
        if resource in target.limits or (target.invalid and target.is_invalid(resource)):
            continue
        if is_huge_pages(resource) and not any(map(target.sets, COMPUTE)):
            continue  # The API server takes huge pages only beside CPU or memory.
        request, total = target.requests.get(resource), totals.get(resource)
        constraints = _tightened(resource, constraints, total)
        if request is None:
            request, limit = _bare_defaults(simulated, index, resource, constraints)
        elif index == POD_LEVEL:
            limit = _pod_level_limit(simulated, resource, request, constraints)
        else:
            limit = _limit_for_request(simulated, index, request, constraints)
            if limit is not None and (resource, "request") in target.from_limit_range:
                # That request is not the author's, so it must not make the limit a smaller one.
                limit = _at_least(limit, _bare_defaults(simulated, index, resource, constraints)[1])
                request = _at_least(request, _minimum_request(limit, constraints))
        if request is not None and request != target.requests.get(resource):
            simulated.write(index, resource, "request", request, "required")
        if limit is not None:
            simulated.write(index, resource, "limit", limit, "required")


def pin_limit_range_values(simulated: SimulatedPod, index: int) -> None:
    """Write those that the policy wants of an injected container, which may never get them.

    The API server applies no LimitRange after it has called an injector for the second time.
    """
    target = simulated.requirements(index)
    for resource, side in target.from_limit_range:
        wanted = simulated.constraints[index].get(resource, UNCONSTRAINED)
        bounds = wanted.on(side)
        is_wanted = wanted.equal or bounds.presence == "required" or bounds.default is not None
        if is_wanted and resource not in (target.as_written(side) or ()):
            simulated.changes[target.path, resource, side] = Change(
                "required", index, target.subject, target.path, target.name,
                target.on(side)[resource], None, resource, side,
            )  # fmt: skip


def limit_for_heap(heap: Heap) -> Quantity:
    """A third more, and at least 256Mi more, for what a runtime keeps outside its heap."""
    size, step = heap.size + max(heap.size // 3, 256 << 20), 64 << 20
    return Quantity.of(-(-size // step) * step * 1000, "binary")


def _bare_defaults(
    simulated: SimulatedPod, index: int, resource: str, constraints: Constraints
) -> tuple[Quantity | None, Quantity | None]:
    totals = simulated.context.policies[POD_LEVEL].pod
    if constraints.request.default == 0 and (totals or simulated.limit_ranges):
        # A request of 0 would break any ratio, those of the pod's total and of LimitRanges too.
        total = totals.get(resource, UNCONSTRAINED)
        ratios = [constraints.max_ratio, total.max_ratio]
        for each in simulated.limit_ranges:
            ratios += [each.container.max_ratio.get(resource), each.pod.max_ratio.get(resource)]
        if any(ratios):
            constraints = replace(constraints, max_ratio=min(filter(None, ratios)))
    return _default_amounts(constraints, _room_for_empty_dirs(simulated.pod, index, resource))


def _minimum_request(limit: Quantity, constraints: Constraints) -> Quantity | None:
    if constraints.equal:
        return limit
    return limit.divided_by(constraints.max_ratio) if constraints.max_ratio else None


def default_amounts(
    resource: str, constraints: Constraints, total: Constraints | None
) -> tuple[Quantity | None, Quantity | None]:
    """The request and limit of a container that sets neither, and mounts no emptyDir."""
    return _default_amounts(_tightened(resource, constraints, total), 0)


@lru_cache(maxsize=256)
def _default_amounts(
    constraints: Constraints, extra: int
) -> tuple[Quantity | None, Quantity | None]:
    """`extra` is added to the limit."""
    requests, limits = constraints.request, constraints.limit
    request, limit = _default(requests), _default(limits)
    if constraints.equal:
        amount = limit or request
        if amount is None or "forbidden" in (requests.presence, limits.presence):
            return None, None
        amount = _within(_within(_plus(amount, extra), requests), limits)
        return amount, amount
    if limit is None:
        return request and _at_most(request, limits.max), None

    limit = _within(_at_least(_plus(limit, extra), requests.min), limits)
    # With no default request, Kubernetes would copy the limit.
    request = _at_most(limit if request is None else request, limit)
    request = _at_least(request, _minimum_request(limit, constraints))
    request = _at_most(_at_most(request, requests.max), limit)
    return request, _under_ratio(limit, request, constraints)


def _limit_for_request(
    simulated: SimulatedPod, index: int, request: Quantity, constraints: Constraints
) -> Quantity | None:
    """The limit of a container that set only a request."""
    if constraints.limit.presence == "forbidden":
        return None
    if constraints.equal and request:
        limit = request
    elif default := _default(constraints.limit):
        limit = _under_ratio(_at_least(default, request), request, constraints)
    else:
        return None
    is_too_high = constraints.limit.max is not None and limit > constraints.limit.max
    return None if is_too_high and simulated.options[index].stay_under_maximum else limit


def _pod_level_limit(
    simulated: SimulatedPod, resource: str, request: Quantity, constraints: Constraints
) -> Quantity | None:
    if simulated.limit_of(POD_LEVEL, resource) is not None:
        return None
    containers = simulated.pod.containers
    if resource == MEMORY and not all(container.requests.get(resource) for container in containers):
        # Kubernetes may have made this request from the others' total, with no room for the rest.
        spare = request - (containers_total(containers, resource, "request") or 0)
        if spare <= 0:
            return None
    limit = _limit_for_request(simulated, POD_LEVEL, request, constraints)
    # The API server refuses a pod-level limit below any container's.
    for container in containers:
        limit = limit and _at_least(limit, container.limits.get(resource))
    return limit


def _room_for_empty_dirs(pod: PodResources, index: int, resource: str) -> int:
    """The size limits of the emptyDirs that this container is the first to mount.

    An ordinary init container runs alone and its limit is not added to the others', so the first
    of those to mount a volume gets the room as well as the first that keeps running.
    """
    room = 0
    for volume in pod.empty_dirs:
        if volume.counts_as == resource and volume.size_limit:
            is_init = pod.containers[index].role == "init"
            mounting = volume.written.mounted_by
            peers = [i for i in mounting if (pod.containers[i].role == "init") == is_init]
            if peers[:1] == [index]:
                room += volume.size_limit
    return room


def _tightened(resource: str, constraints: Constraints, total: Constraints | None) -> Constraints:
    """With what Kubernetes demands of this resource, and under the whole pod's maxima."""
    if not can_overcommit(resource):
        constraints = replace(constraints, equal=True)
    if total is None:
        return constraints
    return replace(
        constraints,
        request=_with_maximum(constraints.request, total.request.max),
        limit=_with_maximum(constraints.limit, total.limit.max),
    )


def _with_maximum(bounds: Bounds, maximum: Quantity | None) -> Bounds:
    return bounds if maximum is None else replace(bounds, max=_at_most(maximum, bounds.max))


def _under_ratio(limit: Quantity, request: Quantity, constraints: Constraints) -> Quantity:
    ratio = constraints.max_ratio
    if not (ratio and request) or limit * 1000 <= request * ratio:
        return limit
    return _at_least(request.times(ratio), constraints.limit.min)


def _default(bounds: Bounds) -> Quantity | None:
    if bounds.default is None or bounds.presence == "forbidden":
        return None
    return _within(bounds.default, bounds)


def _plus(amount: Quantity, extra: int) -> Quantity:
    return Quantity.of(amount + extra, amount.notation) if extra else amount


def _within(amount: Quantity, bounds: Bounds) -> Quantity:
    return _at_most(_at_least(amount, bounds.min), bounds.max)


def _at_least(amount: Quantity, minimum: Quantity | None) -> Quantity:
    return minimum if minimum is not None and minimum > amount else amount


def _at_most(amount: Quantity, maximum: Quantity | None) -> Quantity:
    return maximum if maximum is not None and maximum < amount else amount
