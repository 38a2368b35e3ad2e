"""Every decision that an audit needs on a pod: under each policy, with the label, with quotas."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from webhook.engine.cache import DecisionCache
from webhook.engine.context import Context
from webhook.engine.outage import Outages
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Pod
from webhook.kube.quota import ResourceQuota
from webhook.kube.workloads import WorkloadKind
from webhook.policy.policy import Policy
from webhook.workloads.decisions import (
    DecisionSummary,
    Forecast,
    PodDecisions,
    QuotaUse,
    quota_use,
    summarize,
)


class AuditedNamespace:
    """A namespace in each of the states that its pods are evaluated in."""

    def __init__(self, namespace: Namespace, quotas: Sequence[ResourceQuota]) -> None:
        self.outside_baseline = self.labelled = replace(namespace, baseline=False)
        if namespace.in_baseline:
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
        self._summaries = DecisionCache[DecisionSummary]()
        self._quota_uses = DecisionCache[QuotaUse]()

    def decide(self, pod: Pod, kind: WorkloadKind, namespace: AuditedNamespace) -> PodDecisions:
        """Raises InputError for a pod that is past our limits."""
        audited, forecast = self._under(self._policy, pod, kind, namespace)
        decisions = PodDecisions(audited, forecast)
        if self._live:
            decisions.live, decisions.live_forecast = self._under(self._live, pod, kind, namespace)
        if namespace.with_quotas.quotas:
            context = Context.of(pod, kind, self._policy, namespace.unpatched, self._today)
            decisions.unpatched_quota = self._quota_uses.get(pod, context, quota_use)
        return decisions

    def _under(
        self, policy: Policy, pod: Pod, kind: WorkloadKind, namespace: AuditedNamespace
    ) -> tuple[DecisionSummary, Forecast]:
        def context(state: Namespace) -> Context:
            return Context.of(pod, kind, policy, state, self._today)

        outage = self._outages[policy].in_namespace(namespace.outside_baseline)
        summary = self._summaries.get(pod, context(namespace.outside_baseline), summarize, outage)
        labelled, quota = summary, None
        is_waiting = namespace.labelled is not namespace.outside_baseline
        if is_waiting and (not summary.enforced or policy.reads_namespace_labels):
            labelled = self._summaries.get(pod, context(namespace.labelled), summarize, outage)
        if namespace.with_quotas.quotas:
            quota = self._quota_uses.get(pod, context(namespace.with_quotas), quota_use)
        return summary, Forecast(labelled.allowed, labelled.sizes, quota)
