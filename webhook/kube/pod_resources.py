"""A pod's requests and limits as exact amounts, ready to be defaulted, totalled and evaluated."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from webhook.kube.heap import Heap, declared_heap
from webhook.kube.pod import EmptyDir, Pod, PodSpec, Resources, Role
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import COMPUTE, MEMORY, SIDES, STORAGE, Side, is_huge_pages, read_amount
from webhook.text import FieldPath, quoted

LIMIT_RANGER = "kubernetes.io/limit-ranger"
"""The annotation in which the API server lists the values that it took from a LimitRange."""

Amounts = dict[str, Quantity]

_encode = msgspec.json.Encoder().encode


class ResourceRequirements(Struct, gc=False):
    """One `resources` field: a container's, or the pod-level one."""

    name: str
    role: Role | Literal["pod"]
    path: FieldPath
    written: Resources | None
    requests: Amounts = {}
    limits: Amounts = {}
    invalid: dict[tuple[str, Side], QuantityError] = {}
    """Values that are left out of `requests` and `limits`, and why."""
    from_limit_range: dict[tuple[str, Side], str] = {}
    """Values that a LimitRange supplied, with its name where that is known."""
    heap: Heap | None = None

    @property
    def subject(self) -> str:
        """What a message calls it."""
        if self.role == "pod":
            return "pod resources"
        noun = "container" if self.role == "app" else "init container"
        # A Knative Service's only container need not have a name.
        return f"{noun} {quoted(self.name)}" if self.name else noun

    def on(self, side: Side) -> Amounts:
        return self.requests if side == "request" else self.limits

    def sets(self, resource: str) -> bool:
        return resource in self.requests or resource in self.limits

    def as_written(self, side: Side) -> dict[str, Any] | None:
        if self.written is None:
            return None
        return self.written.requests if side == "request" else self.written.limits

    def is_invalid(self, resource: str) -> bool:
        return (resource, "request") in self.invalid or (resource, "limit") in self.invalid


class EmptyDirVolume(Struct, gc=False):
    written: EmptyDir
    counts_as: str | None
    """The resource that its contents use up."""
    size_limit: Quantity | None = None
    invalid: QuantityError | None = None

    @property
    def subject(self) -> str:
        return f"volume {quoted(self.written.name)}"

    @property
    def path(self) -> FieldPath:
        return ("spec", "volumes", self.written.index, "emptyDir")


class PodResources(Struct, gc=False):
    containers: list[ResourceRequirements]
    pod_level: ResourceRequirements | None
    """The pod's own `spec.resources`."""
    overhead: Amounts
    empty_dirs: list[EmptyDirVolume]
    limit_ranger_annotation: str | None = None
    volume_count: int = 0

    def all_requirements(self) -> list[ResourceRequirements]:
        return [*self.containers, self.pod_level] if self.pod_level else self.containers

    def sets_at_pod_level(self, resource: str) -> bool:
        """Whether the pod level sets this resource for the containers to share."""
        if self.pod_level is None or resource not in COMPUTE:
            return False
        return self.pod_level.sets(resource) or self.pod_level.is_invalid(resource)


def resources_key(pod: Pod) -> bytes:
    """All that `read_resources` reads, for use as a cache key. Replicas have the same one."""
    spec = pod.spec or PodSpec()
    containers = [(c.name, role, c.resources, declared_heap(c)) for c, role in pod.all_containers()]
    annotation = pod.annotations.get(LIMIT_RANGER)
    volumes = len(spec.volumes or ()), pod.empty_dirs()
    return _encode((containers, spec.resources, spec.overhead, volumes, annotation))


def read_resources(pod: Pod) -> PodResources:
    """Parse every amount. One that the API server would refuse is set aside, not raised."""
    spec = pod.spec or PodSpec()
    app_count = len(spec.containers or ())
    containers = []
    for index, (container, role) in enumerate(pod.all_containers()):
        if role == "app":
            path = ("spec", "containers", index, "resources")
        else:
            path = ("spec", "initContainers", index - app_count, "resources")
        requirements = _read(container.name or "", role, path, container.resources)
        requirements.heap = declared_heap(container)
        containers.append(requirements)
    return PodResources(
        containers,
        _read_pod_level(spec.resources) if spec.resources else None,
        read_overhead(spec.overhead) if spec.overhead else {},
        [_read_empty_dir(volume) for volume in pod.empty_dirs()],
        pod.annotations.get(LIMIT_RANGER),
        len(spec.volumes or ()),
    )


def read_overhead(written: dict[str, Any]) -> Amounts:
    return _read("", "pod", (), Resources(written)).requests


def _read(
    name: str, role: Role | Literal["pod"], path: FieldPath, written: Resources | None
) -> ResourceRequirements:
    requirements = ResourceRequirements(name, role, path, written)
    if written and written.requests:
        _read_side(written.requests, "request", requirements)
    if written and written.limits:
        _read_side(written.limits, "limit", requirements)
    return requirements


def _read_side(written: dict[str, Any], side: Side, into: ResourceRequirements) -> None:
    amounts = into.on(side)
    for resource, value in written.items():
        try:
            amounts[resource] = read_amount(resource, value)
        except QuantityError as error:
            into.invalid[resource, side] = error.with_traceback(None)


def _read_pod_level(written: Resources) -> ResourceRequirements:
    pod_level = _read("", "pod", ("spec", "resources"), written)
    for side in SIDES:
        for resource in list(pod_level.on(side)):
            if resource not in COMPUTE and not is_huge_pages(resource):
                del pod_level.on(side)[resource]
                error = QuantityError("cannot be set for a whole pod", "set it on each container")
                pod_level.invalid[resource, side] = error
    return pod_level


def _read_empty_dir(volume: EmptyDir) -> EmptyDirVolume:
    counts_as = MEMORY if volume.medium == "Memory" else None if volume.medium else STORAGE
    if volume.size_limit is None:
        return EmptyDirVolume(volume, counts_as)
    try:
        return EmptyDirVolume(volume, counts_as, read_amount(STORAGE, volume.size_limit))
    except QuantityError as error:
        return EmptyDirVolume(volume, counts_as, invalid=error.with_traceback(None))
