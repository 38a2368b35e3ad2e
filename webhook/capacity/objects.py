"""Stored pods and nodes, as far as they are read. The rest of each is not decoded."""

from typing import Any

from msgspec import Struct

from webhook.kube.meta import ObjectMeta
from webhook.kube.pod import MIRROR, Pod, PodSpec, Resources


class Owner(Struct, rename="camel", gc=False):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class StoredMeta(ObjectMeta, frozen=True, gc=False):
    name: str = ""
    uid: str | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    owner_references: list[Owner] | None = None  # type: ignore[assignment]

    @property
    def home(self) -> str:
        """Its namespace."""
        return self.namespace or "default"

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references or () if owner.controller), None)


class Condition(Struct, gc=False):
    type: str | None = None
    status: str | None = None
    reason: str | None = None


class ContainerStatus(Struct, rename="camel", gc=False):
    name: str | None = None
    resources: Resources | None = None
    allocated_resources: dict[str, Any] | None = None


class PodStatus(Struct, rename="camel", frozen=True, gc=False):
    phase: str | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class StoredSpec(PodSpec, gc=False):
    node_name: str | None = None
    priority: int | None = None
    priority_class_name: str | None = None


class StoredPod(Pod, kw_only=True, gc=False):
    metadata: StoredMeta
    spec: StoredSpec
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        """It holds nothing on its node any more, and never will again."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_mirror(self) -> bool:
        """It stands for a static pod, which the kubelet runs whatever the API server says."""
        return MIRROR in self.annotations


class Taint(Struct, gc=False):
    key: str
    effect: str
    value: str = ""


class NodeSpec(Struct, frozen=True, gc=False):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class NodeStatus(Struct, gc=False):
    capacity: dict[str, Any] | None = None
    allocatable: dict[str, Any] | None = None
    conditions: list[Condition] | None = None


class NodeMeta(Struct, gc=False):
    name: str
    labels: dict[str, str] | None = None


class Node(Struct, gc=False):
    metadata: NodeMeta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus | None = None
