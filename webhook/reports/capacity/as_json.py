"""Capacity for scripts. Amounts are exact quantities."""

from collections.abc import Callable

from webhook.capacity.fit import NEVER_CONSIDERED, Fit
from webhook.capacity.ledger import Account
from webhook.capacity.report import FitView, NodeView, Overview
from webhook.capacity.residents import PRESSURES, Resident, by_risk
from webhook.cluster.objects import Json
from webhook.kube.resources import CPU
from webhook.reports.amounts import exact, percent, quantities


def render(report: Overview | NodeView | FitView) -> Json:
    if isinstance(report, Overview):
        return _overview(report)
    return _node_view(report) if isinstance(report, NodeView) else _fit_view(report)


def _overview(report: Overview) -> Json:
    ledger, share = report.ledger, report.share
    return {
        "cluster": {"resources": _resources(ledger.total(), ledger.free)},
        "nodes": [_node(node) for node in ledger.accounts.values()],
        "namespace": share
        and {
            "name": share.name,
            "requests": quantities(share.requests),
            "limits": quantities(share.limits),
            "podsWithoutLimit": dict(share.unlimited),
        },
        "unscheduledPods": ledger.unscheduled,
        "notes": report.notes,
    }


def _node_view(report: NodeView) -> Json:
    return {
        **_node(report.node),
        "namespace": report.namespace,
        "pods": [_resident(pod) for pod in report.residents if report.shows(pod)],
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
                for rank, pod in enumerate(by_risk(report.residents, resource), 1)
                if report.shows(pod)
            ]
            for resource in PRESSURES
        },
        "notes": report.notes,
    }


def _fit_view(report: FitView) -> Json:
    return {"results": [_fit(each) for each in report.fits], "notes": report.notes}


def _node(node: Account) -> Json:
    return {
        "name": node.name,
        "ready": node.ready,
        "cordoned": node.cordoned,
        "resources": _resources(node, node.free),
    }


def _resources(account: Account, free: Callable[[str], int]) -> Json:
    return {
        r: {
            "capacity": exact(r, account.capacity[r]),
            "allocatable": exact(r, account.allocatable[r]),
            "requests": exact(r, account.requests[r]),
            "requestsPercent": percent(account.requests[r], account.allocatable[r]),
            "limits": exact(r, account.limits[r]),
            "limitsPercent": percent(account.limits[r], account.allocatable[r]),
            "overcommit": exact(r, max(0, account.limits[r] - account.allocatable[r])),
            "free": exact(r, free(r)),
            "podsWithoutLimit": account.unlimited[r],
        }
        for r in account.resources
    }


def _resident(pod: Resident) -> Json:
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "qos": pod.taken.qos,
        "oomScoreAdj": pod.oom_score,
        "requests": quantities(pod.taken.requests),
        "limits": quantities(pod.taken.limits),
        "cpuWhenBusy": exact(CPU, pod.busy_cpu),
    }


def _fit(fit: Fit) -> Json:
    entry = fit.entry
    return {
        "kind": entry.workload.kind,
        "namespace": entry.namespace,
        "name": entry.name,
        "allowed": not fit.refusals,
        "refusals": list(map(str, fit.refusals)),
        "requests": quantities(fit.requests),
        "replicas": fit.replicas,
        "limitedBy": dict(fit.limited_by),
        "nodes": [
            {
                "name": room.node,
                "replicas": room.replicas,
                "limitedBy": room.limited_by,
                "obstacle": room.obstacle,
            }
            for room in fit.rooms
        ],
        "notConsidered": [*fit.unconsidered, *NEVER_CONSIDERED],
    }
