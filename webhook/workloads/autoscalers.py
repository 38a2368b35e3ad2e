"""What HorizontalPodAutoscalers and VerticalPodAutoscalers forbid us to change."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster.inventory.base import ApiResource, Inventory
from webhook.kube.meta import KubeObject, OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.resources import CPU

HPA = ApiResource("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", False)
VPA = ApiResource("autoscaling.k8s.io", "VerticalPodAutoscaler", "verticalpodautoscalers", False)

# Where autoscaling/v1 keeps the metrics that it has no field for.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"


class Autoscalers(Struct, frozen=True):
    """Those of one workload."""

    vertical: str | None = None
    """The name of the VerticalPodAutoscaler that manages it."""
    targets: tuple[tuple[str, str | None, str], ...] = ()
    """Each utilisation target: its resource, its container or None for all, and the name of its
    HorizontalPodAutoscaler."""

    def depending_on(self, resource: str, container: str) -> str | None:
        names = (hpa for r, c, hpa in self.targets if r == resource and c in (None, container))
        return next(names, None)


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
    scale_target_ref: OwnerReference
    metrics: list[_Metric] | None = None
    cpu_target: int | None = msgspec.field(name="targetCPUUtilizationPercentage", default=None)


class _Horizontal(KubeObject, kw_only=True):
    spec: _HorizontalSpec


class _UpdatePolicy(Struct, rename="camel"):
    update_mode: str | None = None


class _VerticalSpec(Struct, rename="camel"):
    target_ref: OwnerReference | None = None
    update_policy: _UpdatePolicy | None = None


class _Vertical(KubeObject, kw_only=True):
    spec: _VerticalSpec


def read_autoscalers(inventory: Inventory, only: Sequence[str]) -> dict[WorkloadRef, Autoscalers]:
    found: defaultdict[WorkloadRef, Autoscalers] = defaultdict(Autoscalers)
    for hpa in inventory.list_in(only, HPA, _decode_horizontal):
        ref = WorkloadRef.of(hpa.namespace, hpa.spec.scale_target_ref)
        targets = tuple((*each, hpa.name) for each in _utilisation_targets(hpa))
        found[ref] = replace(found[ref], targets=found[ref].targets + targets)
    for vpa in inventory.list_in(only, VPA, msgspec.json.Decoder(_Vertical).decode):
        only_advises = vpa.spec.update_policy and vpa.spec.update_policy.update_mode == "Off"
        if vpa.spec.target_ref and not only_advises:
            ref = WorkloadRef.of(vpa.namespace, vpa.spec.target_ref)
            found[ref] = replace(found[ref], vertical=vpa.name)
    return dict(found)


def autoscalers_of(ref: WorkloadRef, found: dict[WorkloadRef, Autoscalers]) -> Autoscalers:
    """A target need not name its API group, and may name one that the kind has left."""
    refs = {ref._replace(group=group) for group in (ref.group, "", "extensions")}
    own = [found[each] for each in sorted(refs & found.keys())]
    vertical = next((each.vertical for each in own if each.vertical), None)
    return Autoscalers(vertical, tuple(target for each in own for target in each.targets))


def _decode_horizontal(raw: msgspec.Raw) -> _Horizontal:
    hpa = msgspec.json.decode(raw, type=_Horizontal)
    if (annotation := hpa.annotations.get(_V1_METRICS)) and not hpa.spec.metrics:
        with suppress(msgspec.DecodeError):  # Kubernetes ignores it too.
            hpa.spec.metrics = msgspec.json.decode(annotation, type=list[_Metric])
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
