"""Nodes and their taints, and the RuntimeClasses and DeviceClasses that describe them."""

from typing import Any

from msgspec import Struct

from webhook.kube.decoding import value_at
from webhook.kube.meta import KubeObject
from webhook.kube.stored_pod import Condition


class Taint(Struct, gc=False):
    key: str
    effect: str
    value: str = ""


class Toleration(Struct):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in (None, "", taint.effect) or self.key not in (None, "", taint.key):
            return False
        if self.operator in (None, "", "Equal"):
            return (self.value or "") == taint.value
        return self.operator == "Exists"


class NodeSpec(Struct, frozen=True, gc=False):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class NodeAddress(Struct, gc=False):
    type: str = ""
    address: str = ""


class NodeStatus(Struct, rename="camel", gc=False):
    capacity: dict[str, Any] | None = None
    allocatable: dict[str, Any] | None = None
    conditions: list[Condition] | None = None
    addresses: list[NodeAddress] | None = None
    daemon_endpoints: Any = None

    @property
    def kubelet_address(self) -> str:
        """Its host and port, or nothing."""
        port = value_at(self.daemon_endpoints, ("kubeletEndpoint", "Port"))
        host = next(
            (each.address for each in self.addresses or () if each.type == "InternalIP"), ""
        )
        return f"{f'[{host}]' if ':' in host else host}:{port}" if host and port else ""


class Node(KubeObject, gc=False):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus | None = None


class Scheduling(Struct, rename="camel"):
    """The fields that a pod's spec and a RuntimeClass have in common."""

    node_selector: dict[str, str] | None = None
    tolerations: list[Toleration] | None = None


class Overhead(Struct, rename="camel"):
    pod_fixed: dict[str, Any] | None = None


class RuntimeClass(KubeObject):
    overhead: Overhead | None = None
    scheduling: Scheduling | None = None

    @property
    def pod_overhead(self) -> dict[str, str]:
        fixed = (self.overhead and self.overhead.pod_fixed) or {}
        return {resource: str(amount) for resource, amount in fixed.items()}


class DeviceClassSpec(Struct, rename="camel", frozen=True):
    extended_resource_name: str | None = None


class DeviceClass(KubeObject):
    spec: DeviceClassSpec = DeviceClassSpec()

    def provides(self, resource: str) -> bool:
        """Whether a pod that requests this extended resource can get a device of this class."""
        implicit_name = f"deviceclass.resource.kubernetes.io/{self.name}"
        return resource in (self.spec.extended_resource_name, implicit_name)
