"""Raising each limit that we supply to the size that was learned for it."""

from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.quantity import Quantity


def raise_to_learned(simulated: SimulatedPod) -> bool:
    """Returns whether anything rose. What an author or a LimitRange wrote never does."""
    indexes = {each.name: index for index, each in enumerate(simulated.pod.containers)}
    sizes = (each for each in simulated.context.learned if each[0] in indexes)
    raised = [_raise(simulated, indexes[name], resource, size) for name, resource, size in sizes]
    return any(raised)


def _raise(simulated: SimulatedPod, index: int, resource: str, size: Quantity) -> bool:
    container, policy = simulated.pod.containers[index], simulated.context.policies[index]
    supplied = simulated.changes.get((container.path, resource, "limit"))
    if not (supplied and supplied.value) or supplied.was is not None:
        return False
    limit = min(size, policy.largest_learned(resource) or supplied.value)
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
