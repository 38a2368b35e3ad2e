"""A pod's requests and limits as exact amounts, ready to be defaulted, totalled and judged."""

from typing import Any, Literal

from msgspec import Struct

from webhook.kube.outline import EmptyDir, Outline
from webhook.kube.pod import Resources, Role
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import COMPUTE, MEMORY, SIDES, STORAGE, Side, is_huge_pages, read_amount
from webhook.text import FieldPath

Amounts = dict[str, Quantity]


class Sizes(Struct, gc=False):
    """One `resources` stanza: a container's, or the pod's own budget."""

    name: str
    role: Role | Literal["pod"]
    path: FieldPath
    written: Resources | None
    requests: Amounts
    limits: Amounts
    unreadable: dict[tuple[str, Side], QuantityError]
    """Values that are left out of `requests` and `limits`, and why."""
    borrowed: dict[tuple[str, Side], str]
    """Values that a LimitRange supplied, with its name where that is known."""

    def on(self, side: Side) -> Amounts:
        return self.requests if side == "request" else self.limits

    def sets(self, resource: str) -> bool:
        return resource in self.requests or resource in self.limits

    def as_written(self, side: Side) -> dict[str, Any] | None:
        if self.written is None:
            return None
        return self.written.requests if side == "request" else self.written.limits

    def garbles(self, resource: str) -> bool:
        return (resource, "request") in self.unreadable or (resource, "limit") in self.unreadable


class Scratch(Struct, gc=False):
    """An emptyDir volume."""

    written: EmptyDir
    counts_as: str | None
    """The resource that its contents use up."""
    size_limit: Quantity | None = None
    unreadable: QuantityError | None = None

    @property
    def path(self) -> FieldPath:
        return ("spec", "volumes", self.written.index, "emptyDir")


class SizedPod(Struct, gc=False):
    containers: list[Sizes]
    budget: Sizes | None
    """The pod-level `spec.resources`."""
    overhead: Amounts
    scratch: list[Scratch]

    def stanzas(self) -> list[Sizes]:
        return [*self.containers, self.budget] if self.budget else self.containers

    def budgets(self, resource: str) -> bool:
        """Whether the pod level sets this resource for the containers to share."""
        budget = self.budget
        return (
            budget is not None
            and resource in COMPUTE
            and (budget.sets(resource) or budget.garbles(resource))
        )


def read_sizes(pod: Outline) -> SizedPod:
    """Parse every amount. One that the API server would refuse is set aside, not raised."""
    containers = []
    apps = 0
    for position, (name, role, resources) in enumerate(pod.containers):
        if role == "app":
            path, apps = ("spec", "containers", position, "resources"), apps + 1
        else:
            path = ("spec", "initContainers", position - apps, "resources")
        containers.append(_stanza(name, role, path, resources))
    return SizedPod(
        containers,
        _budget(pod.resources) if pod.resources else None,
        _stanza("", "pod", (), Resources(pod.overhead)).requests if pod.overhead else {},
        [_scratch(volume) for volume in pod.empty_dirs],
    )


def _stanza(
    name: str, role: Role | Literal["pod"], path: FieldPath, written: Resources | None
) -> Sizes:
    sizes = Sizes(name, role, path, written, {}, {}, {}, {})
    if written is not None:
        if written.requests:
            _read(written.requests, "request", sizes, sizes.requests)
        if written.limits:
            _read(written.limits, "limit", sizes, sizes.limits)
    return sizes


def _read(values: dict[str, Any], side: Side, sizes: Sizes, into: Amounts) -> None:
    for resource, value in values.items():
        try:
            into[resource] = read_amount(resource, value)
        except QuantityError as error:
            sizes.unreadable[resource, side] = error.with_traceback(None)


def _budget(written: Resources) -> Sizes:
    budget = _stanza("", "pod", ("spec", "resources"), written)
    for side in SIDES:
        for resource in [r for r in budget.on(side) if r not in COMPUTE and not is_huge_pages(r)]:
            del budget.on(side)[resource]
            error = QuantityError("cannot be set for a whole pod", "set it on each container")
            budget.unreadable[resource, side] = error
    return budget


def _scratch(volume: EmptyDir) -> Scratch:
    counts_as = MEMORY if volume.medium == "Memory" else None if volume.medium else STORAGE
    if volume.size_limit is None:
        return Scratch(volume, counts_as)
    try:
        return Scratch(volume, counts_as, read_amount(STORAGE, volume.size_limit))
    except QuantityError as error:
        return Scratch(volume, counts_as, unreadable=error.with_traceback(None))
