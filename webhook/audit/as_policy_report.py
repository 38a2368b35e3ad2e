"""The audit as PolicyReports: for the continuous audit, or in a List for `kubectl apply`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import msgspec

from webhook.audit.as_json import reference
from webhook.engine.annotation import format_changes
from webhook.reports.amounts import Json
from webhook.text import counted, truncated
from webhook.workloads.report import AuditReport, NamespaceResult
from webhook.workloads.workload import Workload

MAX_RESULTS = 1000
MAX_BYTES = 768 << 10
"""These two are of one report, since etcd stores objects of at most 1.5 MiB."""
MAX_REPORTS = 20
"""In one namespace. The chart lets the continuous audit write only their names."""
MAX_MESSAGE_LENGTH = 4000

_NAME = "plimsoll"
_RESULTS = ("pass", "fail", "warn", "error", "skip")


def render(report: AuditReport, now: int) -> Json:
    """`now` is in seconds since 1970."""
    items = list(policy_reports(report, now, "wgpolicyk8s.io/v1alpha2", "PolicyReport"))
    return {"apiVersion": "v1", "kind": "List", "items": items}


def policy_reports(report: AuditReport, now: int, api_version: str, kind: str) -> Iterator[Json]:
    """`openreports.io`'s Report has the same fields as a PolicyReport.

    An empty namespace gets one too, to replace what an earlier run found there.
    """
    for group in report.namespaces:
        for number, part in enumerate(_parts(_entries(group, now), now), 1):
            counts = Counter(each["result"] for each in part)
            yield {
                "apiVersion": api_version,
                "kind": kind,
                "metadata": {
                    "name": _NAME if number == 1 else f"{_NAME}-{number}",
                    "namespace": group.namespace.name,
                    "labels": {"app.kubernetes.io/managed-by": _NAME},
                },
                "summary": {result: counts[result] for result in _RESULTS},
                "results": part,
            }


def _parts(entries: Iterator[Json], now: int) -> Iterator[list[Json]]:
    part: list[Json] = []
    number, size = 1, 0
    for entry in entries:
        length = len(msgspec.json.encode(entry))
        if len(part) == MAX_RESULTS or size + length > MAX_BYTES:
            if number == MAX_REPORTS:
                left_out = counted(1 + sum(1 for _ in entries), "result")
                message = f"left out: {left_out}; see `plimsoll audit --format json`"
                part.append(_entry("all", "skip", message, now))
                break
            yield part
            part, number, size = [], number + 1, 0
        part.append(entry)
        size += length
    yield part


def _entries(group: NamespaceResult, now: int) -> Iterator[Json]:
    for workload in group.workloads:
        uid = {"uid": workload.owner.uid} if workload.owner.uid else {}
        for rule, status, message in _results(workload):
            yield _entry(rule, status, message, now) | {"resources": [reference(workload) | uid]}


def _entry(rule: str, status: str, message: str, now: int) -> Json:
    return {
        "source": _NAME,
        "policy": _NAME,
        "category": "Resources",
        "rule": rule,
        "result": status,
        "message": truncated(message, MAX_MESSAGE_LENGTH),
        "timestamp": {"seconds": now, "nanos": 0},
    }


def _results(workload: Workload) -> Iterator[tuple[str, str, str]]:
    violations = [found.violation for found in workload.violations]
    for each in violations:
        yield each.rule, "fail" if each.effect == "deny" else "warn", each.message
    for kind, group in groupby(workload.risks, key=lambda risk: risk.type):
        risks = list(group)
        yield kind, "fail" if risks[0].fails else "warn", "\n".join(risk.message for risk in risks)
    if workload.error:
        yield "all", "error", workload.error
    elif not (violations or workload.is_at_risk):
        patch = format_changes(workload.changes)
        yield "all", "pass", f"passes once patched: {patch}" if patch else "passes"
