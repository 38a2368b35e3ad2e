"""One pass over a cluster's workloads and pods. Of each pod, only its decisions are kept."""

from collections import Counter
from collections.abc import Callable

import msgspec

from webhook.capacity.allocation import ClusterAllocation
from webhook.cluster.installation import SWITCHED_OFF
from webhook.cluster.inventory.base import OTHER_PODS, Inventory, require_known
from webhook.engine.annotation import undo_patch
from webhook.engine.outage import always_fails_open
from webhook.errors import InputError
from webhook.kube.controller import StoredWorkload
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.kube.replicas import desired_pods, surge_pods
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.load import load_policy
from webhook.usage.collector import UsageCollector
from webhook.workloads.assess import assess, kill_notes
from webhook.workloads.decider import AuditedNamespace, Decider
from webhook.workloads.decisions import PodDecisions
from webhook.workloads.impact import PatchImpact
from webhook.workloads.labels import mode_label_typos
from webhook.workloads.owners import OwnerIndex
from webhook.workloads.report import AuditOptions, AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.results import WorkloadResult
from webhook.workloads.stored_sizes import StoredSizes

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
        self._quotas = inventory.quotas(options.namespace)
        self._visited: dict[str, AuditedNamespace] = {}
        self._cluster = ClusterAllocation(inventory.nodes(options.namespace))
        self._decider = Decider(self._policy, self._compared_with, options.today)
        self._usage = UsageCollector(inventory.client, options.usage, inventory.progress)
        self._stored_sizes = StoredSizes()
        self._killed: list[tuple[WorkloadResult, PodDecisions]] = []
        self._owners = OwnerIndex()
        self._impact = PatchImpact(self._cluster)
        self._live_impact = PatchImpact(self._cluster)
        self._skipped: Counter[str] = Counter()

    def run(self) -> AuditReport:
        only = self._options.namespace
        workloads = self._inventory.workloads(self._policy, only)
        in_scope = (each for each in workloads if self._visit(each.controller.namespace))
        for result, workload in self._owners.templates(in_scope):
            self._add_template(result, workload)
        self._usage.read_current(self._cluster.nodes, only)
        for pod in self._inventory.pods(only=only):
            self._add_pod(pod)
        if self._inventory.from_files and not self._visited:
            raise InputError("nothing to audit: the input holds no pods or workloads")
        for result, decisions in self._killed:
            if not result.decisions:
                result.set_template(decisions)
        results = [each for each in self._owners.results.values() if each.decisions or each.error]
        self._usage.read_history(
            {(r.namespace, r.workload.kind, r.workload.name): r.usage for r in results}
        )
        return self._report(results)

    def _visit(self, name: str) -> bool:
        """Prepare the namespace of a workload or pod, and return whether it is audited."""
        if name not in self._visited:
            # It may have been created since the namespaces were listed.
            namespace = self._namespaces.setdefault(name, Namespace.named(name))
            self._visited[name] = AuditedNamespace(namespace, self._quotas.get(name, ()))
        return self._options.namespace in (None, name) and not self._namespaces[name].excluded

    def _add_template(self, result: WorkloadResult, workload: StoredWorkload) -> None:
        try:
            template = workload.kind.pod_in(workload.raw)
        except InputError as error:
            result.error = error.cause
            return
        if template and (decisions := self._decide(result, template, workload.kind)):
            result.set_template(decisions)
        if result.namespace in self._quotas:
            value = msgspec.json.decode(workload.raw)
            result.replicas = desired_pods(value, workload.kind)
            result.surge = surge_pods(value, workload.kind, result.replicas or 0)

    def _add_pod(self, pod: StoredPod) -> None:
        allocation = self._cluster.add_pod(pod)
        if not self._visit(pod.namespace):
            return
        if reason := _skip_reason(pod):
            self._skipped[reason] += 1
            if not pod.is_mirror:
                self._add_stopped_pod(pod)
            return
        result = self._owners.result_for(pod)
        self._usage.add_pod(pod, result.usage)
        current = self._stored_sizes.undo_patch(pod, allocation)
        if (decisions := self._decide(result, pod, POD)) is None:
            return
        decisions.current = current
        result.add_pod(decisions)
        if allocation and (node := pod.spec.node_name):
            before = allocation.spec_requests
            self._impact.add(node, result.namespace, before, decisions.audited.requests)
            if decisions.live:
                self._live_impact.add(node, result.namespace, before, decisions.live.requests)

    def _add_stopped_pod(self, pod: StoredPod) -> None:
        """A finished or terminating pod still tells whether its limits were enough."""
        result = self._owners.result_for(pod)
        known_kills = len(result.usage.kills)
        self._usage.add_pod(pod, result.usage)
        if pod.is_finished and pod.created >= result.finished_created:
            result.finished_created = pod.created
            result.finished_with = self._stored_sizes.undo_patch(pod, None)
        if not result.decisions and any(k.limit_is_ours for k in result.usage.kills[known_kills:]):
            # If nothing else is left of its workload, the report shows this pod.
            undo_patch(pod)
            if decisions := self._decide(result, pod, POD):
                self._killed.append((result, decisions))

    def _decide(self, result: WorkloadResult, pod: Pod, kind: WorkloadKind) -> PodDecisions | None:
        """Records on `result` the exceptions that match, and the error if there is no decision."""
        if self._observe:
            self._observe(result, pod, kind)
        result.fails_open = always_fails_open(result.workload.kind, pod)
        policy, namespace = self._policy, self._visited[result.namespace]
        for container, role in pod.all_containers() if policy.exceptions else ():
            _, exceptions = policy.matching(container, role, pod.labels, namespace.outside_baseline)
            result.exceptions = result.exceptions.union(exceptions)
        try:
            return self._decider.decide(pod, kind, namespace)
        except InputError as error:
            result.error = error.cause
            return None

    def _namespace_results(self, results: list[WorkloadResult]) -> dict[str, NamespaceResult]:
        only, unread = self._options.namespace, self._inventory.refused_for_admission
        names = [only] if only else sorted(self._namespaces)
        groups = {name: NamespaceResult(self._namespaces[name], [], unread) for name in names}
        for result in results:
            groups[result.namespace].results.append(result)
        for name in self._impact.namespaces_that_overfill():
            groups[name].overfills_nodes = True
        for group in groups.values():
            is_enforced = bool(self._live) and not group.namespace.in_baseline
            assess(group.results, is_enforced=is_enforced, compares=bool(self._compared_with))
            group.results.sort(key=lambda result: result.order)
        return groups

    def _report(self, results: list[WorkloadResult]) -> AuditReport:
        only, namespaces = self._options.namespace, self._namespace_results(results)
        matches = Counter(index for result in results for index in result.exceptions)
        audited = [each for each in namespaces.values() if not each.namespace.excluded]
        notes = [SWITCHED_OFF] if self._switched_off else []
        notes += [note for each in audited for note in mode_label_typos(each.namespace)]
        notes += kill_notes(results)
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
            node_impact=self._impact.nodes() if has_nodes else {},
            notes=notes + self._cluster.notes + self._inventory.notes,
            usage_sources=self._usage.sources,
            usage_notes=self._usage.notes,
        )


def _skip_reason(pod: StoredPod) -> str | None:
    """Why admission will not see a replacement for this pod."""
    if pod.is_finished:
        return "finished"
    if pod.meta.deletion_timestamp:
        return "terminating"
    return "mirror" if pod.is_mirror else None
