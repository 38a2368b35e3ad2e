"""Rewriting what breaks a rule, only ever in the direction that cannot starve the pod."""

from webhook.engine.findings import POD_LEVEL
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.quantity import Quantity
from webhook.kube.resources import SIDES, STANDARD, Side, can_overcommit
from webhook.policy.document import RuleName
from webhook.policy.effective import UNCONSTRAINED, Constraints

MAX_REPAIR = Quantity.parse("4Gi")
"""The most that `patch: controllers` adds to a request. A wider gap is for a person to close."""


def may_correct_any(simulated: SimulatedPod, index: int) -> bool:
    if simulated.options[index].patch != "controllers":
        return simulated.options[index].patch == "fix"
    is_controllers = simulated.context.origin == "controller"
    return is_controllers or bool(simulated.requirements(index).from_limit_range)


def _correctable_sides(simulated: SimulatedPod, index: int, resource: str) -> tuple[Side, ...]:
    """`patch: controllers` leaves to an author what the author wrote."""
    if simulated.options[index].patch == "fix" or simulated.context.origin == "controller":
        return SIDES
    supplied = simulated.requirements(index).from_limit_range
    return tuple(side for side in SIDES if (resource, side) in supplied)


def remove_limits(simulated: SimulatedPod, index: int) -> None:
    """Drop a forbidden limit, and an optional limit of 0 that stands under a positive request."""
    target, options = simulated.requirements(index), simulated.options[index]
    for resource, limit in list(target.limits.items()):
        constraints = simulated.constraints[index].get(resource, UNCONSTRAINED)
        if limit and constraints.limit.presence != "forbidden":
            continue
        if not can_overcommit(resource) or target.is_invalid(resource):
            continue
        if "limit" not in _correctable_sides(simulated, index, resource):
            continue
        request = target.requests.get(resource, 0)
        if request > limit and not _reaches_our_patch(simulated, index, resource):
            continue
        if limit and constraints.limit.presence == "forbidden" and options.remove_forbidden:
            simulated.write(index, resource, "limit", None, "forbidden")
        elif not limit and not constraints.needs_limit:
            if request:
                simulated.write(index, resource, "limit", None, "request-within-limit")
            elif constraints.request.min and options.raise_to_minimum:
                simulated.write(index, resource, "limit", None, "minimum")


def raise_values(simulated: SimulatedPod, index: int, *, before_defaults: bool = False) -> bool:
    """Returns whether it has left a request for after the defaults."""
    is_waiting = False
    target, constraints = simulated.requirements(index), simulated.constraints[index]
    for resource, request in list(target.requests.items()):
        own = constraints.get(resource, UNCONSTRAINED)
        # Most values need nothing, and every controller's pod comes this way.
        if index != POD_LEVEL and own.request.min is None and own.limit.min is None:
            written = target.limits.get(resource, request)
            if written == request or (not own.equal and request < written and resource in STANDARD):
                continue
        # A container that grew could overrun the pod-level value.
        is_shared = index != POD_LEVEL and resource in simulated.shared
        if is_shared or target.is_invalid(resource):
            continue
        limit = simulated.limit_of(index, resource)
        if before_defaults and limit is None and _awaits_default_limit(simulated, index, resource):
            is_waiting = True
            continue
        is_valid = (
            limit is None or request == limit or (request < limit and can_overcommit(resource))
        )
        if is_valid or _reaches_our_patch(simulated, index, resource):
            _raise(simulated, index, resource, request, limit)
    return is_waiting


def _awaits_default_limit(simulated: SimulatedPod, index: int, resource: str) -> bool:
    """Once raised, such a request would be copied into a limit that is below the default."""
    target = simulated.requirements(index)
    constraints = simulated.constraints[index].get(resource, UNCONSTRAINED)
    if not target.requests[resource]:
        return constraints.equal and constraints.limit.default is not None
    return constraints.equal and (resource, "request") in target.from_limit_range


def _reaches_our_patch(simulated: SimulatedPod, index: int, resource: str) -> bool:
    """Whether a request and limit that the API server would refuse can still be corrected."""
    if (resource, "limit") in simulated.requirements(index).from_limit_range:
        return True
    context = simulated.context
    return context.policies[index].mode == "enforce" and not context.is_validated_as_written


def _raise(
    simulated: SimulatedPod, index: int, resource: str, request: Quantity, limit: Quantity | None
) -> None:
    if limit == 0 and request == 0 and resource in STANDARD:
        return  # Any limit would be a guess, and might be less than the pod uses.
    if not (sides := _correctable_sides(simulated, index, resource)):
        return
    options = simulated.options[index]
    constraints = simulated.constraints[index].get(resource, UNCONSTRAINED)
    old = {"request": request, "limit": limit}
    rules: dict[Side, RuleName] = {}

    if options.raise_to_minimum:
        min_request, min_limit = constraints.request.min, constraints.limit.min
        if min_request is not None and request < min_request and "request" in sides:
            request, rules["request"] = min_request, "minimum"
        if limit is not None and min_limit is not None and limit < min_limit and "limit" in sides:
            limit, rules["limit"] = min_limit, "minimum"
    if limit is not None and limit < request:
        limit, rules["limit"] = request, "request-within-limit"
    must_equal = (constraints.equal and options.make_equal) or not can_overcommit(resource)
    if limit is not None and request < limit and must_equal:
        request, rules["request"] = limit, "request-equals-limit"

    if not rules or _adds_too_much(simulated, index, resource, request):
        return
    if not options.stay_under_maximum or _within_maxima(request, limit, constraints):
        for side, rule in rules.items():
            value = request if side == "request" else limit
            if value != old[side]:
                simulated.write(index, resource, side, value, rule)


def _adds_too_much(simulated: SimulatedPod, index: int, resource: str, request: Quantity) -> bool:
    """Counted from the request that the pod came with, since it may be raised in two steps."""
    target = simulated.requirements(index)
    earlier = simulated.changes.get((target.path, resource, "request"))
    was = target.requests[resource] if earlier is None or earlier.was is None else earlier.was
    return simulated.options[index].patch == "controllers" and request - was > MAX_REPAIR


def _within_maxima(request: Quantity, limit: Quantity | None, constraints: Constraints) -> bool:
    return all(
        amount is None or maximum is None or amount <= maximum
        for amount, maximum in ((request, constraints.request.max), (limit, constraints.limit.max))
    )
