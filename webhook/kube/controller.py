"""Stored objects that hold a pod template, such as Deployments, ReplicaSets and Jobs."""

from typing import Self

import msgspec
from msgspec import Raw, Struct

from webhook.kube.meta import KubeObject
from webhook.kube.stored_pod import Condition
from webhook.kube.workloads import WorkloadKind

_INTERMEDIATE_KINDS = {("apps", "ReplicaSet"), ("batch", "Job"), ("", "ReplicationController")}


def is_intermediate(kind: WorkloadKind) -> bool:
    """Whether another workload usually creates objects of this kind, to create its pods."""
    return (kind.group, kind.kind) in _INTERMEDIATE_KINDS


class ControllerSpec(Struct, frozen=True, gc=False):
    replicas: int | None = None


class ControllerStatus(Struct, rename="camel", frozen=True, gc=False):
    conditions: list[Condition] | None = None
    last_schedule_time: str | None = None


class Controller(KubeObject, gc=False):
    api_version: str | None = None


class CronJob(Controller, gc=False):
    status: ControllerStatus = ControllerStatus()


class IntermediateController(Controller, gc=False):
    """Spec and status are decoded only for built-in kinds: others may give them any shape."""

    spec: ControllerSpec = ControllerSpec()
    status: ControllerStatus = ControllerStatus()

    @property
    def is_finished(self) -> bool:
        conditions = self.status.conditions or ()
        return any(c.type in ("Complete", "Failed") and c.status == "True" for c in conditions)


class StoredWorkload(Struct, gc=False):
    """A controller with its JSON. Most templates never need to be decoded."""

    kind: WorkloadKind
    controller: Controller
    raw: Raw

    @classmethod
    def read(cls, kind: WorkloadKind, raw: Raw) -> Self:
        into: type[Controller] = Controller
        if is_intermediate(kind):
            into = IntermediateController
        elif (kind.group, kind.kind) == ("batch", "CronJob"):
            into = CronJob
        return cls(kind, msgspec.json.decode(raw, type=into), raw)
