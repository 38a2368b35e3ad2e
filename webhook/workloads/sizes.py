"""The limits that a kubelet enforces on a pod, each with its request, and which are ours."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

from webhook.engine.findings import Change
from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, STANDARD, STORAGE
from webhook.kube.totals import effective_total
from webhook.text import quoted

Scope = Literal["container", "pod", "volume"]
SizeKey = tuple[Scope, str, str]
"""Scope, name and resource."""

POD_STORAGE: SizeKey = ("pod", "", STORAGE)
"""The containers' storage limits together cap the whole pod, its emptyDirs included."""


class Size(Struct, frozen=True, gc=False):
    """One resource of a container or of the whole pod, or an emptyDir's size limit."""

    scope: Scope
    name: str
    """Empty for the whole pod."""
    resource: str
    request: Quantity | None
    limit: Quantity | None
    """None if nothing limits it."""
    is_ours: bool
    """Plimsoll supplies the limit, where there would be none. A copied request counts."""

    @property
    def key(self) -> SizeKey:
        return self.scope, self.name, self.resource


Sizes = tuple[Size, ...]


def subject_of(key: SizeKey) -> str:
    """What a message calls it."""
    scope, name, _ = key
    return "whole pod" if scope == "pod" else f"{scope} {quoted(name)}"


def added_limits(changes: Iterable[Change]) -> set[SizeKey]:
    """A limit that the patch only raises is left out: it harms nothing that ran under less."""
    added: set[SizeKey] = set()
    for change in changes:
        if change.was is None and change.side != "request":
            scope: Scope = "container" if change.name else "pod"
            added.add((scope if change.side else "volume", change.name, change.resource or STORAGE))
    return added


def sizes_of(pod: PodResources, ours: Collection[SizeKey] = ()) -> Sizes:
    sizes = []

    def add(key: SizeKey, request: Quantity | None, limit: Quantity | None) -> None:
        sizes.append(Size(*key, request, limit or None, bool(limit) and key in ours))

    for each in pod.containers:
        # The kubelet evicts no pod for an ordinary init container's own storage limit.
        for r in COMPUTE if each.role == "init" else STANDARD:
            add(("container", each.name, r), each.requests.get(r), each.limits.get(r))
    if shared := pod.pod_level:
        for r in COMPUTE:
            add(("pod", "", r), shared.requests.get(r), shared.limits.get(r))
    for volume in pod.empty_dirs:
        add(("volume", volume.written.name, STORAGE), None, volume.size_limit)

    # Beside an author's limit, ours only raise the pod's total.
    limited = [("container", c.name, STORAGE) for c in pod.containers if STORAGE in c.limits]
    is_ours = bool(limited) and all(key in ours for key in limited)
    limit = effective_total(pod, STORAGE, "limit") or None
    request = effective_total(pod, STORAGE, "request")
    return (*sizes, Size(*POD_STORAGE, request, limit, is_ours and limit is not None))
