"""All that a decision needs to know of a namespace."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from webhook.kube.limit_range import LimitRange
from webhook.kube.meta import Labels, OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import Pod
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota

NAME_LABEL = "kubernetes.io/metadata.name"
MODE_LABEL = "plimsoll.dev/mode"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
INVALID_NAME = (
    "is not a valid name; use at most 63 lower-case letters, digits and hyphens, "
    "with no hyphen at either end"
)

Overheads = Mapping[str, Mapping[str, str]]
"""The `overhead.podFixed` of each of the cluster's RuntimeClasses, by its name."""

FailOpen = Literal["daemon-sets", "controllers", "everything"]
"""Whose pods an enforced namespace admits unchecked while no replica answers."""


Learned = tuple[tuple[str, str, Quantity], ...]
"""The name of a container, a resource, and the size that was learned for its limit."""


class LearnedSizes(NamedTuple):
    sizes: Mapping[WorkloadRef, Learned] = {}
    controllers: Mapping[WorkloadRef, OwnerReference] = {}
    """Of the Jobs and ReplicaSets whose pods do not show their workload."""
    only_containers: Mapping[WorkloadRef, tuple[str, tuple[str, ...]]] = {}
    """The name of a template's only container, and those of the others that its pods have."""

    def of(self, workload: WorkloadRef, pod: Pod) -> Learned:
        """The first pod after a rename comes before the audit pod can know of it."""
        sizes = self.sizes.get(workload, ())
        only, others = self.only_containers.get(workload, ("", ()))
        apps = pod.spec.containers if only and pod.spec else None
        own = [each.name or "" for each in apps or () if each.name not in others]
        if len(own) != 1 or own[0] == only:
            return sizes
        return (*sizes, *((own[0], r, size) for name, r, size in sizes if name == only))


class Namespace(Struct, frozen=True, eq=False, weakref=True):
    """Compared by identity, as a key of caches: keep one object until the namespace changes."""

    name: str
    labels: Labels
    limit_ranges: tuple[LimitRange, ...]
    baseline: bool
    """It was there before Plimsoll, so it only gets warnings until it is labelled."""
    excluded: bool
    """The webhooks are never called for it."""
    quotas: tuple[ResourceQuota, ...] = ()
    """The webhooks leave these to the API server, so only files and the dry run have any."""
    runtime_overheads: Overheads = {}
    fail_open: FailOpen = "controllers"
    learned: LearnedSizes = LearnedSizes()

    @classmethod
    def named(
        cls,
        name: str,
        labels: Labels | None = None,
        limit_ranges: Iterable[LimitRange] = (),
        *,
        baseline: bool = False,
        excluded: bool = False,
        quotas: Iterable[ResourceQuota] = (),
        runtime_overheads: Overheads | None = None,
        fail_open: FailOpen = "controllers",
    ) -> Self:
        """A namespace with the label that the API server gives every one."""
        return cls(
            name,
            {**(labels or {}), NAME_LABEL: name},
            tuple(sorted(limit_ranges, key=lambda limit_range: limit_range.name)),
            baseline,
            excluded or name == "kube-system",
            tuple(sorted(quotas, key=lambda quota: quota.name)),
            runtime_overheads or {},
            fail_open,
        )

    @property
    def in_baseline(self) -> bool:
        """In the baseline, and not yet labelled to be enforced."""
        return self.baseline and self.labels.get(MODE_LABEL) != "enforce"


def is_namespace_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def enforce_command(namespace: str) -> str:
    """The command that takes a namespace out of the baseline."""
    return f"kubectl label --overwrite namespace {namespace} {MODE_LABEL}=enforce"
