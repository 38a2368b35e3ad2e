"""HorizontalPodAutoscalers, VerticalPodAutoscalers and KEDA's ScaledObjects, as they are stored."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from webhook.kube.autoscalers import Aimed, Target, Vertical
from webhook.kube.decoding import DECODE_ERRORS, decode_object
from webhook.kube.meta import KubeObject, OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.resources import COMPUTE, CPU
from webhook.text import quoted

HORIZONTAL = "autoscaling", "HorizontalPodAutoscaler"
SCALED_OBJECT = "keda.sh", "ScaledObject"

# Where autoscaling/v1 keeps the metrics that it has no field for.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"
_DEFAULT_CPU_PERCENT = 80


class _MetricTarget(Struct, rename="camel", frozen=True):
    average_utilization: int | None = None


class _ResourceMetric(Struct, rename="camel"):
    name: str
    container: str | None = None
    target: _MetricTarget = _MetricTarget()
    target_average_utilization: int | None = None


class _Metric(Struct, rename="camel"):
    resource: _ResourceMetric | None = None
    container_resource: _ResourceMetric | None = None


class _Trigger(Struct, rename="camel"):
    type: str
    metric_type: str | None = None
    metadata: dict[str, Any] | None = None


class _ContainerPolicy(Struct, rename="camel"):
    container_name: str = ""
    mode: str | None = None
    controlled_resources: list[str] | None = None


class _Policy(Struct, rename="camel"):
    update_mode: str | None = None
    container_policies: list[_ContainerPolicy] | None = None


class _Spec(Struct, rename="camel"):
    """The fields of all three kinds."""

    scale_target_ref: OwnerReference | None = None
    metrics: list[_Metric] | None = None
    cpu_target: int | None = field(name="targetCPUUtilizationPercentage", default=None)
    triggers: list[_Trigger] | None = None
    target_ref: OwnerReference | None = None
    update_policy: _Policy | None = None
    resource_policy: _Policy | None = None


class _Autoscaler(KubeObject, kw_only=True):
    spec: _Spec


def read_autoscaler(kind: str, source: Any, namespace: str = "default") -> list[Aimed]:
    """`source` is plain data, or JSON as `Raw`. `namespace` is for one that names none."""
    stored = decode_object(source, _Autoscaler, kind)
    if not (scaled := stored.spec.scale_target_ref or stored.spec.target_ref):
        return []
    scaled.kind = scaled.kind or "Deployment"  # Only KEDA lets it be left out.
    ref = WorkloadRef.of(stored.meta.namespace or namespace, scaled)
    # KEDA would undo an edit of the HorizontalPodAutoscaler that it makes.
    owner = stored.controller
    named = (
        owner if owner and owner.kind == "ScaledObject" else OwnerReference("", kind, stored.name)
    )
    found = _READERS[kind](stored, f"{named.kind} {quoted(named.name)}")
    return [(ref, each) for each in found if isinstance(each, Vertical) or each.percent > 0]


def _horizontal(hpa: _Autoscaler, name: str) -> Iterator[Target | Vertical]:
    metrics = hpa.spec.metrics
    if (annotation := hpa.annotations.get(_V1_METRICS)) and not metrics:
        with suppress(*DECODE_ERRORS):  # Kubernetes ignores it too.
            metrics = msgspec.json.decode(annotation, type=list[_Metric])
    if hpa.spec.cpu_target or not metrics:
        yield Target(name, CPU, None, hpa.spec.cpu_target or _DEFAULT_CPU_PERCENT)
    for source in filter(None, (m.resource or m.container_resource for m in metrics or ())):
        if percent := source.target.average_utilization or source.target_average_utilization:
            yield Target(name, source.name, source.container, percent)


def _scaled_object(scaled: _Autoscaler, name: str) -> Iterator[Target | Vertical]:
    """While one is paused it has no HorizontalPodAutoscaler, but it will have one again."""
    for trigger in scaled.spec.triggers or ():
        given = {key: str(value) for key, value in (trigger.metadata or {}).items() if value}
        is_utilisation = (trigger.metric_type or given.get("type")) == "Utilization"
        if trigger.type in COMPUTE and is_utilisation:
            with suppress(ValueError):  # KEDA makes no autoscaler of it.
                percent = int(given.get("value", ""))
                yield Target(name, trigger.type, given.get("containerName"), percent)


def _vertical(vpa: _Autoscaler, name: str) -> Iterator[Target | Vertical]:
    resources = {}
    for each in (vpa.spec.resource_policy or _Policy()).container_policies or ():
        listed = COMPUTE if each.controlled_resources is None else each.controlled_resources
        resources[each.container_name] = [] if each.mode == "Off" else [*listed]
    if (vpa.spec.update_policy or _Policy()).update_mode != "Off":
        yield Vertical(name, resources)


_READERS = {
    "HorizontalPodAutoscaler": _horizontal,
    "ScaledObject": _scaled_object,
    "VerticalPodAutoscaler": _vertical,
}
