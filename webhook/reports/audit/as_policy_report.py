"""The audit as `wgpolicyk8s.io` PolicyReports, in one List that `kubectl apply` takes."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from webhook.audit.report import AuditReport, NamespaceResult
from webhook.audit.results import WorkloadResult
from webhook.engine.annotation import format_changes
from webhook.reports.amounts import Json
from webhook.reports.audit.as_json import reference

_NAME = "plimsoll"
_RESULTS = ("pass", "fail", "warn", "error", "skip")
_MAX_RESULTS = 1000
"""In one PolicyReport, since etcd stores objects of at most 1.5 MiB."""


def render(report: AuditReport, now: int) -> Json:
    """`now` is in seconds since 1970."""
    items = [each for group in report.namespaces for each in _reports(group, now)]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _reports(group: NamespaceResult, now: int) -> Iterator[Json]:
    """An empty namespace gets one too, to replace what an earlier run found there."""
    entries = [
        {
            "source": _NAME,
            "policy": _NAME,
            "category": "Resources",
            "rule": rule,
            "result": status,
            "message": message,
            "resources": [_resource(result)],
            "timestamp": {"seconds": now, "nanos": 0},
        }
        for result in group.results
        for rule, status, message in _results(result)
    ]
    for number, start in enumerate(range(0, len(entries) or 1, _MAX_RESULTS), 1):
        part = entries[start : start + _MAX_RESULTS]
        counts = Counter(each["result"] for each in part)
        yield {
            "apiVersion": "wgpolicyk8s.io/v1alpha2",
            "kind": "PolicyReport",
            "metadata": {
                "name": _NAME if number == 1 else f"{_NAME}-{number}",
                "namespace": group.namespace.name,
                "labels": {"app.kubernetes.io/managed-by": _NAME},
            },
            "summary": {result: counts[result] for result in _RESULTS},
            "results": part,
        }


def _results(result: WorkloadResult) -> Iterator[tuple[str, str, str]]:
    violations = [found.violation for found in result.violations]
    for each in violations:
        yield each.rule, "fail" if each.effect == "deny" else "warn", each.message
    for kind, group in groupby(result.risks, key=lambda risk: risk.type):
        risks = list(group)
        yield kind, "fail" if risks[0].fails else "warn", "\n".join(risk.message for risk in risks)
    if result.error:
        yield "all", "error", result.error
    elif not (violations or result.is_at_risk):
        patch = format_changes(result.changes)
        yield "all", "pass", f"passes once patched: {patch}" if patch else "passes"


def _resource(result: WorkloadResult) -> Json:
    uid = {"uid": result.workload.uid} if result.workload.uid else {}
    return reference(result) | uid
