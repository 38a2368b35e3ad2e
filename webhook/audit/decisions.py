"""The parts of a decision that an audit keeps. Whole decisions would take too much memory."""

from collections.abc import Sequence

from msgspec import Struct

from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.decision import Decision
from webhook.engine.findings import Change, Violation


class DecisionSummary(Struct, frozen=True, gc=False):
    allowed: bool
    enforced: bool
    """Whether every part of the pod is in the mode `enforce`."""
    violations: Sequence[Violation]
    changes: Sequence[Change]
    unenforced_changes: Sequence[Change]
    requests: Totals


class PodDecisions(Struct, gc=False):
    """The decisions on one pod or template."""

    audited: DecisionSummary
    live: DecisionSummary | None
    """Under the live policy, if a candidate is audited."""
    denied_once_labelled: bool


def summarize(decision: Decision) -> DecisionSummary:
    return DecisionSummary(
        decision.allowed,
        all(policy.mode == "enforce" for policy in decision.context.policies),
        decision.violations or (),
        decision.changes or (),
        decision.unenforced_changes or (),
        scheduled_requests(decision.pod),
    )
