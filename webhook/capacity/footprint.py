"""What one pod takes from its node."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec
from msgspec import Struct

from webhook.capacity.objects import ContainerStatus, StoredPod
from webhook.errors import InputError
from webhook.kube.defaulting import apply_defaults
from webhook.kube.pod import Container, Pod, PodSpec, Resources
from webhook.kube.pod_resources import Amounts, PodResources, read_resources
from webhook.kube.qos import Qos, qos_class
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import COMPUTE, CPU, STORAGE, read_amount
from webhook.kube.totals import containers_total, effective_totals, without_limit
from webhook.text import quoted

PODS = "pods"

Totals = dict[str, int]
"""Thousandths, by resource."""

_Facts = tuple[Pod, list[ContainerStatus], bool]
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Facts).decode


class Footprint(Struct, gc=False):
    """Replicas share one, so do not change it."""

    requests: Totals
    """As the scheduler counts them, with one of `pods`."""
    limits: Mapping[str, int]
    """The total of the limits that are set."""
    ceilings: Mapping[str, int | None]
    """The most CPU, memory and storage that it can use while it runs; None if nothing stops it."""
    specified: Totals
    """Its requests by the spec alone. They differ while it is being resized."""
    qos: Qos
    pod: PodResources


def footprint(pod: StoredPod) -> Footprint:
    spec, status = pod.spec, pod.status
    containers, init_containers = (
        [Container(c.name, None, c.restart_policy, c.resources) for c in each or ()]
        for each in (spec.containers, spec.init_containers)
    )
    infeasible = any(
        condition.reason == "Infeasible" and condition.type == "PodResizePending"
        for condition in status.conditions or ()
    )
    statuses = [*(status.container_statuses or ()), *(status.init_container_statuses or ())]
    facts = (
        Pod(spec=PodSpec(containers, init_containers, spec.resources, spec.overhead)),
        statuses,
        infeasible,
    )
    try:
        return _footprint(_encode(facts))
    except InputError as error:
        name = quoted(f"{pod.metadata.home}/{pod.metadata.name}")
        raise InputError(f"Pod {name}: {error}") from error


def reservation(pod: PodResources) -> Totals:
    """What the scheduler sets aside for a defaulted pod. Only CPU is counted in thousandths."""
    return {
        resource: int(amount) if resource == CPU else -(-amount // 1000) * 1000
        for resource, amount in effective_totals(pod, "request").items()
    } | {PODS: 1000}


def read_amounts(values: Mapping[str, object] | None) -> Amounts:
    """A list of resources that Kubernetes itself wrote, whose names may be any."""
    amounts = {}
    for resource, value in (values or {}).items():
        try:
            amounts[resource] = read_amount(CPU, value)
        except QuantityError as error:
            raise InputError(f"{quoted(resource)} {error}") from error
    return amounts


@lru_cache(maxsize=1024)
def _footprint(facts: bytes) -> Footprint:
    written, statuses, infeasible = _decode(facts)
    pod = read_resources(written)
    for sizes in pod.all_requirements():
        for (resource, side), error in sizes.invalid.items():
            raise InputError(f"its {quoted(resource)} {side} {error}")
    apply_defaults(pod)
    qos, specified = qos_class(pod), reservation(pod)
    is_resizing = _count_resizes(pod, statuses, infeasible)
    limits = effective_totals(pod, "limit")
    # One container's storage limit caps the whole pod, and there a limit of 0 is one too.
    ceilings = {r: _ceiling(pod, r) for r in COMPUTE} | {STORAGE: limits.get(STORAGE)}
    requests = reservation(pod) if is_resizing else specified
    return Footprint(requests, limits, ceilings, specified, qos, pod)


def _count_resizes(pod: PodResources, statuses: list[ContainerStatus], infeasible: bool) -> bool:
    """Until a resize is over, the node holds the larger of the old size and the new."""
    by_name = {status.name: status for status in statuses}
    changed = False
    for sizes in pod.containers:
        status = by_name.get(sizes.name)
        if status is None or status.resources is None or sizes.role == "init":
            continue
        actual: Resources = status.resources
        requests, limits = ({}, {}) if infeasible else (sizes.requests, sizes.limits)
        requests = _largest(requests, actual.requests, status.allocated_resources)
        changed |= requests != sizes.requests
        sizes.requests, sizes.limits = requests, _largest(limits, actual.limits)
    return changed


def _largest(amounts: Amounts, *others: Mapping[str, object] | None) -> Amounts:
    largest = dict(amounts)
    for other in others:
        for resource, amount in read_amounts(other).items():
            largest[resource] = max(amount, largest.get(resource, amount))
    return largest


def _ceiling(pod: PodResources, resource: str) -> int | None:
    """Init containers are left out, since they are done."""
    running = PodResources([c for c in pod.containers if c.role != "init"], None, {}, [])
    bounds: list[Quantity | None] = [pod.pod_level.limits.get(resource) if pod.pod_level else None]
    if not without_limit(running, resource):
        bounds.append(containers_total(running.containers, resource, "limit"))
    ceiling = min(filter(None, bounds), default=None)
    return ceiling and ceiling + pod.overhead.get(resource, 0)
