"""The one pass over a cluster, which gives a record for each workload and keeps no pod."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from webhook.capacity.allocation import ClusterAllocation
from webhook.cluster.installation import SWITCHED_OFF
from webhook.cluster.inventory.base import OTHER_PODS, Inventory, require_known
from webhook.cluster.sizes import NamespaceStore
from webhook.errors import InputError
from webhook.kube.controller import CronJob, IntermediateController, StoredWorkload
from webhook.kube.decoding import value_at
from webhook.kube.defaulting import with_defaults
from webhook.kube.heap import HeapShare, heap_share
from webhook.kube.meta import OwnerReference, seconds_of
from webhook.kube.owners import (
    WorkloadRef,
    controller_of,
    reference_to,
    template_holder,
    workload_of,
)
from webhook.kube.pod import Pod, PodSpec
from webhook.kube.quota_fit import Replicas
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.load import load_policy
from webhook.text import quoted, some_of
from webhook.usage.collector import UsageCollector, usage_sources
from webhook.usage.kills import kills_of, read_evictions, sizes_in_force
from webhook.usage.model import Kill
from webhook.usage.sizes import Sizes, StoredSizes
from webhook.usage.sources import ReadRequest
from webhook.workloads.decisions import AuditedNamespace, Decider, PodDecisions
from webhook.workloads.impact import PatchImpact
from webhook.workloads.past_pods import too_large_for_default
from webhook.workloads.report import AuditOptions, AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.risks import assess
from webhook.workloads.workload import Workload

LEARN_SINCE = "plimsoll.dev/learn-since"
"""On a workload, a time. What was learned before it is forgotten, and older pods do not count."""
_OS = "kubernetes.io/os"
_WINDOWS = HeapShare(25, "Windows limits committed memory, which can be four times what is read")


def audit(inventory: Inventory, options: AuditOptions) -> AuditReport:
    return _Auditor(inventory, options).run()


class _Auditor:
    def __init__(self, inventory: Inventory, options: AuditOptions) -> None:
        self._inventory = inventory
        self._options = options
        self._only = only = [options.namespace] if options.namespace else []
        file_or_default = load_policy(options.policy_file)
        installation = inventory.installation(is_optional=bool(only))
        self._switched_off = bool(installation and installation.switched_off)
        self._home = installation.home if installation else None
        self._live = installation.policy if installation else None
        self._policy = file_or_default if options.policy_file else self._live or file_or_default
        self._compared_with = self._live if options.policy_file else None
        self._namespaces = inventory.namespaces(installation, self._policy, only)
        require_known("namespace", options.namespace, self._namespaces)
        self._quotas = inventory.quotas(only)
        self._autoscalers = inventory.autoscalers(only)
        self._groups: dict[str, NamespaceResult] = {}
        self._cluster = ClusterAllocation(
            inventory.nodes(is_optional=bool(only)), from_files=inventory.from_files
        )
        self._decider = Decider(self._policy, self._compared_with, options.today)
        self._workloads: dict[WorkloadRef, Workload] = {}
        self._controllers: dict[WorkloadRef, OwnerReference] = {}
        kubelets = {name: node.kubelet_address for name, node in self._cluster.nodes.items()}
        request = ReadRequest(options.namespace, kubelets, self._controllers.get)
        self._usage = UsageCollector(usage_sources(inventory.client, options.usage), request)
        self._stored_sizes = StoredSizes()
        self._killed: list[tuple[Workload, PodDecisions]] = []
        self._impact = PatchImpact(self._cluster)
        self._live_impact = PatchImpact(self._cluster)
        self._skipped: Counter[str] = Counter()

    def run(self) -> AuditReport:
        stored = self._inventory.workloads(self._policy.workloads.values(), self._only)
        for workload, holder in self._templates(stored):
            self._add_template(workload, holder)
        self._usage.read_current()
        self._evictions = read_evictions(self._inventory, self._only)
        for pod in self._inventory.pods(only=self._options.namespace):
            self._add_pod(pod)
        if self._inventory.from_files and not self._groups:
            raise InputError("nothing to audit: the input holds no pods or workloads")
        for workload, decisions in self._killed:
            if not workload.decisions:
                workload.set_template(decisions)
        self._borrow_templates()
        workloads = [each for each in self._workloads.values() if each.decisions or each.error]
        self._usage.read_history(
            {each.ref: (each.usage, each.written_sizes) for each in workloads},
            filter(self._is_audited, self._only or self._namespaces),
        )
        for workload in workloads:
            self._add_to_group(workload)
        return self._report(workloads)

    def _add_to_group(self, workload: Workload) -> None:
        group = self._group(workload.ref.namespace)
        group.workloads.append(workload)
        decisions = (each.under(live=True) for each in workload.decisions)
        workload.is_enforced = group.is_enforced and all(each.enforced for each in decisions)
        if workload.learned and workload.learned.since == workload.usage.since:
            keys = workload.learned_keys
            for limit in (each for each in workload.learned.limits if each.key in keys):
                workload.usage[limit.key].add_learned(limit)

    def _group(self, name: str) -> NamespaceResult:
        if name not in self._groups:
            quotas = self._quotas.get(name, ())
            states = AuditedNamespace(self._namespaces[name], quotas, self._policy)
            store = self._namespaces.stores.get(name) or NamespaceStore(name)
            is_enforced = bool(self._live) and not states.is_waiting
            self._groups[name] = NamespaceResult(states, [], is_enforced, store)
        return self._groups[name]

    def _is_audited(self, name: str) -> bool:
        is_excluded = self._group(name).namespace.excluded
        return self._options.namespace in (None, name) and not is_excluded

    def _workload(self, namespace: str, owner: OwnerReference) -> Workload:
        ref = WorkloadRef.of(namespace, owner)
        if ref not in self._workloads:
            group = self._group(namespace)
            workload = self._workloads[ref] = Workload(ref, owner)
            workload.in_enforced_namespace = group.is_enforced
            workload.learned = group.store.workloads.get(ref)
            # The annotation may be gone again, which is no reason to forget a second time.
            workload.usage.since = workload.learned.since if workload.learned else 0
            workload.usage.period = group.store.period
            if self._autoscalers.by_workload:
                workload.autoscalers = self._autoscalers.of(ref)
        return self._workloads[ref]

    def _templates(
        self, listed: Iterable[StoredWorkload]
    ) -> Iterator[tuple[Workload, StoredWorkload]]:
        """Each workload, with the object that holds its template.

        For an owner of a kind that we cannot read, that object is its latest child.
        """
        latest: dict[WorkloadRef, tuple[tuple[bool, str], StoredWorkload]] = {}
        for holder in (each for each in listed if self._is_audited(each.controller.namespace)):
            stored = holder.controller
            if not isinstance(stored, IntermediateController):
                yield self._workload(stored.namespace, reference_to(holder)), holder
                continue
            ref, controller = controller_of(holder)
            workload = self._workload(stored.namespace, controller)
            self._controllers[ref] = workload.owner
            rank = stored.spec.replicas != 0, stored.created
            if stored.is_finished or workload.template:
                continue
            if workload.ref == ref:
                yield workload, holder
            elif workload.ref not in latest or rank > latest[workload.ref][0]:
                # Without the copy, its whole page of the list would stay in memory.
                latest[workload.ref] = rank, replace(holder, raw=holder.raw.copy())
        yield from ((self._workloads[ref], holder) for ref, (_, holder) in latest.items())

    def _add_template(self, workload: Workload, holder: StoredWorkload) -> None:
        if self._autoscalers.by_workload and (owner := holder.controller.controller):
            above = WorkloadRef.of(workload.ref.namespace, owner)
            workload.autoscalers = self._autoscalers.of(workload.ref, above)
        if isinstance(holder.controller, CronJob):
            workload.scheduled_at = seconds_of(holder.controller.status.last_schedule_time)
        since = seconds_of(holder.controller.annotations.get(LEARN_SINCE))
        if 0 < since <= time.time():  # A time yet to come would hide every pod, and its kills.
            workload.usage.since = since
        try:
            template = holder.kind.pod_in(holder.raw)
            if not template:
                workload.template_holder = template_holder(workload.ref, holder.raw)
        except InputError as error:
            workload.error = error.cause
            return
        if template:
            _describe_memory(workload, template, {})
            apps = [c.name or "" for c, role in template.all_containers() if role == "app"]
            workload.only_container = apps[0] if len(apps) == 1 else ""
            workload.asks_for_repair = template.template_origin == "annotated-workload"
            template.template_origin = "controller"  # It is stored, so only its pods are admitted.
            if decisions := self._decide(workload, template, holder.kind):
                workload.set_template(decisions)
        if workload.ref.namespace in self._quotas or self._only:
            workload.replicas = Replicas.of(msgspec.json.decode(holder.raw), holder.kind)

    def _borrow_templates(self) -> None:
        """An object that only holds another's template is no workload of its own."""
        borrowers = [each for each in self._workloads.values() if each.template_holder]
        holders = [
            each.template_holder and self._workloads.get(each.template_holder) for each in borrowers
        ]
        for workload, holder in zip(borrowers, holders, strict=True):
            if holder and holder.template and not holder.running:
                workload.template, workload.only_container = holder.template, holder.only_container
                workload.packed_pod, workload.pod_kind = holder.packed_pod, holder.pod_kind
                self._workloads.pop(holder.ref, None)

    def _add_pod(self, pod: StoredPod) -> None:
        allocation = self._cluster.add_pod(pod)
        if not self._is_audited(pod.namespace):
            return
        if reason := _skip_reason(pod):
            self._skipped[reason] += 1
        if pod.is_mirror:
            return
        workload = self._workload(pod.namespace, workload_of(pod, self._controllers.get))
        current = self._stored_sizes.undo_patch(pod, allocation.pod if allocation else None)
        node = self._cluster.nodes.get(pod.spec.node_name or "", self._cluster.unlisted)
        eviction = self._evictions.get((pod.namespace, pod.name))
        kills = list(kills_of(pod, current, eviction, node.pressure_until))
        self._add_use(workload, pod, current, kills)
        if not workload.decisions or node.labels.get(_OS) == "windows":
            _describe_memory(workload, pod, node.labels)
        if reason:
            # A finished or terminating pod still tells whether its limits were enough.
            if pod.is_finished and pod.created >= workload.finished_created:
                workload.finished_created, workload.finished_with = pod.created, current
            is_all_that_is_left = not workload.decisions and any(
                k.limit_is_ours and k.is_at_limit for k in kills
            )
            if is_all_that_is_left and (decisions := self._decide(workload, pod, POD)):
                self._killed.append((workload, decisions))
        elif decisions := self._decide(workload, pod, POD):
            decisions.current = sizes_in_force(pod, current, kills)
            workload.add_pod(decisions)
            if any(map(_is_failing, pod.status.all_container_statuses)):
                workload.failing_pod = pod.name
            if allocation and (name := pod.spec.node_name):
                workload.scheduled_pods += 1
                namespace, before = workload.ref.namespace, allocation.spec_requests
                self._impact.add(name, namespace, before, decisions.audited.requests)
                if decisions.live:
                    self._live_impact.add(name, namespace, before, decisions.live.requests)

    def _add_use(self, workload: Workload, pod: StoredPod, sizes: Sizes, kills: list[Kill]) -> None:
        usage, created = workload.usage, seconds_of(pod.created)
        if created < usage.since:
            # Nothing is learned from this pod, but what befalls it from now on is reported.
            usage.kills += tuple(kill for kill in kills if kill.time > usage.since)
            return
        for kill in kills:
            usage.add_kill(kill)
        self._usage.add_pod(pod, sizes, workload.ref, usage)
        workload.first_pod = min(created, workload.first_pod)
        if pod.status.phase == "Succeeded":
            states = (each.state for each in pod.status.all_container_statuses)
            ends = (seconds_of(s.terminated.finished_at) for s in states if s and s.terminated)
            usage.succeeded_at = max([usage.succeeded_at, *ends])
        has_size = workload.ref in self._namespaces[pod.namespace].learned.sizes
        owner = pod.controller if kills or has_size else None
        if (
            owner
            and WorkloadRef.of(pod.namespace, workload_of(pod, lambda _: None)) != workload.ref
        ):
            workload.children |= {(owner.kind, owner.name)}

    def _decide(self, workload: Workload, pod: Pod, kind: WorkloadKind) -> PodDecisions | None:
        """Records the exceptions that match, and the error if there is no decision."""
        if self._options.for_sizing and not workload.packed_pod:
            workload.packed_pod, workload.pod_kind = Workload.pack(pod), kind
        policy, namespace = self._policy, self._groups[workload.ref.namespace].states
        for container, role in pod.all_containers() if policy.exceptions else ():
            _, exceptions = policy.matching(container, role, pod.labels, namespace.outside_baseline)
            workload.exceptions = workload.exceptions.union(exceptions)
        try:
            decisions = self._decider.decide(pod, kind, namespace, workload.ref)
        except InputError as error:
            workload.error = error.cause
            return None
        if workload.autoscalers.targets or workload.autoscalers.verticals:
            decisions.unpatched = with_defaults(pod, namespace.stored.limit_ranges)
            names = frozenset(c.name for c in decisions.unpatched.containers if c.role == "init")
            workload.autoscalers = replace(workload.autoscalers, init_containers=names)
        return decisions

    def _finish(self, name: str) -> NamespaceResult:
        group = self._group(name)
        group.unread = self._inventory.refused_for_admission
        group.unreadable = [*self._inventory.unreadable.get(name, ())]
        past = () if group.is_enforced else self._usage.past_containers.get(name, ())
        group.past_pods = too_large_for_default(past, group.states, self._decider)
        assess(group, compares=bool(self._compared_with))
        group.workloads.sort(key=lambda workload: workload.order)
        return group

    def _report(self, workloads: list[Workload]) -> AuditReport:
        namespaces = {name: self._finish(name) for name in self._only or sorted(self._namespaces)}
        for name in set(self._impact.overfilling_namespaces()):
            namespaces[name].overfills_nodes = True
        matches = Counter(index for workload in workloads for index in workload.exceptions)
        audited = [each for each in namespaces.values() if not each.namespace.excluded]
        notes = [SWITCHED_OFF] if self._switched_off else []
        notes += [note for each in audited for note in each.label_typos]
        notes += [f"in {n.namespace.name}, check {n.past_pods}" for n in audited if n.past_pods]
        notes += [
            f"the learned sizes of namespace {quoted(name)} have lost "
            + some_of([*map(quoted, store.damaged)], 3)
            for name, store in self._namespaces.stores.items()
            if store.damaged
        ]
        # Without every pod, a node's totals would be too low.
        nodes = {} if OTHER_PODS in self._inventory.refused else self._cluster.nodes
        largest_node: Counter[str] = Counter()
        for node in self._cluster.nodes.values():
            largest_node |= node.allocatable
        return AuditReport(
            options=self._options,
            cluster=self._options.cluster_name or self._inventory.name,
            policy=self._policy,
            switched_off=self._switched_off,
            refused=frozenset(self._inventory.refused),
            live_digest=self._live.digest if self._live else None,
            from_files=self._inventory.from_files,
            lacks_sizes=self._inventory.lacks_sizes,
            namespaces=audited,
            excluded=[name for name, each in namespaces.items() if each.namespace.excluded],
            skipped=dict(self._skipped),
            exceptions=[
                ExceptionResult(index, exception, matches[index], self._options.today)
                for index, exception in enumerate(self._policy.exceptions)
                if matches[index] or not self._only  # It may match in another namespace.
            ],
            impact=self._impact.cluster(),
            live_impact=self._live_impact.cluster() if self._compared_with else None,
            nodes=len(nodes),
            node_impact={name: self._impact.on(node) for name, node in nodes.items()},
            notes=notes + self._cluster.notes + self._inventory.notes + self._usage.notes,
            unread_notes=self._usage.notes + self._inventory.notes,
            usage_sources=self._usage.sources,
            has_history=self._usage.has_history,
            has_autoscalers=bool(self._autoscalers.by_workload),
            largest_node=largest_node,
            node_allocations=self._cluster.nodes,
            controllers=self._controllers,
            home=self._home,
            stores_without_namespace=sorted(self._namespaces.stores.keys() - namespaces.keys()),
        )


def _describe_memory(workload: Workload, pod: Pod, node_labels: Mapping[str, str]) -> None:
    spec = pod.spec or PodSpec()
    systems = value_at(spec.os, ["name"]), value_at(spec.node_selector, [_OS]), node_labels.get(_OS)
    shares = (
        (container.name or "", _WINDOWS if "windows" in systems else heap_share(container))
        for container, _ in pod.all_containers()
    )
    workload.usage.heap_shares = tuple((name, share) for name, share in shares if share)
    for volume in (each for each in pod.empty_dirs() if each.medium == "Memory"):
        mounting = (pod.all_containers()[index][0].name or "" for index in volume.mounted_by)
        workload.usage.memory_volumes |= {(name, volume.name) for name in mounting}


def _is_failing(status: ContainerStatus) -> bool:
    ended = status.state and status.state.terminated
    return not status.ready and bool(status.restart_count or (ended and ended.exit_code))


def _skip_reason(pod: StoredPod) -> str | None:
    """Why admission will not see a replacement for this pod."""
    if pod.is_finished:
        return "finished"
    if pod.meta.deletion_timestamp:
        return "terminating"
    return "mirror" if pod.is_mirror else None
