"""Finds settings that fit the schema but contradict each other, or that no pod could meet."""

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
from webhook.policy.effective import UNCONSTRAINED, Constraints, EffectivePolicy
from webhook.policy.layers import Fields, layer_of, merge
from webhook.policy.matching import covers
from webhook.policy.policy import Policy
from webhook.text import FieldError, FieldPath


def validation_errors(spec: Spec, policy: Policy) -> Iterator[FieldError]:
    if "containers" in policy.written and policy.written["containers"] is None:
        yield ("spec", "containers"), "is empty; remove it, or drop the preset with `extends: none`"
    # An override that inherits an error would only repeat it.
    yield from [*_layer(policy.base, policy.written, ("spec",))] or _overrides(policy)
    for index, exception in enumerate(policy.exceptions):
        path = ("spec", "exceptions", index)
        yield from _selectors(exception.match, path)
        if not exception.rules and "match" not in policy.written["exceptions"][index]:
            yield path, "has no match and no rules, so it would switch the whole policy off"
    kinds = {(workload.group, workload.kind) for workload in BUILT_IN}
    for index, workload in enumerate(spec.workloads or ()):
        if (workload.group, workload.kind) in kinds:
            yield ("spec", "workloads", index), "names a kind that is already covered"
        kinds.add((workload.group, workload.kind))


def _overrides(policy: Policy) -> Iterator[FieldError]:
    """Validate each override on top of the earlier ones that are sure to apply with it."""
    merged: dict[tuple[int, ...], Fields] = {}
    layers = policy.layers[len(policy.preset_overrides) :]
    for index, (override, layer) in enumerate(zip(policy.overrides, layers, strict=True)):
        path = ("spec", "overrides", index)
        yield from _selectors(override.match, path)
        earlier = tuple(
            [n for n in range(index) if covers(policy.overrides[n].match, override.match)]
        )
        if earlier not in merged:
            merged[earlier] = reduce(merge, [layers[n] for n in earlier], policy.base)
        fields = merged[*earlier, index] = merge(merged[earlier], layer)
        yield from _layer(fields, layer, path)


def _selectors(match: Match, path: FieldPath) -> Iterator[FieldError]:
    selectors = {"namespaceSelector": match.namespace_selector, "podSelector": match.pod_selector}
    for key, selector in selectors.items():
        for index, requirement in enumerate(selector.match_expressions):
            if bool(requirement.values) != (requirement.operator in ("In", "NotIn")):
                need = "takes no values" if requirement.values else "needs values"
                place = (*path, "match", key, "matchExpressions", index)
                yield place, f"the operator {requirement.operator} {need}"


def _layer(merged: Fields, written: Fields, path: FieldPath) -> Iterator[FieldError]:
    """Only the defaults that this layer writes must fit. Inherited ones are adjusted to fit."""
    settings, own = EffectivePolicy.of(merged), EffectivePolicy.of(merge({}, layer_of(written)))
    for key, resources in (("containers", settings.containers), ("pod", settings.pod)):
        for resource, constraints in resources.items():
            place = (*path, key, resource)
            try:
                check_name(resource)
            except QuantityError as error:
                yield place, str(error)
                continue
            new = (
                own.containers.get(resource, UNCONSTRAINED)
                if key == "containers"
                else UNCONSTRAINED
            )
            yield from [*_sides(resource, constraints, new, place)] or _pair(
                resource, constraints, new, place
            )
    for resource, total in settings.pod.items():
        each, new = (s.containers.get(resource, UNCONSTRAINED) for s in (settings, own))
        yield from _total(resource, total, each, new, (*path, "pod", resource))
    place = (*path, "emptyDir", "sizeLimit")
    yield from _bounds(STORAGE, settings.size_limit, own.size_limit.default, place)
    if settings.size_limit.default == 0:
        yield (*place, "default"), "is 0, which sets no size limit"
    if settings.qos and not set(settings.qos) & _reachable_classes(settings):
        yield (*path, "qos"), "lists no class that the rules for cpu and memory allow"


def _bounds(
    resource: str, bounds: Bounds, default: Quantity | None, path: FieldPath
) -> Iterator[FieldError]:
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
    if bounds.grow_up_to is not None:
        if path[-1] != "limit" or resource not in SMALLEST_USABLE:
            yield (*path, "growUpTo"), "is only for a container's memory or storage limit"
        elif bounds.grow_up_to < SMALLEST_USABLE[resource]:
            yield (
                (*path, "growUpTo"),
                f"is {bounds.grow_up_to}, too little to run in; null unsets it",
            )
    if default is not None and bounds.presence == "forbidden":
        yield (*path, "default"), "is given for a value that is forbidden"


def _sides(
    resource: str, constraints: Constraints, new: Constraints, path: FieldPath
) -> Iterator[FieldError]:
    for side in SIDES:
        yield from _bounds(resource, constraints.on(side), new.on(side).default, (*path, side))
        if side == "limit" or constraints.equal:
            for key, amount in (
                ("default", new.on(side).default),
                ("max", constraints.on(side).max),
            ):
                if amount == 0 and (can_overcommit(resource) or constraints.needs_limit):
                    yield (*path, side, key), "is 0, which no limit can be; null unsets it"
                elif amount and amount < SMALLEST_USABLE.get(resource, 0):
                    cause = f"is {amount}, too little to run in; write a unit such as Mi or Gi"
                    yield (*path, side, key), cause
    if (ceiling := constraints.unequal_up_to) is not None and (
        ceiling < SMALLEST_USABLE.get(resource, 1)
    ):
        yield (*path, "allowUnequalUpTo"), f"is {ceiling}, too little to run in; null unsets it"
    if constraints.max_ratio is not None and constraints.max_ratio < 1000:
        yield (*path, "maxRatio"), "is below 1, but no limit can be below its request"


def _pair(
    resource: str, constraints: Constraints, new: Constraints, path: FieldPath
) -> Iterator[FieldError]:
    request, limit = constraints.request, constraints.limit
    equal = constraints.equal or not can_overcommit(resource)
    if constraints.equal and "forbidden" in (request.presence, limit.presence):
        yield path, "forbids a value that must equal another; set requestEqualsLimit to false"
    elif request.presence == "forbidden" and (constraints.needs_limit or limit.default is not None):
        yield path, "forbids the request, but Kubernetes copies it from the limit"
    elif equal and request.presence == "required" and limit.presence == "forbidden":
        yield path, "forbids the limit, but Kubernetes demands one with this request"

    gets_limit = limit.default is not None or equal
    # Each side's minimum and maximum, narrowed to the default where this layer writes one.
    min_request, max_request = _span(request, new.request.default)
    min_limit, max_limit = _span(limit, new.limit.default)
    if _above(min_request, max_limit):
        yield path, f"a request of {min_request} cannot fit under a limit of {max_limit}"
    elif equal and _above(min_limit, max_request):
        yield path, f"a request of {max_request} cannot equal a limit of {min_limit}"
    elif (
        constraints.max_ratio is not None
        and max_request is not None
        and (gets_limit or new.request.default is None)
        and _above(min_limit, max_request * constraints.max_ratio // 1000)
    ):
        yield path, f"a request of {max_request} and a limit of {min_limit} break maxRatio"


def _total(
    resource: str, total: Constraints, each: Constraints, new: Constraints, path: FieldPath
) -> Iterator[FieldError]:
    for side in SIDES:
        minimum, _ = _span(each.on(side), new.on(side).default)
        for maximum in {total.on(side).max, total.limit.max}:
            if _above(minimum, maximum):
                yield path, f"allows the pod {maximum}, but one container's {side} is {minimum}"
    if (
        total.limit.max is not None
        and each.limit.presence == "forbidden"
        and can_overcommit(resource)
    ):
        yield path, "caps the total of limits, but containers are forbidden to have one"


def _reachable_classes(settings: EffectivePolicy) -> set[str]:
    compute = [settings.containers.get(resource, UNCONSTRAINED) for resource in COMPUTE]
    classes = set()
    if not any(
        "forbidden" in (constraints.request.presence, constraints.limit.presence)
        for constraints in compute
    ):
        classes.add("Guaranteed")
    if not all(constraints.equal for constraints in compute):
        classes.add("Burstable")
    if not any(
        constraints.needs_limit
        or (constraints.request.presence == "required" and constraints.request.min)
        for constraints in compute
    ):
        classes.add("BestEffort")
    return classes


def _span(bounds: Bounds, default: Quantity | None) -> tuple[Quantity | None, Quantity | None]:
    return (bounds.min, bounds.max) if default is None else (default, default)


def _above(first: int | None, second: int | None) -> bool:
    return first is not None and second is not None and first > second
