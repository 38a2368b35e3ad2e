"""The limits that a kubelet enforces on a pod, each with its request, and which are ours."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

from webhook.engine.annotation import PATCHED, undo_patch
from webhook.engine.findings import Change
from webhook.kube.pod_resources import PodResources, read_resources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, MEMORY, STANDARD, STORAGE
from webhook.kube.stored_pod import StoredPod
from webhook.kube.totals import effective_total
from webhook.text import quoted

Scope = Literal["container", "pod", "volume"]
SizeKey = tuple[Scope, str, str]
"""Scope, name and resource."""

POD_STORAGE: SizeKey = ("pod", "", STORAGE)
"""The containers' storage limits together cap the whole pod, its emptyDirs included."""
POD_MEMORY: SizeKey = ("pod", "", MEMORY)

RESIZER = "plimsoll-audit"
"""The field manager of our resizes."""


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


def size_at(sizes: Sizes, key: SizeKey) -> Size | None:
    return next((size for size in sizes if size.key == key), None)


def limit_in_bytes(size: Size | None) -> int:
    """0 if nothing limits it."""
    return size.limit // 1000 if size and size.limit else 0


def subject_of(key: SizeKey) -> str:
    """What a message calls it."""
    scope, name, _ = key
    return "whole pod" if scope == "pod" else f"{scope} {quoted(name)}"


def added_limits(changes: Iterable[Change]) -> set[SizeKey]:
    """A limit that the patch only raises is left out: it harms nothing that ran under less."""
    return {key_of(each) for each in changes if each.was is None and each.side != "request"}


def key_of(change: Change) -> SizeKey:
    scope: Scope = "container" if change.name else "pod"
    return scope if change.side else "volume", change.name, change.resource or STORAGE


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


def undo_patch_keeping_sizes(pod: StoredPod, stored: PodResources | None = None) -> Sizes:
    """Take our patch off a stored pod, and return the sizes that it had.

    `stored` is its resources, if they have been read already.
    """
    stored = stored or read_resources(pod)
    if not pod.annotations.get(PATCHED):
        return sizes_of(stored)
    _undo_patch(pod)
    return sizes_of(stored, _limits(stored) - _limits(read_resources(pod)))


class StoredSizes:
    """The same, remembering the latest pod's, since replicas are listed one after another."""

    def __init__(self) -> None:
        self._latest: tuple[PodResources | None, str | None, Sizes] = None, None, ()

    def undo_patch(self, pod: StoredPod, stored: PodResources | None) -> Sizes:
        annotation = pod.annotations.get(PATCHED)
        if (
            stored
            and not (annotation and pod.resizes)
            and stored is self._latest[0]
            and annotation == self._latest[1]
        ):
            _undo_patch(pod)
        else:
            self._latest = stored, annotation, undo_patch_keeping_sizes(pod, stored)
        return self._latest[2]


def _undo_patch(pod: StoredPod) -> None:
    is_resized_by_us = {each.manager for each in pod.resizes} == {RESIZER}
    undo_patch(pod, MEMORY if is_resized_by_us else None)


def _limits(pod: PodResources) -> set[SizeKey]:
    keys: set[SizeKey] = {("container", c.name, r) for c in pod.containers for r in c.limits}
    keys |= {("volume", v.written.name, STORAGE) for v in pod.empty_dirs if v.size_limit}
    keys |= {("pod", "", r) for r in (pod.pod_level.limits if pod.pod_level else ())}
    return keys
