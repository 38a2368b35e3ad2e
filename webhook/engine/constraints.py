"""Adjusting each container's constraints, where they depend on the rest of the pod."""

from msgspec.structs import replace

from webhook.engine.findings import POD_LEVEL
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.pod_resources import PodResources
from webhook.kube.resources import COMPUTE, STORAGE
from webhook.policy.document import Bounds
from webhook.policy.effective import MODES, UNCONSTRAINED, Constraints


def adjust_constraints(simulated: SimulatedPod) -> None:
    simulated.constraints = [policy.containers for policy in simulated.context.policies]
    simulated.constraints[POD_LEVEL] = {}
    if simulated.pod.pod_level is not None:
        _move_to_pod_level(simulated)
    _default_all_storage_limits_or_none(simulated)


def _move_to_pod_level(simulated: SimulatedPod) -> None:
    """A resource that the pod level sets is evaluated there. Containers keep only their bounds."""
    constraints, pod = simulated.constraints, simulated.pod
    for resource in filter(pod.sets_at_pod_level, COMPUTE):
        for index in range(len(pod.containers)):
            if own := constraints[index].get(resource):
                bounds_only = Constraints(_optional(own.request), _optional(own.limit))
                constraints[index] = constraints[index] | {resource: bounds_only}
        if shared := simulated.context.policies[POD_LEVEL].containers.get(resource):
            constraints[POD_LEVEL][resource] = _for_pod_level(pod, resource, shared)


def _for_pod_level(pod: PodResources, resource: str, constraints: Constraints) -> Constraints:
    """A container's maximum binds the pod level only while some container could use all of it."""
    if not all(container.limits.get(resource) for container in pod.containers):
        return constraints
    request, limit = replace(constraints.request, max=None), replace(constraints.limit, max=None)
    return replace(constraints, request=request, limit=limit)


def _optional(bounds: Bounds) -> Bounds:
    presence = bounds.presence if bounds.presence == "forbidden" else None
    return replace(bounds, presence=presence, default=None)


def _default_all_storage_limits_or_none(simulated: SimulatedPod) -> None:
    """One container's storage limit caps the whole pod, so none gets a default unless all do."""
    simulated.uncapped_container = None
    containers, policies = simulated.pod.containers, simulated.context.policies
    lacking = [i for i, container in enumerate(containers) if STORAGE not in container.limits]
    if not lacking:
        return
    strictest = max({policies[i].mode for i in lacking}, key=MODES.index)
    uncapped = [
        i
        for i in lacking
        if policies[i].mode != strictest
        or not (simulated.options[i].requires_storage_limit or _gets_default(simulated, i))
    ]
    for index in lacking if uncapped else ():
        if _gets_default(simulated, index):
            storage = simulated.constraints[index][STORAGE]
            relaxed = replace(storage, limit=_optional(storage.limit), equal=False)
            simulated.constraints[index] = simulated.constraints[index] | {STORAGE: relaxed}
            if index not in uncapped:
                simulated.uncapped_container = containers[uncapped[0]]


def _gets_default(simulated: SimulatedPod, index: int) -> bool:
    """Whether our patch, where it is enforced, gives this container a storage limit."""
    storage = simulated.context.policies[index].containers.get(STORAGE, UNCONSTRAINED)
    request = simulated.pod.containers[index].requests.get(STORAGE) or storage.request.default
    has_default = storage.limit.default is not None and storage.limit.presence != "forbidden"
    copies_request = storage.equal and bool(request)
    return (has_default or copies_request) and simulated.options[index].patch != "none"
