"""A pod as the API server stores it: with its node, its priority and its status."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.meta import ObjectMeta
from webhook.kube.pod import MIRROR, Pod, PodSpec, Resources
from webhook.kube.pod_resources import Amounts
from webhook.kube.qos import Qos
from webhook.kube.quantity import QuantityError
from webhook.kube.resources import CPU, read_amount
from webhook.text import quoted


class Condition(Struct, rename="camel", gc=False):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    last_transition_time: str | None = None


class Terminated(Struct, rename="camel", gc=False):
    reason: str | None = None
    exit_code: int = 0
    started_at: str | None = None
    finished_at: str | None = None


class Running(Struct, rename="camel", gc=False):
    started_at: str | None = None


class ContainerState(Struct, gc=False):
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Struct, rename="camel", gc=False):
    name: str | None = None
    ready: bool = False
    restart_count: int = 0
    resources: Resources | None = None
    allocated_resources: dict[str, Any] | None = None
    state: ContainerState | None = None
    last_state: ContainerState | None = None


class PodStatus(Struct, rename="camel", frozen=True, gc=False):
    phase: str | None = None
    reason: str | None = None
    message: str | None = None
    qos_class: Qos | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    resources: Resources | None = None
    allocated_resources: dict[str, Any] | None = None
    """This and `resources` are of the whole pod. Kubernetes sets them from 1.36."""

    @property
    def all_container_statuses(self) -> list[ContainerStatus]:
        return [*(self.container_statuses or ()), *(self.init_container_statuses or ())]

    @property
    def is_resize_infeasible(self) -> bool:
        conditions = self.conditions or ()
        return any(c.reason == "Infeasible" and c.type == "PodResizePending" for c in conditions)


class StoredPodSpec(PodSpec, gc=False):
    node_name: str | None = None
    priority: int | None = None


class ManagedFields(Struct, gc=False):
    manager: str | None = None
    subresource: str | None = None
    time: str | None = None


class StoredPodMeta(ObjectMeta, frozen=True, gc=False):
    managed_fields: list[ManagedFields] | None = None


class StoredPod(Pod, kw_only=True, gc=False):
    metadata: StoredPodMeta
    spec: StoredPodSpec
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        """A finished pod no longer reserves anything on its node."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_ready(self) -> bool:
        return any((c.type, c.status) == ("Ready", "True") for c in self.status.conditions or ())

    @property
    def resizes(self) -> list[ManagedFields]:
        """Who resized it in place, and when. `kubectl get` leaves this out unless it is asked."""
        return [each for each in self.metadata.managed_fields or () if each.subresource == "resize"]

    @property
    def is_mirror(self) -> bool:
        """A mirror pod represents a static pod, which the kubelet runs without admission."""
        return MIRROR in self.annotations


def read_amounts(values: Mapping[str, object] | None) -> Amounts:
    """A list of resources that Kubernetes itself wrote, in which any name is allowed."""
    amounts = {}
    for resource, value in (values or {}).items():
        try:
            amounts[resource] = read_amount(CPU, value)
        except QuantityError as error:
            raise InputError(f"{quoted(resource)} {error}") from error
    return amounts
