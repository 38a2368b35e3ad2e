"""The store of learned sizes: a ConfigMap for each namespace, with a key for each workload.

Later releases must read this format, and may only add fields to it. Amounts are in bytes, and
times in seconds since 1970.
"""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from webhook.kube.config_map import ConfigMap
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.meta import OwnerReference
from webhook.kube.namespace import Learned, LearnedSizes
from webhook.kube.owners import INTERMEDIATE, WorkloadRef
from webhook.kube.quantity import Quantity

COPY = "plimsoll-sizes"
"""The name of the copy in a team's own namespace. Only that team's commands ever read it."""
PREFIX = f"{COPY}-"
LABEL, VERSION = "plimsoll.dev/sizes", "v1"
LEARNING_PERIOD = 3 * 86400

_PERIOD_KEY = "learningPeriodSeconds"
_Amount = Annotated[int, Meta(ge=0, le=1 << 60)]


class LearnedLimit(Struct, rename="camel", omit_defaults=True, frozen=True, gc=False):
    scope: Literal["container", "pod", "volume"]
    name: str
    resource: str
    size: _Amount = 0
    default: _Amount = 0
    """What it would get without that size."""
    raised_at: _Amount = 0
    reason: str = ""
    is_supplied: bool = False
    """Pods may have been given the size, so it no longer falls."""
    withheld: str = ""
    """Why the size is below its need."""
    healed_at: _Amount = 0
    healed: str = ""
    """What was last done to a running pod."""
    peak: _Amount = 0
    mark: _Amount = 0
    """These two are of pods that had no limit."""
    mark_seconds: _Amount = 0
    watched_seconds: _Amount = 0
    watched_until: _Amount = 0
    near_limit: _Amount = 0
    working_set_near_limit: _Amount = 0
    killed_at_limit: _Amount = 0
    need_within_default: _Amount = 0
    """As much of a default as its readings called for. A lower default stops there."""

    @property
    def key(self) -> tuple[Literal["container", "pod", "volume"], str, str]:
        return self.scope, self.name, self.resource


class LearnedWorkload(Struct, rename="camel", omit_defaults=True, frozen=True, gc=False):
    group: str
    kind: str
    name: str
    limits: tuple[LearnedLimit, ...] = ()
    last_pod_day: _Amount = 0
    """In days since 1970."""
    since: _Amount = 0
    """From its annotation `plimsoll.dev/learn-since`."""
    children: tuple[tuple[str, str], ...] = ()
    """The kind and name of each Job or ReplicaSet whose pods do not show that they are its own."""
    only_container: str = ""
    """Its name, if the template has just one, not counting init containers."""
    beside_it: tuple[str, ...] = ()
    """The other containers that its pods then have, such as injected ones."""

    @property
    def sizes(self) -> Learned:
        sized = (each for each in self.limits if each.size and each.scope == "container")
        return tuple((s.name, s.resource, Quantity.of(s.size * 1000, "binary")) for s in sized)


_decode = msgspec.json.Decoder(LearnedWorkload).decode


class NamespaceStore(Struct):
    namespace: str
    workloads: dict[WorkloadRef, LearnedWorkload] = {}
    period: int = LEARNING_PERIOD
    resource_version: str | None = None
    """None if it is not stored."""
    damaged: list[str] = []
    """The keys that could not be read. Writing it again repairs it."""

    @classmethod
    def read(cls, stored: ConfigMap) -> Self:
        """Damage to one key costs only that workload."""
        namespace = stored.namespace if stored.name == COPY else stored.name.removeprefix(PREFIX)
        store = cls(namespace, resource_version=stored.meta.resource_version)
        if stored.labels.get(LABEL) != VERSION:
            store.damaged.append(f"the label {LABEL}")  # No replica sees it until that is back.
        for key, text in (stored.data or {}).items():
            try:
                if key == _PERIOD_KEY:
                    store.period = msgspec.json.decode(text, type=Annotated[int, Meta(ge=1)])
                else:
                    each = _decode(text)
                    store.workloads[WorkloadRef(namespace, each.kind, each.name, each.group)] = each
            except DECODE_ERRORS:
                store.damaged.append(key)
        return store

    @property
    def data(self) -> dict[str, str]:
        data = {_key(ref): msgspec.json.encode(w).decode() for ref, w in self.workloads.items()}
        return {_PERIOD_KEY: str(self.period), **data}

    @property
    def learned(self) -> LearnedSizes:
        """All that admission needs of it."""
        groups = {kind: group for group, kind in INTERMEDIATE}
        sizes = {ref: sizes for ref, each in self.workloads.items() if (sizes := each.sizes)}
        controllers: Mapping[WorkloadRef, OwnerReference] = {
            WorkloadRef(ref.namespace, kind, name, groups.get(kind, "")): OwnerReference(
                f"{ref.group}/v1", ref.kind, ref.name
            )
            for ref in sizes
            for kind, name in self.workloads[ref].children
        }
        entries = ((ref, self.workloads[ref]) for ref in sizes)
        only = {ref: (e.only_container, e.beside_it) for ref, e in entries if e.only_container}
        return LearnedSizes(sizes, controllers, only)


def _key(ref: WorkloadRef) -> str:
    readable = re.sub(r"[^-\w.]", "_", f"{ref.kind}.{ref.name}"[:100], flags=re.ASCII).lstrip(".")
    return f"{readable}.{sha256(repr(tuple(ref)).encode()).hexdigest()[:8]}"
