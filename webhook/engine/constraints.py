"""Adjusting each container's constraints, where they depend on the rest of the pod."""

from msgspec.structs import replace

from webhook.engine.defaults import limit_for_heap
from webhook.engine.findings import POD_LEVEL
from webhook.engine.pod_level import shared_resources
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.heap import Heap
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import MEMORY, STORAGE
from webhook.policy.document import Bounds
from webhook.policy.effective import MODES, UNCONSTRAINED, Constraints


def adjust_constraints(simulated: SimulatedPod) -> None:
    simulated.constraints = [policy.containers for policy in simulated.context.policies]
    simulated.constraints[POD_LEVEL] = {}
    for index, container in enumerate(simulated.pod.containers):
        if container.heap:
            _raise_default_for_heap(simulated, index, container.heap)
        for resource, constraints in simulated.constraints[index].items():
            if constraints.unequal_up_to and constraints.equal:
                _set(simulated, index, resource, _allow_unequal(container, resource, constraints))
    if simulated.pod.pod_level is not None:
        simulated.shared = shared_resources(simulated)
        _move_to_pod_level(simulated)
    _default_all_storage_limits_or_none(simulated)


def _set(simulated: SimulatedPod, index: int, resource: str, constraints: Constraints) -> None:
    """The mapping is the policy's own, so it is replaced and not changed."""
    simulated.constraints[index] = simulated.constraints[index] | {resource: constraints}


def _raise_default_for_heap(simulated: SimulatedPod, index: int, heap: Heap) -> None:
    memory = simulated.constraints[index].get(MEMORY, UNCONSTRAINED)
    default = memory.limit.default or (memory.request.default if memory.equal else None)
    if default and default < (needed := limit_for_heap(heap)):
        _set(simulated, index, MEMORY, replace(memory, limit=replace(memory.limit, default=needed)))


def _allow_unequal(
    container: ResourceRequirements, resource: str, constraints: Constraints
) -> Constraints:
    """Up to `allowUnequalUpTo`, a limit may be above its request, and a lone request gets that."""
    ceiling = constraints.unequal_up_to or 0
    request, limit = container.requests.get(resource), container.limits.get(resource)
    if limit is not None:
        is_allowed = 0 < limit <= ceiling
    else:
        is_written = request is not None and (resource, "request") not in container.from_limit_range
        is_allowed = is_written and max(request or 0, constraints.limit.min or 0) < ceiling
    if not is_allowed:
        return constraints
    bounds = replace(constraints.limit, presence="required", default=constraints.unequal_up_to)
    return replace(constraints, limit=bounds, equal=False)


def _move_to_pod_level(simulated: SimulatedPod) -> None:
    """A resource that the pod level sets is evaluated there. Containers keep only their bounds."""
    constraints, pod = simulated.constraints, simulated.pod
    for resource in simulated.shared:
        for index in range(len(pod.containers)):
            if own := constraints[index].get(resource):
                bounds_only = Constraints(_optional(own.request), _optional(own.limit))
                _set(simulated, index, resource, bounds_only)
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
            _set(simulated, index, STORAGE, relaxed)
            if index not in uncapped:
                simulated.uncapped_container = containers[uncapped[0]]


def _gets_default(simulated: SimulatedPod, index: int) -> bool:
    """Whether our patch, where it is enforced, gives this container a storage limit."""
    storage = simulated.context.policies[index].containers.get(STORAGE, UNCONSTRAINED)
    request = simulated.pod.containers[index].requests.get(STORAGE) or storage.request.default
    has_default = storage.limit.default is not None and storage.limit.presence != "forbidden"
    copies_request = storage.equal and bool(request)
    return (has_default or copies_request) and simulated.options[index].patch != "none"
