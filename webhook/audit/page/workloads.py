"""Each workload's data for the page: its messages, its sizes beside its use, and what to set."""

from collections.abc import Iterator
from typing import get_args

from webhook.audit import wording
from webhook.audit.page.snippet import snippet
from webhook.engine.annotation import format_changes
from webhook.kube.namespace import Namespace
from webhook.kube.quantity import Quantity
from webhook.recommend.recommendation import Recommendation
from webhook.recommend.recommender import Recommender
from webhook.reports.amounts import Json, label
from webhook.text import printable
from webhook.workloads.report import AuditReport
from webhook.workloads.results import OUTCOMES, PolicyDifference, WorkloadResult
from webhook.workloads.risk import RISK_TYPES
from webhook.workloads.sizes import Size, subject_of
from webhook.workloads.use import Use, sizes_and_use

DENIED_IF_ENFORCED = "denied if enforced"
TAGS: tuple[str, ...] = (
    *get_args(PolicyDifference),
    "newly at risk",
    *OUTCOMES[:2],
    DENIED_IF_ENFORCED,
    *RISK_TYPES,
    *OUTCOMES[2:],
)
"""What the page can filter by, in the order that it offers them."""

_BAR_LENGTH = 1000

Message = tuple[str, str]
"""A word for its kind, and its text."""


def workloads(report: AuditReport, recommender: Recommender | None) -> Iterator[Json]:
    """The worst comes first, whatever its namespace."""
    namespaces: dict[str, Namespace] = {g.namespace.name: g.namespace for g in report.namespaces}
    for result in sorted(report.results, key=_order):
        yaml, advice = "", [("unknown", "None, since it could not be checked.")]
        if recommender is None:
            advice = [("unknown", "None, since the autoscalers could not be read.")]
        elif not result.error:
            found = recommender.recommend(report.policy, namespaces[result.namespace], result)
            yaml, advice = snippet(found), [*_advice(found, result)]
        yield {
            "kind": printable(result.workload.kind),
            "namespace": printable(result.namespace),
            "name": printable(result.workload.name),
            "pods": result.pods,
            "tags": tags_of(result),
            "messages": [(kind, printable(text)) for kind, text in _messages(result)],
            "sizes": [_size(size, use) for size, use in _shown_sizes(result)],
            "yaml": yaml,
            "advice": [(kind, printable(text)) for kind, text in advice],
        }


def _order(result: WorkloadResult) -> tuple[object, ...]:
    """As within a namespace, but what is unmeasured comes before what is known to be fine."""
    return not result.is_blocking, not (result.is_blocking or result.risks), result.order


def tags_of(result: WorkloadResult) -> list[str]:
    tags: set[str | None] = {
        result.outcome,
        result.difference,
        *(risk.type for risk in result.risks),
    }
    if any(risk.is_new and risk.fails for risk in result.risks):
        tags.add("newly at risk")
    if result.error:
        tags.add("unjudged")
    if _is_denied_if_enforced(result):
        tags.add(DENIED_IF_ENFORCED)
    return [tag for tag in TAGS if tag in tags]


def _is_denied_if_enforced(result: WorkloadResult) -> bool:
    """The label that ends the baseline also overrides the modes `warn` and `audit`."""
    is_allowed = all(each.forecast.allowed for each in result.decisions)
    return result.outcome != "denied" and not is_allowed


def _messages(result: WorkloadResult) -> Iterator[Message]:
    yield from wording.violations(result)
    if _is_denied_if_enforced(result):
        yield DENIED_IF_ENFORCED, "once its namespace is labelled, its pods are refused"
    for risk in result.risks:
        yield risk.type, f"new: {risk.message}" if risk.is_new else risk.message
    if result.outcome == "denied":
        return
    if changes := result.changes:
        yield "patched", format_changes(changes)
    if changes := result.unenforced_changes:
        yield "if enforced", format_changes(changes)
    if difference := result.difference:
        yield from ((difference, line) for line in wording.differences(result))


def _shown_sizes(result: WorkloadResult) -> list[tuple[Size, Use]]:
    """Leaves out a size of the whole pod if it only repeats that of a container or volume."""
    sizes = sizes_and_use(result)
    parts = {(s.resource, s.request, s.limit, use.peak) for s, use in sizes if s.scope != "pod"}
    return [
        (size, use)
        for size, use in sizes
        if size.scope != "pod" or (size.resource, size.request, size.limit, use.peak) not in parts
    ]


def _size(size: Size, use: Use) -> Json:
    amounts = use.peak, size.request, size.limit
    longest = max(each or 1 for each in amounts)
    exceeds_limit = bool(use.need and size.limit and use.need > size.limit)
    return {
        "subject": subject_of(size.key),
        "resource": label(size.resource),
        "peak": _text(use.peak),
        "need": _text(use.need),
        "request": _text(size.request),
        "limit": _text(size.limit),
        "lengths": [None if each is None else each * _BAR_LENGTH // longest for each in amounts],
        "basis": use.basis,
        "isOurs": size.is_ours,
        "isShort": size.is_ours and exceeds_limit,
        "isComplete": use.is_complete,
    }


def _text(amount: Quantity | None) -> str | None:
    return None if amount is None else str(amount)


def _advice(recommendation: Recommendation, result: WorkloadResult) -> Iterator[Message]:
    yield from (("problem", each) for each in recommendation.problems)
    yield from (("note", each) for each in recommendation.notes)
    if recommendation.changes and any(each.forecast.quota for each in result.decisions):
        yield "note", "Its namespace has a quota; `plimsoll recommend` says if these sizes fit it."
    if not (recommendation.changes or recommendation.problems):
        containers = recommendation.written.containers
        if all(recommendation.workload.is_dependable(each) for each in containers):
            yield "note", "No change is recommended."
        else:
            yield "unmeasured", "Too little was measured to recommend a change."
