"""The decisions that a pass makes on each pod and template, and what it keeps of them."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.cache import DecisionCache
from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.findings import Change, Violation
from webhook.engine.outage import Outage, OutageCase, Outages
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources
from webhook.kube.quota import ResourceQuota
from webhook.kube.quota_fit import QuotaKey, quota_amounts
from webhook.kube.workloads import WorkloadKind
from webhook.policy.effective import EffectivePolicy
from webhook.policy.policy import Policy
from webhook.usage.sizes import Sizes, added_limits, sizes_of

T = TypeVar("T")


class QuotaUse(Struct, frozen=True, gc=False):
    """What one pod takes of its namespace's quotas."""

    amounts: Counter[QuotaKey]
    refusals: list[Violation]
    """Why a quota would refuse it even if it were the only pod."""


class DecisionSummary(Struct, frozen=True, gc=False):
    """The parts of a decision that an audit keeps. Whole ones would take too much memory."""

    allowed: bool
    policies: tuple[EffectivePolicy, ...]
    violations: tuple[Violation, ...]
    changes: tuple[Change, ...]
    unenforced_changes: Sequence[Change]
    outage: Outage
    allowed_if_labelled: bool
    requests: Totals
    sizes: Sizes
    quota: QuotaUse | None = None
    """These three are what it gets once its namespace has the label."""

    @property
    def enforced(self) -> bool:
        return all(policy.mode == "enforce" for policy in self.policies)


class PodDecisions(Struct, gc=False):
    """The decisions on one pod or template."""

    audited: DecisionSummary
    live: DecisionSummary | None = None
    """Under the live policy, if a candidate is audited."""
    unpatched_quota: QuotaUse | None = None
    current: Sizes = ()
    """What a running pod has now."""
    unpatched: PodResources | None = None
    """Kept only if it has an autoscaler."""

    def under(self, *, live: bool) -> DecisionSummary:
        return self.live if live and self.live else self.audited


def quota_use(decision: Decision) -> QuotaUse:
    refusals = [each for each in decision.violations if each.rule == "quota"]
    return QuotaUse(quota_amounts(decision.context.quotas, decision.pod), refusals)


def _summarize(decision: Decision, outage: OutageCase) -> DecisionSummary:
    return DecisionSummary(
        decision.allowed,
        decision.context.policies,
        tuple(decision.violations),
        tuple(decision.changes),
        decision.unenforced_changes or (),
        outage.of(decision),
        decision.allowed,
        scheduled_requests(decision.pod),
        sizes_of(decision.pod, added_limits(decision.changes)),
    )


class AuditedNamespace:
    """A namespace in each of the states that its pods are evaluated in."""

    def __init__(
        self, namespace: Namespace, quotas: Sequence[ResourceQuota], policy: Policy
    ) -> None:
        self.stored = namespace
        self.outside_baseline = self.labelled = replace(namespace, baseline=False)
        is_lenient = policy.base.get("mode") in ("warn", "audit")
        self.is_waiting = namespace.in_baseline or (
            is_lenient and namespace.labels.get(MODE_LABEL) != "enforce"
        )
        if self.is_waiting:
            # The label does more than end the baseline: it also overrides warn and audit.
            labels = {**namespace.labels, MODE_LABEL: "enforce"}
            self.labelled = replace(self.outside_baseline, labels=labels)
        # A quota refuses a pod after admission, so it must not change the outcome.
        self.with_quotas = replace(self.labelled, quotas=tuple(quotas))
        self.unpatched = replace(self.with_quotas, excluded=True)


class Decider:
    def __init__(self, policy: Policy, live: Policy | None, today: date) -> None:
        """`live` is given only if `policy` is a candidate, to compare with it."""
        self._policy = policy
        self._live = live
        self._today = today
        self._outages = {each: Outages(each) for each in (policy, live) if each}
        self._summaries = DecisionCache[DecisionSummary](keeps_at_once=True)
        self._quota_uses = DecisionCache[QuotaUse](keeps_at_once=True)

    def decide(
        self, pod: Pod, kind: WorkloadKind, namespace: AuditedNamespace, ref: WorkloadRef | None
    ) -> PodDecisions:
        """Raises InputError for a pod that is past our limits."""
        decisions = PodDecisions(self._under(self._policy, pod, kind, namespace, ref))
        if self._live:
            decisions.live = self._under(self._live, pod, kind, namespace, ref)
        if namespace.with_quotas.quotas:
            context = Context.of(pod, kind, self._policy, namespace.unpatched, self._today)
            decisions.unpatched_quota = self._quota_uses.get(pod, context, quota_use)
        return decisions

    def _under(
        self,
        policy: Policy,
        pod: Pod,
        kind: WorkloadKind,
        namespace: AuditedNamespace,
        ref: WorkloadRef | None,
    ) -> DecisionSummary:
        def context(state: Namespace) -> Context:
            return Context.of(pod, kind, policy, state, self._today, None, ref)

        quotas = namespace.with_quotas.quotas
        outage = self._outages[policy].case(pod, kind, namespace.outside_baseline, quotas)
        summary = self._summaries.get(pod, context(namespace.outside_baseline), _summarize, outage)
        if namespace.is_waiting and (not summary.enforced or policy.reads_namespace_labels):
            labelled = self._summaries.get(pod, context(namespace.labelled), _summarize, outage)
            summary = replace(summary, allowed_if_labelled=labelled.allowed, sizes=labelled.sizes)
            summary = replace(summary, requests=labelled.requests)
        if quotas:
            quota = self._quota_uses.get(pod, context(namespace.with_quotas), quota_use)
            summary = replace(summary, quota=quota)
        return summary


def compacted(decisions: PodDecisions, earlier: PodDecisions | None) -> PodDecisions:
    """An equal value, built from the parts of `earlier` where it can be.

    A template and its pods, under a candidate and the live policy, mostly get the same violations,
    changes and sizes. A copy for each would double the memory that a large cluster takes.
    """
    earlier = earlier or decisions
    audited = _summary(decisions.audited, earlier.audited)
    live = decisions.live and _summary(_summary(decisions.live, earlier.live or audited), audited)
    current = _shared(decisions.current, audited.sizes)
    return replace(decisions, audited=audited, live=live, current=current)


def _summary(summary: DecisionSummary, known: DecisionSummary) -> DecisionSummary:
    if summary == known:
        return known
    return replace(
        summary,
        violations=_shared(summary.violations, known.violations),
        changes=_shared(summary.changes, known.changes),
        requests=known.requests if summary.requests == known.requests else summary.requests,
        sizes=_shared(summary.sizes, known.sizes),
    )


def _shared(items: tuple[T, ...], known: tuple[T, ...]) -> tuple[T, ...]:
    if items == known:
        return known
    pairs = zip(items, known, strict=False)
    return (*(old if new == old else new for new, old in pairs), *items[len(known) :])
