"""One workload's result, which combines the decisions on its template and on its pods."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.decision import Decision
from webhook.engine.findings import Change, Violation
from webhook.kube.meta import OwnerReference

AuditOutcome = Literal["denied", "unjudged", "warned", "patched", "clean"]
OUTCOMES: tuple[AuditOutcome, ...] = get_args(AuditOutcome)
PolicyDifference = Literal[
    "newly denied", "no longer denied", "newly patched", "patched differently", "no longer patched"
]


class DecisionSummary(Struct, frozen=True, gc=False):
    """The parts of a decision that an audit keeps. Whole ones would take too much memory."""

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


class WorkloadViolation(Struct, gc=False):
    violation: Violation
    in_template: bool = False
    pods: int = 0
    """How many of the running pods have it."""


class WorkloadResult(Struct, gc=False):
    namespace: str
    workload: OwnerReference
    template: PodDecisions | None = None
    running: list[tuple[PodDecisions, int]] = []
    """With the number of consecutive pods that got these decisions."""
    exceptions: frozenset[int] = frozenset()
    """The indexes of the policy's exceptions that match it, expired or not."""
    error: str | None = None
    """Why some of it could not be checked."""

    def add_pod(self, decisions: PodDecisions) -> None:
        is_repeat = self.running and self.running[-1][0] == decisions
        earlier = self.running.pop()[1] if is_repeat else 0
        self.running.append((decisions, earlier + 1))

    @property
    def pods(self) -> int:
        return sum(count for _, count in self.running)

    @property
    def outcome(self) -> AuditOutcome:
        outcome = _outcome(self._audited())
        return "unjudged" if self.error and outcome != "denied" else outcome

    @property
    def live_outcome(self) -> AuditOutcome | None:
        return _outcome(live) if (live := self._live()) else None

    @property
    def difference(self) -> PolicyDifference | None:
        """What a candidate policy changes for this workload."""
        if not (live := self._live()):
            return None
        is_denied, was_denied = self.outcome == "denied", self.live_outcome == "denied"
        if is_denied != was_denied:
            return "newly denied" if is_denied else "no longer denied"
        if is_denied or not any(self.patch_differences):
            return None
        if not self.changes:
            return "no longer patched"
        return "patched differently" if any(each.changes for each in live) else "newly patched"

    @property
    def patch_differences(self) -> tuple[list[Change], list[Change]]:
        """The changes that only the candidate makes, and those that only the live policy makes."""
        new = _distinct(each.changes for each in self._audited())
        old = _distinct(each.changes for each in self._live())
        return [new[k] for k in new if k not in old], [old[k] for k in old if k not in new]

    @property
    def ready(self) -> bool:
        return not self.error and not any(each.denied_once_labelled for each in self._all())

    @property
    def violations(self) -> list[WorkloadViolation]:
        found: dict[str, WorkloadViolation] = {}
        for violation in self.template.audited.violations if self.template else ():
            found[str(violation)] = WorkloadViolation(violation, in_template=True)
        for decisions, pods in self.running:
            for violation in decisions.audited.violations:
                found.setdefault(str(violation), WorkloadViolation(violation)).pods += pods
        return list(found.values())

    @property
    def changes(self) -> list[Change]:
        return list(_distinct(each.changes for each in self._audited()).values())

    @property
    def unenforced_changes(self) -> list[Change]:
        return list(_distinct(each.unenforced_changes for each in self._audited()).values())

    def _all(self) -> list[PodDecisions]:
        running = [decisions for decisions, _ in self.running]
        return [self.template, *running] if self.template else running

    def _audited(self) -> list[DecisionSummary]:
        return [each.audited for each in self._all()]

    def _live(self) -> list[DecisionSummary]:
        return [each.live for each in self._all() if each.live]


def _outcome(decisions: list[DecisionSummary]) -> AuditOutcome:
    if not all(each.allowed for each in decisions):
        return "denied"
    if any(each.violations or each.unenforced_changes for each in decisions):
        return "warned"
    return "patched" if any(each.changes for each in decisions) else "clean"


def _distinct(lists: Iterable[Iterable[Change]]) -> dict[object, Change]:
    return {(c.name, c.resource, c.side, c.value): c for changes in lists for c in changes}
