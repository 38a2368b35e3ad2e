"""One pass over a cluster's workloads and pods. Of each pod, only its decisions are kept."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from webhook.audit.impact import PatchImpact
from webhook.audit.labels import mode_label_typos
from webhook.audit.owners import OwnerIndex
from webhook.audit.report import AuditOptions, AuditReport, ExceptionResult, NamespaceResult
from webhook.audit.results import OUTCOMES, DecisionSummary, PodDecisions, WorkloadResult, summarize
from webhook.capacity.allocation import ClusterAllocation
from webhook.cluster.installation import SWITCHED_OFF
from webhook.cluster.inventory.base import OTHER_PODS, Inventory, require_known
from webhook.engine.annotation import undo_patch
from webhook.engine.cache import DecisionCache
from webhook.engine.context import Context
from webhook.errors import InputError
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Pod
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.load import load_policy
from webhook.policy.policy import Policy

Observer = Callable[[WorkloadResult, Pod, WorkloadKind], None]
"""Is given each template, and each running pod as it was before our patch."""


def audit(
    inventory: Inventory, options: AuditOptions, observe: Observer | None = None
) -> AuditReport:
    """Each call reads the inventory again, and keeps nothing for the next."""
    return _Auditor(inventory, options, observe).run()


class _Auditor:
    def __init__(
        self, inventory: Inventory, options: AuditOptions, observe: Observer | None
    ) -> None:
        self._observe = observe
        self._inventory = inventory
        self._options = options
        file_or_default = load_policy(options.policy_file)
        installation = inventory.installation(options.namespace)
        self._switched_off = bool(installation and installation.switched_off)
        self._live = installation.policy if installation else None
        self._policy = file_or_default if options.policy_file else self._live or file_or_default
        self._compared_with = self._live if options.policy_file else None
        self._namespaces = inventory.namespaces(installation, self._policy, options.namespace)
        require_known("namespace", options.namespace, self._namespaces)
        self._outside_baseline: dict[str, Namespace] = {}
        self._labelled: dict[str, Namespace] = {}
        self._cluster = ClusterAllocation(inventory.nodes(options.namespace))
        self._cache = DecisionCache[DecisionSummary]()
        self._owners = OwnerIndex()
        self._impact = PatchImpact(self._cluster)
        self._live_impact = PatchImpact(self._cluster)
        self._skipped: Counter[str] = Counter()

    def run(self) -> AuditReport:
        workloads = self._inventory.workloads(self._policy, self._options.namespace)
        in_scope = (each for each in workloads if self._visit(each.controller.namespace))
        for result, workload in self._owners.templates(in_scope):
            try:
                template = workload.kind.pod_in(workload.raw)
            except InputError as error:
                result.error = error.cause
            else:
                result.template = (
                    self._decide(result, template, workload.kind) if template else None
                )
        for pod in self._inventory.pods(only=self._options.namespace):
            self._add_pod(pod)
        if self._inventory.from_files and not self._outside_baseline:
            raise InputError("nothing to audit: the input holds no pods or workloads")
        return self._report()

    def _visit(self, name: str) -> bool:
        """Prepare the namespace of a workload or pod, and return whether it is audited."""
        if name not in self._outside_baseline:
            # It may have been created since the namespaces were listed.
            namespace = self._namespaces.setdefault(name, Namespace.named(name))
            self._outside_baseline[name] = replace(namespace, baseline=False)
            if namespace.in_baseline:
                # The label does more than end the baseline: it also overrides warn and audit.
                labels = {**namespace.labels, MODE_LABEL: "enforce"}
                self._labelled[name] = replace(namespace, baseline=False, labels=labels)
        return self._options.namespace in (None, name) and not self._namespaces[name].excluded

    def _add_pod(self, pod: StoredPod) -> None:
        allocation = self._cluster.add_pod(pod)
        if not self._visit(pod.namespace):
            return
        if reason := _skip_reason(pod):
            self._skipped[reason] += 1
            return
        result = self._owners.result_for(pod)
        undo_patch(pod)
        if (decisions := self._decide(result, pod, POD)) is None:
            return
        result.add_pod(decisions)
        if allocation and (node := pod.spec.node_name):
            self._impact.add(node, allocation.spec_requests, decisions.audited.requests)
            if decisions.live:
                self._live_impact.add(node, allocation.spec_requests, decisions.live.requests)

    def _decide(self, result: WorkloadResult, pod: Pod, kind: WorkloadKind) -> PodDecisions | None:
        """Records on `result` the exceptions that match, and the error if there is no decision."""

        def under(policy: Policy, namespace: Namespace) -> DecisionSummary:
            context = Context.of(pod, kind, policy, namespace, self._options.today)
            return self._cache.get(pod, context, summarize)

        if self._observe:
            self._observe(result, pod, kind)
        policy, namespace = self._policy, self._outside_baseline[result.namespace]
        for container, role in pod.all_containers() if policy.exceptions else ():
            _, exceptions = policy.matching(container, role, pod.labels, namespace)
            result.exceptions = result.exceptions.union(exceptions)
        try:
            audited = once_labelled = under(policy, namespace)
        except InputError as error:
            result.error = error.cause
            return None
        labelled = self._labelled.get(result.namespace)
        if labelled and (not audited.enforced or policy.reads_namespace_labels):
            once_labelled = under(policy, labelled)
        live = under(self._compared_with, namespace) if self._compared_with else None
        return PodDecisions(audited, live, not once_labelled.allowed)

    def _report(self) -> AuditReport:
        only = self._options.namespace
        names = [only] if only else sorted(self._namespaces)
        namespaces = {name: NamespaceResult(self._namespaces[name], []) for name in names}
        results = [r for r in self._owners.results.values() if r.template or r.running or r.error]
        results.sort(key=lambda r: (OUTCOMES.index(r.outcome), r.workload.kind, r.workload.name))
        for result in results:
            namespaces[result.namespace].results.append(result)
        matches = Counter(index for result in results for index in result.exceptions)
        audited = [each for each in namespaces.values() if not each.namespace.excluded]
        notes = [SWITCHED_OFF] * self._switched_off
        notes += [note for each in audited for note in mode_label_typos(each.namespace)]
        # Without every pod, a node's totals would be too low.
        has_nodes = OTHER_PODS not in self._inventory.refused
        return AuditReport(
            options=self._options,
            policy=self._policy,
            switched_off=self._switched_off,
            refused=frozenset(self._inventory.refused),
            live_digest=self._live.digest if self._live else None,
            from_files=self._inventory.from_files,
            namespaces=audited,
            excluded=[name for name, each in namespaces.items() if each.namespace.excluded],
            skipped=dict(self._skipped),
            exceptions=[
                ExceptionResult(index, exception, matches[index])
                for index, exception in enumerate(self._policy.exceptions)
                if matches[index] or not only  # It may match something in another namespace.
            ],
            impact=self._impact.cluster(),
            live_impact=self._live_impact.cluster() if self._compared_with else None,
            nodes=len(self._cluster.nodes) if has_nodes else 0,
            overfull=self._impact.overfull() if has_nodes else {},
            notes=notes + self._cluster.notes + self._inventory.notes,
        )


def _skip_reason(pod: StoredPod) -> str | None:
    """Why admission will not see a replacement for this pod."""
    if pod.is_finished:
        return "finished"
    if pod.meta.deletion_timestamp:
        return "terminating"
    return "mirror" if pod.is_mirror else None
