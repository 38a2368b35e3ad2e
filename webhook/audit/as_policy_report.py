"""The audit as PolicyReports: for the continuous audit, or in a List for `kubectl apply`."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import groupby

import msgspec

from webhook.audit.as_json import reference
from webhook.engine.annotation import format_changes
from webhook.reports.amounts import Json
from webhook.text import counted, printable, truncated
from webhook.workloads.report import AuditReport, NamespaceResult
from webhook.workloads.workload import Risk, RiskType, Workload

MAX_RESULTS = 1000
MAX_BYTES = 768 << 10
"""These two are of one report, since etcd stores objects of at most 1.5 MiB."""
MAX_REPORTS = 20
"""In one namespace. The chart lets the continuous audit write only their names."""
MAX_MESSAGE_LENGTH = 4000

_NAME = "plimsoll"
_RESULTS = ("pass", "fail", "warn", "error", "skip")
_RISKS: dict[RiskType, str] = {
    "killed": "was killed or failed under the {limit} that Plimsoll set",
    "limit-below-use": "needs more than the {limit} that Plimsoll sets",
    "quota": "does not fit a ResourceQuota's {limit}",
    "running-unenforced": "runs with {resource} values that a new pod would not have",
    "killed-at-own-limit": "was killed or failed under its own {limit}",
    "unmeasured": "has not been measured for long enough to trust a {limit}",
}
"""A risk's own message holds readings, counts and pod names, which change with every pass."""


def render(report: AuditReport, now: int) -> Json:
    """`now` is in seconds since 1970."""
    items = list(policy_reports(report, now, "wgpolicyk8s.io/v1alpha2", "PolicyReport"))
    return {"apiVersion": "v1", "kind": "List", "items": items}


def policy_reports(report: AuditReport, now: int, api_version: str, kind: str) -> Iterator[Json]:
    """`openreports.io`'s Report has the same fields as a PolicyReport.

    An empty namespace gets one too, to replace what an earlier run found there.
    """
    for group in report.namespaces:
        for number, part in enumerate(_parts(_entries(group, now), group.namespace.name, now), 1):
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


def _parts(entries: Iterator[Json], namespace: str, now: int) -> Iterator[list[Json]]:
    part: list[Json] = []
    number, size = 1, 0
    for entry in entries:
        length = len(msgspec.json.encode(entry))
        if len(part) == MAX_RESULTS or size + length > MAX_BYTES:
            if number == MAX_REPORTS:
                left_out = counted(1 + sum(1 for _ in entries), "result")
                message = f"left out: {left_out}; see `plimsoll audit --format json`"
                part.append(_entry("all", "skip", message, now, (namespace,)))
                break
            yield part
            part, number, size = [], number + 1, 0
        part.append(entry)
        size += length
    yield part


def _entries(group: NamespaceResult, now: int) -> Iterator[Json]:
    for workload in group.workloads:
        uid = {"uid": workload.owner.uid} if workload.owner.uid else {}
        resources = [reference(workload) | uid]
        for rule, status, place, message in _results(workload):
            identity = (*workload.ref, rule, status, place)
            yield _entry(rule, status, message, now, identity) | {"resources": resources}


def _entry(rule: str, status: str, message: str, now: int, identity: tuple[str, ...]) -> Json:
    """Policy Reporter notifies once for each `resultID`."""
    return {
        "source": _NAME,
        "policy": _NAME,
        "category": "Resources",
        "rule": rule,
        "result": status,
        "message": truncated(message, MAX_MESSAGE_LENGTH),
        "properties": {"resultID": sha256(msgspec.json.encode(identity)).hexdigest()[:20]},
        "timestamp": {"seconds": now, "nanos": 0},
    }


def _results(workload: Workload) -> Iterator[tuple[str, str, str, str]]:
    """The rule, the status, what tells it from that rule's other results, and the message."""
    violations = [found.violation for found in workload.violations]
    seen: Counter[str] = Counter()
    for each in violations:
        place = f"{each.rule}/{each.subject}/{each.resource}/{each.side}"
        seen[place] += 1  # Its template and its pods may break a rule by different amounts.
        status = "fail" if each.effect == "deny" else "warn"
        yield each.rule, status, f"{place}/{seen[place]}", each.message
    for kind, group in groupby(workload.risks, key=lambda risk: risk.type):
        risks = list(group)
        lines = sorted({_without_readings(risk) for risk in risks})
        lines.append(f"`plimsoll audit -n {workload.ref.namespace}` has the figures and the remedy")
        yield kind, "fail" if risks[0].fails else "warn", "", "\n".join(lines)
    if workload.error:
        yield "all", "error", "", workload.error
    elif not (violations or workload.is_at_risk):
        patch = format_changes(workload.changes)
        yield "all", "pass", "", f"passes once patched: {patch}" if patch else "passes"


def _without_readings(risk: Risk) -> str:
    if risk.type not in _RISKS:
        return risk.message
    subject = f'container "{printable(risk.container)}"' if risk.container else "the pod"
    resource = risk.resource or "resource"
    limit = f"{resource} limit" if risk.limit is None else f"{resource} limit of {risk.limit}"
    return f"{subject} {_RISKS[risk.type].format(resource=resource, limit=limit)}"
