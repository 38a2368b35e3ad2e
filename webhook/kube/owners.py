"""Which workload a pod belongs to: the Deployment, not its ReplicaSet; the CronJob, not its Job."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from msgspec import Struct

from webhook.kube.controller import StoredWorkload, is_intermediate
from webhook.kube.decoding import decode_object
from webhook.kube.meta import KubeObject, OwnerReference
from webhook.kube.workloads import BUILT_IN, group_of
from webhook.text import printable

INTERMEDIATE = {(each.group, each.kind): each for each in BUILT_IN if is_intermediate(each)}
_MINUTES_SINCE_1970 = re.compile("(2[6-9]|[3-9][0-9])[0-9]{6}")
"""From 2019 on, which no date such as 20270102 is."""


class WorkloadRef(NamedTuple):
    """A workload's identity, in a cluster and in files. It outlasts the object's UID."""

    namespace: str
    kind: str
    name: str
    group: str

    @classmethod
    def of(cls, namespace: str, owner: OwnerReference) -> Self:
        # Admission makes two for each pod, and a NamedTuple's own constructor is slow.
        return tuple.__new__(cls, (namespace, owner.kind, owner.name, group_of(owner.api_version)))

    def __str__(self) -> str:
        return printable(f"{self.kind} {self.namespace}/{self.name}")


FindController = Callable[[WorkloadRef], OwnerReference | None]
"""The controller of a ReplicaSet or a Job, or itself if it has none. None if it is not known."""


def reference_to(workload: StoredWorkload) -> OwnerReference:
    stored, kind = workload.controller, workload.kind
    version = stored.api_version or f"{kind.group}/v1".lstrip("/")
    return OwnerReference(version, kind.kind, stored.name, stored.uid)


class _RolloutSpec(Struct, rename="camel"):
    workload_ref: OwnerReference | None = None


class _Rollout(Struct):
    spec: _RolloutSpec | None = None


def template_holder(ref: WorkloadRef, source: Any) -> WorkloadRef | None:
    """The object that an Argo Rollout's `workloadRef` takes its template from."""
    is_rollout = (ref.group, ref.kind) == ("argoproj.io", "Rollout")
    spec = decode_object(source, _Rollout, ref.kind).spec if is_rollout else None
    return WorkloadRef.of(ref.namespace, spec.workload_ref) if spec and spec.workload_ref else None


def controller_of(child: StoredWorkload) -> tuple[WorkloadRef, OwnerReference]:
    """A ReplicaSet or a Job, and what a `FindController` says of it."""
    itself = reference_to(child)
    return WorkloadRef.of(child.controller.namespace, itself), child.controller.controller or itself


def workload_of(
    pod: KubeObject, find_controller: FindController, namespace: str | None = None
) -> OwnerReference:
    """A name that only resembles another never decides: `backup-restore` is no run of `backup`.

    A pod at admission may not yet name its `namespace`.
    """
    owner = pod.controller or OwnerReference("v1", "Pod", pod.name, pod.uid)
    if workload := workload_above(namespace or pod.namespace, owner, find_controller):
        return workload
    # Admission cannot ask for the owner, so it goes by how these controllers name and label theirs.
    name, _, suffix = owner.name.rpartition("-")
    if owner.kind == "ReplicaSet":
        if suffix == pod.labels.get("pod-template-hash"):
            return OwnerReference("apps/v1", "Deployment", name)
        if suffix == pod.labels.get("rollouts-pod-template-hash"):
            return OwnerReference("argoproj.io/v1alpha1", "Rollout", name)
    elif scaled_job := pod.labels.get("scaledjob.keda.sh/name"):
        return OwnerReference("keda.sh/v1alpha1", "ScaledJob", scaled_job)
    elif owner.kind == "Job" and _MINUTES_SINCE_1970.fullmatch(suffix):
        return OwnerReference("batch/v1", "CronJob", name)
    return owner


def workload_above(
    namespace: str, owner: OwnerReference, find_controller: FindController
) -> OwnerReference | None:
    """For a pod of which only the owner is known. None if that does not tell."""
    ref = WorkloadRef.of(namespace, owner)
    return find_controller(ref) if (ref.group, ref.kind) in INTERMEDIATE else owner
