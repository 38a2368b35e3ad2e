"""Finds what is well formed in a policy but cannot be meant, or cannot be met by any pod."""

from collections.abc import Iterator
from functools import reduce

from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import (
    COMPUTE,
    SIDES,
    SMALLEST_USABLE,
    STORAGE,
    can_overcommit,
    check_name,
    read_amount,
)
from webhook.kube.workloads import BUILT_IN
from webhook.policy.document import Bounds, Match, Spec
from webhook.policy.layers import Fields, layer_of, merge
from webhook.policy.matching import covers
from webhook.policy.policy import Policy
from webhook.policy.settings import NOTHING, Settings, Wants
from webhook.policy.shape import Problem
from webhook.text import FieldPath


def sense_problems(spec: Spec, policy: Policy) -> Iterator[Problem]:
    if "containers" in policy.written and policy.written["containers"] is None:
        yield ("spec", "containers"), "is empty; remove it, or drop the preset with `extends: none`"
    # An override that inherits a fault would only repeat it.
    yield from [*_layer(policy.base, policy.written, ("spec",))] or _overrides(policy)
    for index, waiver in enumerate(policy.exceptions):
        path = ("spec", "exceptions", index)
        yield from _selectors(waiver.match, path)
        if not waiver.rules and "match" not in policy.written["exceptions"][index]:
            yield path, "has no match and no rules, so it would switch the whole policy off"
    kinds = {(workload.group, workload.kind) for workload in BUILT_IN}
    for index, workload in enumerate(spec.workloads or ()):
        if (workload.group, workload.kind) in kinds:
            yield ("spec", "workloads", index), "names a kind that is already covered"
        kinds.add((workload.group, workload.kind))


def _overrides(policy: Policy) -> Iterator[Problem]:
    """Judge each override on top of the earlier ones that are sure to apply with it."""
    merged: dict[tuple[int, ...], Fields] = {}
    for index, (override, layer) in enumerate(zip(policy.overrides, policy.layers, strict=True)):
        path = ("spec", "overrides", index)
        yield from _selectors(override.match, path)
        earlier = tuple(
            [n for n in range(index) if covers(policy.overrides[n].match, override.match)]
        )
        if earlier not in merged:
            merged[earlier] = reduce(merge, [policy.layers[n] for n in earlier], policy.base)
        fields = merged[*earlier, index] = merge(merged[earlier], layer)
        yield from _layer(fields, layer, path)


def _selectors(match: Match, path: FieldPath) -> Iterator[Problem]:
    selectors = {"namespaceSelector": match.namespace_selector, "podSelector": match.pod_selector}
    for key, selector in selectors.items():
        for index, requirement in enumerate(selector.match_expressions):
            if bool(requirement.values) != (requirement.operator in ("In", "NotIn")):
                need = "takes no values" if requirement.values else "needs values"
                place = (*path, "match", key, "matchExpressions", index)
                yield place, f"the operator {requirement.operator} {need}"


def _layer(merged: Fields, written: Fields, path: FieldPath) -> Iterator[Problem]:
    """Only the defaults that this layer writes must fit. Inherited ones bend."""
    settings, own = Settings.of(merged), Settings.of(merge({}, layer_of(written)))
    for key, resources in (("containers", settings.containers), ("pod", settings.pod)):
        for resource, wants in resources.items():
            place = (*path, key, resource)
            try:
                check_name(resource)
            except QuantityError as error:
                yield place, str(error)
                continue
            new = own.containers.get(resource, NOTHING) if key == "containers" else NOTHING
            yield from [*_sides(resource, wants, new, place)] or _pair(resource, wants, new, place)
    for resource, total in settings.pod.items():
        each, new = (s.containers.get(resource, NOTHING) for s in (settings, own))
        yield from _total(resource, total, each, new, (*path, "pod", resource))
    place = (*path, "emptyDir", "sizeLimit")
    yield from _bounds(STORAGE, settings.size_limit, own.size_limit.default, place)
    if settings.size_limit.default == 0:
        yield (*place, "default"), "is 0, which sets no size limit"
    if settings.qos and not set(settings.qos) & _reachable_classes(settings):
        yield (*path, "qos"), "lists no class that the rules for cpu and memory allow"


def _bounds(
    resource: str, bounds: Bounds, default: Quantity | None, path: FieldPath
) -> Iterator[Problem]:
    for key, amount in (("min", bounds.min), ("max", bounds.max), ("default", default)):
        try:
            read_amount(resource, amount.text if amount else 0)
        except QuantityError as error:
            yield (*path, key), str(error)
    if _above(bounds.min, bounds.max):
        yield path, f"min {bounds.min} is above max {bounds.max}"
    elif _above(bounds.min, default):
        yield (*path, "default"), f"{default} is below min {bounds.min}"
    elif _above(default, bounds.max):
        yield (*path, "default"), f"{default} is above max {bounds.max}"
    if default is not None and bounds.presence == "forbidden":
        yield (*path, "default"), "is given for a value that is forbidden"


def _sides(resource: str, wants: Wants, new: Wants, path: FieldPath) -> Iterator[Problem]:
    for side in SIDES:
        yield from _bounds(resource, wants.on(side), new.on(side).default, (*path, side))
        if side == "limit" or wants.equal:
            for key, amount in (("default", new.on(side).default), ("max", wants.on(side).max)):
                if amount == 0 and (can_overcommit(resource) or wants.needs_limit):
                    yield (*path, side, key), "is 0, which no limit can be; null unsets it"
                elif amount and amount < SMALLEST_USABLE.get(resource, 0):
                    cause = f"is {amount}, too little to run in; write a unit such as Mi or Gi"
                    yield (*path, side, key), cause
    if wants.max_ratio is not None and wants.max_ratio < 1000:
        yield (*path, "maxRatio"), "is below 1, but no limit can be below its request"


def _pair(resource: str, wants: Wants, new: Wants, path: FieldPath) -> Iterator[Problem]:
    request, limit = wants.request, wants.limit
    equal = wants.equal or not can_overcommit(resource)
    if wants.equal and "forbidden" in (request.presence, limit.presence):
        yield path, "forbids a value that must equal another; set requestEqualsLimit to false"
    elif request.presence == "forbidden" and (wants.needs_limit or limit.default is not None):
        yield path, "forbids the request, but Kubernetes copies it from the limit"
    elif equal and request.presence == "required" and limit.presence == "forbidden":
        yield path, "forbids the limit, but Kubernetes demands one with this request"

    # Each side's least and most, narrowed to the default where this layer writes one.
    least_request, most_request = _span(request, new.request.default)
    least_limit, most_limit = _span(limit, new.limit.default)
    if _above(least_request, most_limit):
        yield path, f"a request of {least_request} cannot fit under a limit of {most_limit}"
    elif equal and _above(least_limit, most_request):
        yield path, f"a request of {most_request} cannot equal a limit of {least_limit}"
    elif (
        wants.max_ratio is not None
        and most_request is not None
        and _above(least_limit, most_request * wants.max_ratio // 1000)
    ):
        yield path, f"a request of {most_request} and a limit of {least_limit} break maxRatio"


def _total(
    resource: str, total: Wants, each: Wants, new: Wants, path: FieldPath
) -> Iterator[Problem]:
    for side in SIDES:
        least, _ = _span(each.on(side), new.on(side).default)
        for most in {total.on(side).max, total.limit.max}:
            if _above(least, most):
                yield path, f"allows the pod {most}, but one container's {side} is {least}"
    if (
        total.limit.max is not None
        and each.limit.presence == "forbidden"
        and can_overcommit(resource)
    ):
        yield path, "caps the total of limits, but containers are forbidden to have one"


def _reachable_classes(settings: Settings) -> set[str]:
    compute = [settings.containers.get(resource, NOTHING) for resource in COMPUTE]
    classes = set()
    if not any("forbidden" in (wants.request.presence, wants.limit.presence) for wants in compute):
        classes.add("Guaranteed")
    if not all(wants.equal for wants in compute):
        classes.add("Burstable")
    if not any(
        wants.needs_limit or (wants.request.presence == "required" and wants.request.min)
        for wants in compute
    ):
        classes.add("BestEffort")
    return classes


def _span(bounds: Bounds, default: Quantity | None) -> tuple[Quantity | None, Quantity | None]:
    return (bounds.min, bounds.max) if default is None else (default, default)


def _above(first: int | None, second: int | None) -> bool:
    return first is not None and second is not None and first > second
