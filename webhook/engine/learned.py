"""Raising each limit that we supply to the size that was learned for it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from webhook.engine.constraints import adjust_constraints
from webhook.engine.findings import Change, Violation
from webhook.engine.pod_level import update_sums
from webhook.engine.rules import RULES, quota
from webhook.engine.rules.rule import RuleInput
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.quantity import Quantity, QuantityError
from webhook.policy.effective import EffectivePolicy

# The webhook sees no quota, so a prediction that heeded one would differ from the stored pod.
_BOUNDING_RULES = tuple(rule for rule in RULES if rule is not quota.RULE)


def supply_learned(
    simulated: SimulatedPod, policies: Sequence[EffectivePolicy], cuts: Sequence[str]
) -> set[str]:
    """What an author or a LimitRange wrote never rises.

    Each time that `cuts` names a resource takes an eighth off its sizes.
    Returns the resources whose sizes have broken a rule, such as the maximum of a whole pod.
    """
    indexes = {each.name: index for index, each in enumerate(simulated.pod.containers)}
    broken = {each.key for each in broken_bounds(simulated)}
    raised = {
        resource
        for name, resource, size in simulated.context.learned
        if name in indexes and _raise(simulated, indexes[name], resource, size, policies, cuts)
    }
    if not raised:
        return set()
    update_sums(simulated)
    adjust_constraints(simulated)
    blamed = {each.resource for each in broken_bounds(simulated) if each.key not in broken}
    return {each for each in raised if each in blamed} or (raised if blamed else set())


def learnable(
    changes: Iterable[Change], policies: Sequence[EffectivePolicy]
) -> dict[tuple[int, str], Quantity]:
    """The most that each limit which this patch supplies may grow to, by container and resource."""
    added = (c for c in changes if c.name and c.side == "limit" and c.was is None)
    keys = ((each.index, each.resource or "") for each in added)
    return {(i, r): most for i, r in keys if (most := policies[i].largest_learned(r))}


def take_back(simulated: SimulatedPod) -> None:
    """Takes off the sizes that our first call supplied, and the requests that came with them.

    Anyone can write the annotation, so a limit stays unless the store has a size to match.
    """
    first = {(each.name, each.resource, each.field): each for each in simulated.context.first_patch}
    indexes = {c.name: i for i, c in enumerate(simulated.pod.containers) if simulated.is_patched[i]}
    for name, resource, size in (each for each in simulated.context.learned if each[0] in indexes):
        container = simulated.pod.containers[indexes[name]]
        limit, request = (first.get((name, resource, field)) for field in ("limits", "requests"))
        has = container.limits.get(resource)
        with suppress(QuantityError):
            if not (limit and has) or limit.was or has > size or Quantity.parse(limit.value) != has:
                continue
            if request and request.was:
                was = Quantity.parse(request.was)
                simulated.write(indexes[name], resource, "request", was, "required")
            elif request:
                container.requests.pop(resource, None)
            del container.limits[resource]


def broken_bounds(simulated: SimulatedPod) -> list[Violation]:
    found = RuleInput.of(simulated).violations(_BOUNDING_RULES)
    return [each for each in found if each.severity != "advice"]


def _raise(
    simulated: SimulatedPod,
    index: int,
    resource: str,
    size: Quantity,
    policies: Sequence[EffectivePolicy],
    cuts: Sequence[str],
) -> bool:
    container, policy = simulated.pod.containers[index], policies[index]
    supplied = simulated.changes.get((container.path, resource, "limit"))
    if not (supplied and supplied.value) or supplied.was is not None:
        return False
    limit = min(size, policy.largest_learned(resource) or supplied.value)
    if resource in cuts:
        limit = limit.times(1000 - 125 * cuts.count(resource))
    if limit <= supplied.value:
        return False
    constraints = policy.containers[resource]
    request = limit.divided_by(constraints.max_ratio) if constraints.max_ratio else None
    if constraints.equal and limit > (constraints.unequal_up_to or 0):
        request = limit
    if request and request > container.requests.get(resource, 0):
        simulated.write(index, resource, "request", request, "required")
        simulated.changes[container.path, resource, "request"].is_learned = True
    simulated.write(index, resource, "limit", limit, "required")
    simulated.changes[container.path, resource, "limit"].is_learned = True
    return True
