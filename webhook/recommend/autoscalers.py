"""What HorizontalPodAutoscalers and VerticalPodAutoscalers forbid us to change."""

from collections import defaultdict

import msgspec
from msgspec import Struct

from webhook.cluster.inventory.base import ApiResource, Inventory
from webhook.kube.meta import KubeObject
from webhook.kube.resources import CPU
from webhook.usage.model import WorkloadKey

HPA = ApiResource("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", False)
VPA = ApiResource("autoscaling.k8s.io", "VerticalPodAutoscaler", "verticalpodautoscalers", False)

# Where autoscaling/v1 keeps the metrics that it has no field for.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"


class Autoscalers(Struct):
    """Those of one workload."""

    vertical: str | None = None
    """The name of the VerticalPodAutoscaler that manages it."""
    targets: dict[tuple[str, str | None], str] = {}
    """The name of the HorizontalPodAutoscaler with a utilisation target for a resource, in one
    container or, with None, in all."""

    def depending_on(self, resource: str, container: str) -> str | None:
        return self.targets.get((resource, None)) or self.targets.get((resource, container))


class _Reference(Struct, frozen=True):
    kind: str = ""
    name: str = ""


class _Target(Struct, rename="camel", frozen=True):
    average_utilization: int | None = None


class _ResourceMetric(Struct, rename="camel"):
    name: str
    container: str | None = None
    target: _Target = _Target()
    target_average_utilization: int | None = None


class _Metric(Struct, rename="camel"):
    resource: _ResourceMetric | None = None
    container_resource: _ResourceMetric | None = None


class _HorizontalSpec(Struct, rename="camel"):
    scale_target_ref: _Reference
    metrics: list[_Metric] | None = None
    cpu_target: int | None = msgspec.field(name="targetCPUUtilizationPercentage", default=None)


class _Horizontal(KubeObject, kw_only=True):
    spec: _HorizontalSpec


class _UpdatePolicy(Struct, rename="camel"):
    update_mode: str | None = None


class _VerticalSpec(Struct, rename="camel"):
    target_ref: _Reference | None = None
    update_policy: _UpdatePolicy | None = None


class _Vertical(KubeObject, kw_only=True):
    spec: _VerticalSpec


def read_autoscalers(inventory: Inventory, namespace: str | None) -> dict[WorkloadKey, Autoscalers]:
    """It fails if the HPAs may not be listed: any request might then be one that scales."""
    found: defaultdict[WorkloadKey, Autoscalers] = defaultdict(Autoscalers)
    for hpa in inventory.list_objects(HPA, _decode_horizontal, namespace or ""):
        target = hpa.spec.scale_target_ref
        for key in _utilisation_targets(hpa):
            found[hpa.namespace, target.kind, target.name].targets[key] = hpa.name
    for vpa in inventory.list_if_permitted(VPA, msgspec.json.Decoder(_Vertical).decode, namespace):
        only_advises = vpa.spec.update_policy and vpa.spec.update_policy.update_mode == "Off"
        if (managed := vpa.spec.target_ref) and not only_advises:
            found[vpa.namespace, managed.kind, managed.name].vertical = vpa.name
    return dict(found)


def _decode_horizontal(raw: msgspec.Raw) -> _Horizontal:
    hpa = msgspec.json.decode(raw, type=_Horizontal)
    if annotation := hpa.annotations.get(_V1_METRICS):
        hpa.spec.metrics = hpa.spec.metrics or msgspec.json.decode(annotation, type=list[_Metric])
    return hpa


def _utilisation_targets(hpa: _Horizontal) -> list[tuple[str, str | None]]:
    # With no metrics at all, the target is 80% of the CPU request.
    targets: list[tuple[str, str | None]] = []
    if hpa.spec.cpu_target or not hpa.spec.metrics:
        targets.append((CPU, None))
    for metric in hpa.spec.metrics or ():
        source = metric.resource or metric.container_resource
        if source and (source.target.average_utilization or source.target_average_utilization):
            targets.append((source.name, source.container))
    return targets
