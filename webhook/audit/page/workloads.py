"""Each workload's data for the page: its messages, its sizes beside its use, and what to set."""

import time
from collections.abc import Iterator
from typing import get_args

from webhook.audit import wording
from webhook.audit.page.snippet import snippet
from webhook.engine.annotation import format_changes
from webhook.kube.resources import MEMORY
from webhook.recommend.recommendation import Recommendation
from webhook.recommend.report import RecommendReport
from webhook.reports.amounts import Json, label
from webhook.text import printable
from webhook.usage.need import Need
from webhook.usage.sizes import POD_STORAGE, Size, key_of, subject_of
from webhook.workloads.report import AuditReport
from webhook.workloads.workload import OUTCOMES, RISK_TYPES, PolicyDifference, Workload

DENIED_IF_ENFORCED = "denied if enforced"
TAGS: tuple[str, ...] = (
    *get_args(PolicyDifference),
    "newly at risk",
    *OUTCOMES[:2],
    DENIED_IF_ENFORCED,
    *RISK_TYPES,
    "withheld",
    "healed",
    "learned",
    *OUTCOMES[2:],
)
"""What the page can filter by, in the order that it offers them."""

_BAR_LENGTH = 1000
_LAST_SECOND = 1 << 37
"""A damaged store may hold a time that no calendar can show."""

Message = tuple[str, str]
"""A word for its kind, and its text."""


def workloads(report: AuditReport, sized: RecommendReport | None) -> Iterator[Json]:
    """The worst comes first, whatever its namespace."""
    recommended = {each.workload.ref: each for each in sized.results} if sized else {}
    for workload in sorted(report.workloads, key=_order):
        yaml, advice = "", [("unknown", "None, since it could not be checked.")]
        if sized is None:
            advice = [("unknown", "None, since the autoscalers could not be read.")]
        elif found := recommended.get(workload.ref):
            yaml, advice = snippet(found), [*_advice(found)]
        messages = [*_messages(workload)]
        yield {
            "kind": printable(workload.ref.kind),
            "namespace": printable(workload.ref.namespace),
            "name": printable(workload.ref.name),
            "pods": workload.pods,
            "tags": _tags(workload, messages),
            "isAtRisk": workload.is_at_risk,
            "lacksRoom": bool(sized and workload.ref in sized.without_room),
            "messages": [(kind, printable(text)) for kind, text in messages],
            "sizes": [_size(workload, size, need) for size, need in _shown_sizes(workload)],
            "yaml": yaml,
            "advice": [(kind, printable(text)) for kind, text in advice],
        }


def _order(workload: Workload) -> tuple[object, ...]:
    """As within a namespace, but what is unmeasured comes before what is known to be fine."""
    return not workload.is_blocking, not (workload.is_blocking or workload.risks), workload.order


def _tags(workload: Workload, messages: list[Message]) -> list[str]:
    """The kind of each message, but of those that would be a second outcome."""
    tags = {kind for kind, _ in messages} - {"denied", "warned", "patched"}
    if any(risk.is_new and risk.fails for risk in workload.risks):
        tags.add("newly at risk")
    if any(change.is_learned for change in workload.changes):
        tags.add("learned")
    found = {*tags, workload.outcome, workload.difference}
    return [tag for tag in TAGS if tag in found]


def _messages(workload: Workload) -> Iterator[Message]:
    yield from wording.violations(workload)
    if workload.is_denied_if_labelled and workload.outcome != "denied":
        yield DENIED_IF_ENFORCED, "once its namespace is labelled, its pods are refused"
    for risk in workload.risks:
        yield risk.type, f"new: {risk.message}" if risk.is_new else risk.message
    for limit in workload.withheld:
        yield "withheld", f"{subject_of(limit.key)}: no more {limit.resource}, as {limit.withheld}"
    for limit in workload.learned.limits if workload.learned else ():
        if limit.healed:
            yield "healed", f"{subject_of(limit.key)}: {limit.healed}, on {_time(limit.healed_at)}"
    if workload.outcome == "denied":
        return
    if changes := workload.changes:
        yield "patched", format_changes(changes)
    if changes := workload.unenforced_changes:
        yield "if enforced", format_changes(changes)
    if difference := workload.difference:
        yield from ((difference, line) for line in wording.differences(workload))


def _shown_sizes(workload: Workload) -> list[tuple[Size, Need]]:
    """Leaves out a size of the whole pod if it only repeats that of a container or volume."""
    sizes = workload.sizes_and_needs
    parts = {(s.resource, s.request, s.limit, need.peak) for s, need in sizes if s.scope != "pod"}
    return [
        (size, need)
        for size, need in sizes
        if size.scope != "pod" or (size.resource, size.request, size.limit, need.peak) not in parts
    ]


def _time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(min(seconds, _LAST_SECOND)))


def _origin(workload: Workload, size: Size) -> str:
    """Where its limit comes from."""
    if size.key == POD_STORAGE:
        return "the total of its containers"
    patch = *workload.changes, *workload.unenforced_changes
    changes = {e.side: e for e in patch if (key_of(e), e.value) == (size.key, size.limit)}
    if not (change := changes.get("limit") or changes.get(None)):
        return "its manifest or a LimitRange"
    if change.is_learned:
        learned = workload.learned_limit(size.key)
        return printable(f"learned on {_time(learned.raised_at)}, from {learned.reason}")
    if change.was is not None:
        return f"repaired by Plimsoll, from {change.was}"
    is_copied = "request" not in changes and size.request == size.limit
    return "copied from its request" if is_copied else "the policy's default"


def _size(workload: Workload, size: Size, need: Need) -> Json:
    amounts = need.peak, size.request, size.limit
    longest = max(each or 1 for each in amounts)
    exceeds_limit = bool(need.amount and size.limit and need.amount > size.limit)
    return {
        "subject": subject_of(size.key),
        "resource": label(size.resource),
        "peak": need.peak,
        "need": need.amount,
        "request": size.request,
        "limit": size.limit,
        "lengths": [None if each is None else each * _BAR_LENGTH // longest for each in amounts],
        "basis": need.basis,
        "origin": _origin(workload, size) if size.limit else None,
        "isShort": size.is_ours and exceeds_limit,
        "isComplete": need.is_complete,
    }


def _advice(recommendation: Recommendation) -> Iterator[Message]:
    yield from (("problem", each) for each in recommendation.problems)
    yield from (("note", each) for each in recommendation.notes)
    if not (recommendation.changes or recommendation.problems):
        if all(
            recommendation.need(each, MEMORY).is_complete
            for each in recommendation.written.containers
        ):
            yield "note", "No change is recommended."
        else:
            yield "unmeasured", "Too little was measured to recommend a change."
