"""Rewriting what breaks a rule, only ever in the direction that cannot starve the pod."""

from webhook.engine.draft import Draft
from webhook.engine.stage import Stage
from webhook.kube.quantity import Quantity
from webhook.kube.resources import STANDARD, Side, can_overcommit
from webhook.kube.sizes import Sizes
from webhook.policy.document import RuleName
from webhook.policy.settings import NOTHING, Wants

_VALIDATED_FIRST = (Stage.WRITTEN_TEMPLATE, Stage.VALID_TEMPLATE)


def remove_limits(draft: Draft, position: int, sizes: Sizes) -> None:
    """Drop a forbidden limit, and an optional limit of 0 that stands under a positive request."""
    settings = draft.settings[position]
    for resource, limit in list(sizes.limits.items()):
        wants = draft.wants[position].get(resource, NOTHING)
        if not can_overcommit(resource) or sizes.garbles(resource):
            continue
        request = sizes.requests.get(resource, 0)
        if request > limit and not _repairable(draft, position, sizes, resource):
            continue
        if limit and wants.limit.presence == "forbidden" and not settings.waiver_of("forbidden"):
            draft.write(position, sizes, resource, "limit", None, "forbidden")
        elif not limit and not wants.needs_limit:
            if request:
                draft.write(position, sizes, resource, "limit", None, "request-within-limit")
            elif wants.request.min and not settings.waiver_of("minimum"):
                draft.write(position, sizes, resource, "limit", None, "minimum")


def raise_values(draft: Draft, position: int, sizes: Sizes) -> None:
    for resource, request in list(sizes.requests.items()):
        # Under a pod-level budget, a container that grew could overrun it.
        if sizes.garbles(resource) or (sizes.role != "pod" and draft.pod.budgets(resource)):
            continue
        limit = draft.limit_of(sizes, resource)
        is_valid = (
            limit is None or request == limit or (request < limit and can_overcommit(resource))
        )
        if is_valid or _repairable(draft, position, sizes, resource):
            _raise(draft, position, sizes, resource, request, limit)


def _repairable(draft: Draft, position: int, sizes: Sizes, resource: str) -> bool:
    """Whether a request and limit that the API server would refuse get as far as our patch."""
    if (resource, "limit") in sizes.borrowed:
        return True
    return draft.settings[position].mode == "enforce" and draft.stage not in _VALIDATED_FIRST


def _raise(
    draft: Draft,
    position: int,
    sizes: Sizes,
    resource: str,
    request: Quantity,
    limit: Quantity | None,
) -> None:
    settings, wants = draft.settings[position], draft.wants[position].get(resource, NOTHING)
    if limit == 0 and request == 0 and resource in STANDARD:
        return  # Any limit would be a guess, and might be less than the pod uses.
    old = {"request": request, "limit": limit}
    why: dict[Side, RuleName] = {}

    if not settings.waiver_of("minimum"):
        if wants.request.min is not None and request < wants.request.min:
            request, why["request"] = wants.request.min, "minimum"
        if limit is not None and wants.limit.min is not None and limit < wants.limit.min:
            limit, why["limit"] = wants.limit.min, "minimum"
    if limit is not None and limit < request:
        limit, why["limit"] = request, "request-within-limit"
    equal = wants.equal and not settings.waiver_of("request-equals-limit")
    if limit is not None and request < limit and (equal or not can_overcommit(resource)):
        request, why["request"] = limit, "request-equals-limit"

    if why and (settings.waiver_of("maximum") or _within_maxima(request, limit, wants)):
        for side, rule in why.items():
            value = request if side == "request" else limit
            if value != old[side]:
                draft.write(position, sizes, resource, side, value, rule)


def _within_maxima(request: Quantity, limit: Quantity | None, wants: Wants) -> bool:
    return all(
        amount is None or most is None or amount <= most
        for amount, most in ((request, wants.request.max), (limit, wants.limit.max))
    )
