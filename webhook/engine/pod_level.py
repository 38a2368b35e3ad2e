"""Pod-level resources, and which of them the API server only summed from the containers.

Up to Kubernetes 1.36, any pod-level limit makes the API server fill in the missing pod-level
requests, before the mutators. From 1.37, any pod-level value makes it fill in both requests and
limits, after the mutators. Such sums are not the author's, so there the containers are evaluated.
"""

from webhook.engine.findings import POD_LEVEL
from webhook.engine.fixes import may_correct_any
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.quantity import ZERO
from webhook.kube.resources import COMPUTE, MEMORY, SIDES, Side
from webhook.kube.totals import containers_total, without_own_limit
from webhook.policy.effective import UNCONSTRAINED, EffectivePolicy


def shared_resources(simulated: SimulatedPod) -> list[str]:
    """Those that the containers share, and that are therefore evaluated at the pod level."""
    pod = simulated.pod
    return [r for r in COMPUTE if pod.sets_at_pod_level(r) and not _is_summed(simulated, r)]


def update_sums(simulated: SimulatedPod) -> None:
    """Raise each sum to the containers' new total, or the API server would refuse the pod."""
    pod = simulated.pod
    if pod.pod_level is None:
        return
    # A sum of the limits that we supplied looks like a value for the containers to share.
    learned = {each.resource for each in simulated.changes.values() if each.is_learned}
    for resource in COMPUTE:
        if resource in simulated.shared and resource not in learned:
            continue
        for side in SIDES:
            old = pod.pod_level.on(side).get(resource)
            total = containers_total(pod.containers, resource, side)
            if old is not None and total is not None and total > old:
                simulated.write(POD_LEVEL, resource, side, total, "request-within-limit")


def make_room_for_injected(simulated: SimulatedPod) -> None:
    """Raise the pod-level values that came of our first patch, before an injector ran.

    A request with no limit may be the API server's sum. A limit may be the author's, so it rises
    only as a correction.
    """
    pod_level, containers = simulated.requirements(POD_LEVEL), simulated.pod.containers
    for resource in COMPUTE:
        side: Side = "limit" if resource in pod_level.limits else "request"
        if side == "request":
            needed = containers_total(containers, resource, side)
        elif pod_level.limits[resource] and may_correct_any(simulated, POD_LEVEL):
            limits = (c.limits.get(resource, ZERO) for c in containers if c.role == "app")
            needed = max(limits, default=None)
        else:
            continue
        if needed and needed > pod_level.on(side).get(resource, needed):
            simulated.write(POD_LEVEL, resource, side, needed, "request-within-limit")


def _is_summed(simulated: SimulatedPod, resource: str) -> bool:
    pod_level, containers = simulated.requirements(POD_LEVEL), simulated.pod.containers
    request, limit = pod_level.requests.get(resource), pod_level.limits.get(resource)
    if request != containers_total(containers, resource, "request") or request is None:
        return False
    if not without_own_limit(containers, resource):
        total = containers_total(containers, resource, "limit")
        return limit in (None, total) and request != total
    policies = simulated.context.policies
    if limit is not None or not _needs_limit(policies[POD_LEVEL], resource):
        return False
    if not any(
        _needs_limit(policy, resource) and policy.mode == policies[POD_LEVEL].mode
        for container, policy in zip(containers, policies, strict=False)
        if not container.limits.get(resource)
    ):
        return True  # Only containers that the policy lets run unlimited lack a limit.
    # As a limit, this sum would leave no memory for a container that requests none.
    has_bare_container = any(resource not in container.requests for container in containers)
    return resource == MEMORY and bool(pod_level.limits) and has_bare_container


def _needs_limit(policy: EffectivePolicy, resource: str) -> bool:
    return policy.containers.get(resource, UNCONSTRAINED).needs_limit and not policy.is_exempt
