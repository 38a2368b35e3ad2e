"""Capacity for scripts. Amounts are exact quantities."""

from collections.abc import Callable

from webhook.capacity.allocation import NodeAllocation
from webhook.capacity.fit import NEVER_CONSIDERED, FitResult
from webhook.capacity.pressure import EVICTION_RESOURCES
from webhook.capacity.report import CapacityReport, ClusterReport, NodePod, NodeReport
from webhook.kube.resources import CPU
from webhook.reports.amounts import Json, exact, percent, quantities


def render(report: CapacityReport) -> Json:
    if isinstance(report, ClusterReport):
        return _cluster_report(report)
    if isinstance(report, NodeReport):
        return _node_report(report)
    return {"results": [_fit(each) for each in report.fits], "notes": report.notes}


def _cluster_report(report: ClusterReport) -> Json:
    cluster, totals = report.cluster, report.namespace_totals
    return {
        "cluster": {"resources": _resources(cluster.total(), cluster.free)},
        "nodes": [_node(node) for node in cluster.nodes.values()],
        "namespace": _namespace(totals) if totals else None,
        "unscheduledPods": cluster.unscheduled,
        "notes": report.notes,
    }


def _namespace(totals: NodeAllocation) -> Json:
    return {
        "name": totals.name,
        "requests": quantities(totals.requests),
        "limits": quantities(totals.limits),
        "podsWithoutLimit": dict(totals.unlimited),
    }


def _node_report(report: NodeReport) -> Json:
    return {
        **_node(report.node),
        "namespace": report.namespace,
        "pods": [_node_pod(pod) for pod in report.pods if report.shows(pod)],
        "eviction": {
            resource: [
                {
                    "rank": rank,
                    "namespace": pod.namespace,
                    "name": pod.name,
                    "exposed": pod.risks[resource].exposed,
                    "reason": pod.risks[resource].reason,
                    "priority": pod.risks[resource].priority,
                }
                for rank, pod in report.by_risk(resource)
            ]
            for resource in EVICTION_RESOURCES
        },
        "notes": report.notes,
    }


def _node(node: NodeAllocation) -> Json:
    return {
        "name": node.name,
        "ready": node.ready,
        "cordoned": node.cordoned,
        "resources": _resources(node, node.free),
    }


def _resources(allocation: NodeAllocation, free: Callable[[str], int]) -> Json:
    return {
        r: {
            "capacity": exact(r, allocation.capacity[r]),
            "allocatable": exact(r, allocation.allocatable[r]),
            "requests": exact(r, allocation.requests[r]),
            "requestsPercent": percent(allocation.requests[r], allocation.allocatable[r]),
            "limits": exact(r, allocation.limits[r]),
            "limitsPercent": percent(allocation.limits[r], allocation.allocatable[r]),
            "overcommit": exact(r, max(0, allocation.limits[r] - allocation.allocatable[r])),
            "free": exact(r, free(r)),
            "podsWithoutLimit": allocation.unlimited[r],
        }
        for r in allocation.resources
    }


def _node_pod(pod: NodePod) -> Json:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "qos": pod.allocation.qos,
        "oomScoreAdj": pod.oom_score,
        "requests": quantities(pod.allocation.requests),
        "limits": quantities(pod.allocation.limits),
        "cpuWhenBusy": exact(CPU, pod.busy_cpu),
    }


def _fit(fit: FitResult) -> Json:
    return {
        "kind": fit.kind,
        "namespace": fit.namespace,
        "name": fit.name,
        "allowed": not fit.refusals,
        "refusals": list(map(str, fit.refusals)),
        "requests": quantities(fit.requests),
        "replicas": fit.replicas,
        "limitedBy": dict(fit.limited_by),
        "nodes": fit.node_fits,
        "notConsidered": [*fit.unconsidered, *NEVER_CONSIDERED],
    }
