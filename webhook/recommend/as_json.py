"""Recommendations for scripts. docs/recommend.md describes the fields."""

from msgspec import to_builtins

from webhook.kube.owners import WorkloadRef
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.recommend.recommendation import Recommendation
from webhook.recommend.report import FixReport, RecommendReport, Reservation
from webhook.reports.amounts import Json, exact, quantities
from webhook.usage.need import need_of
from webhook.usage.sizes import POD_STORAGE


def render(report: RecommendReport, fix: FixReport | None = None) -> Json:
    rendered: Json = {
        "workloads": [_workload(each) | {"file": file} for file, each in fix.results]
        if fix
        else [_workload(each) for each in report.results],
        "totals": {each.resource: _total(each) for each in report.totals},
        "usageSources": report.audited.usage_sources,
        "notes": report.notes,
        "errors": report.errors,
    }
    if fix:
        rendered["errors"] = [*report.errors, *map(str, fix.checked.errors)]
        rendered["fixed"] = fix.checked.fixed
        rendered["unfixed"] = [*map(str, fix.checked.unfixed)]
        rendered["notInCluster"] = [_name(ref) | {"file": file} for file, ref in fix.not_in_cluster]
        rendered["notInFiles"] = [_name(ref) for ref in fix.not_in_files]
    return rendered


def _name(ref: WorkloadRef) -> Json:
    return {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}


def _workload(result: Recommendation) -> Json:
    workload, written = result.workload, result.written
    rendered = _name(workload.ref) | {
        "pods": workload.scheduled_pods,
        "containers": [_container(result, each) for each in written.containers],
        "peak": _amounts({STORAGE: need_of(workload.usage, POD_STORAGE).peak}),
        "reclaimable": quantities(result.reclaimable_in_all),
        "notes": result.notes,
        "problems": result.problems,
    }
    if written.pod_level:
        rendered["podResources"] = _before_and_after(result, written.pod_level)
    if size_limits := {c.name: c.value for c in result.changes if not c.resource}:
        rendered["sizeLimits"] = _amounts(size_limits)
    return rendered


def _container(result: Recommendation, current: ResourceRequirements) -> Json:
    return {
        "name": current.name,
        "peak": _amounts({each: result.need(current, each).peak for each in (MEMORY, STORAGE)}),
        "percentile95": _amounts({CPU: result.need(current, CPU).peak}),
        "basis": result.need(current, MEMORY).basis,
        **_before_and_after(result, current),
    }


def _before_and_after(result: Recommendation, current: ResourceRequirements) -> Json:
    return {
        name: {"requests": _amounts({**each.requests}), "limits": _amounts({**each.limits})}
        for name, each in (("current", current), ("recommended", result.recommended(current)))
    }


def _amounts(amounts: dict[str, Quantity | None]) -> dict[str, str]:
    return {name: str(amount) for name, amount in amounts.items() if amount is not None}


def _total(total: Reservation) -> Json:
    amounts = to_builtins(total, enc_hook=int)
    resource = amounts.pop("resource")
    return {k: None if v is None else exact(resource, v) for k, v in amounts.items()}
