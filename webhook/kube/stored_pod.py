"""A pod as the API server stores it: with its node, its priority and its status."""

from typing import Any

from msgspec import Struct

from webhook.kube.meta import ObjectMeta
from webhook.kube.pod import MIRROR, Pod, PodSpec, Resources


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


class StoredPodSpec(PodSpec, gc=False):
    node_name: str | None = None
    priority: int | None = None
    priority_class_name: str | None = None


class StoredPod(Pod, kw_only=True, gc=False):
    metadata: ObjectMeta
    spec: StoredPodSpec
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        """A finished pod no longer reserves anything on its node."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_mirror(self) -> bool:
        """A mirror pod represents a static pod, which the kubelet runs without admission."""
        return MIRROR in self.annotations
