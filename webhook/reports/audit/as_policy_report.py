"""The audit as `wgpolicyk8s.io` PolicyReports, in one List that `kubectl apply` takes."""

from collections import Counter
from collections.abc import Iterator

from webhook.audit.report import Report, Section
from webhook.audit.rows import Row
from webhook.cluster.objects import Json
from webhook.engine.annotation import format_changes

_NAME = "plimsoll"
_RESULTS = ("pass", "fail", "warn", "error", "skip")
_MOST_RESULTS = 1000
"""In one object, which etcd takes only up to 1.5 MiB."""


def render(report: Report, now: int) -> Json:
    """`now` is in seconds since 1970."""
    items = [each for section in report.sections for each in _reports(section, now)]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _reports(section: Section, now: int) -> Iterator[Json]:
    """An empty namespace gets one too, to replace what an earlier run found there."""
    results = [
        {
            "source": _NAME,
            "policy": _NAME,
            "category": "Resources",
            "rule": rule,
            "result": result,
            "message": message,
            "resources": [_reference(row)],
            "timestamp": {"seconds": now, "nanos": 0},
        }
        for row in section.rows
        for rule, result, message in _results(row)
    ]
    for number, start in enumerate(range(0, len(results) or 1, _MOST_RESULTS), 1):
        part = results[start : start + _MOST_RESULTS]
        counts = Counter(each["result"] for each in part)
        yield {
            "apiVersion": "wgpolicyk8s.io/v1alpha2",
            "kind": "PolicyReport",
            "metadata": {
                "name": _NAME if number == 1 else f"{_NAME}-{number}",
                "namespace": section.namespace.name,
                "labels": {"app.kubernetes.io/managed-by": _NAME},
            },
            "summary": {result: counts[result] for result in _RESULTS},
            "results": part,
        }


def _results(row: Row) -> Iterator[tuple[str, str, str]]:
    violations = [finding.violation for finding in row.findings]
    for each in violations:
        yield each.rule, "fail" if each.effect == "deny" else "warn", each.message
    if row.error:
        yield "all", "error", row.error
    elif not violations:
        patch = format_changes(row.changes)
        yield "all", "pass", f"passes once patched: {patch}" if patch else "passes"


def _reference(row: Row) -> Json:
    reference = {
        "apiVersion": row.api_version,
        "kind": row.kind,
        "namespace": row.namespace,
        "name": row.name,
    }
    return reference | {"uid": row.uid} if row.uid else reference
