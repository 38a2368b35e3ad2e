"""Sizing: each need that the rule gives, held to the bounds that keep it from running away."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from webhook.capacity.allocation import NodeAllocation
from webhook.capacity.pod_allocation import scheduled_requests
from webhook.cluster.sizes import LearnedLimit, LearnedWorkload, NamespaceStore
from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.engine.decision import Decision
from webhook.engine.learned import learnable
from webhook.kube.namespace import Learned
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import Pod
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.kube.workloads import POD, WorkloadKind
from webhook.learning.look import SeenPod, SeenPods
from webhook.recommend.amounts import room_for_empty_dirs, round_amount
from webhook.text import printable
from webhook.usage.need import need_of
from webhook.usage.sizes import POD_STORAGE, SizeKey
from webhook.workloads.decisions import QuotaUse, quota_use
from webhook.workloads.quota_risks import quota_risks
from webhook.workloads.report import AuditReport, NamespaceResult
from webhook.workloads.workload import Workload

_REFUSED = "the policy or a LimitRange would refuse the pod"

_Decider = Callable[[Learned], Decision]
"""The decision on a workload's next pod, if it had these sizes."""


class ClusterRaises:
    """Shares a quarter of the cluster's memory among the namespaces' raises."""

    def __init__(self, report: AuditReport | None = None) -> None:
        """`report` is of the whole cluster."""
        self.nodes: Mapping[str, NodeAllocation] = report.node_allocations if report else {}
        self._taken: dict[str, tuple[int, bool]] = {}
        for group in report.namespaces if report else ():
            self.set(group, group.store)

    def set(self, group: NamespaceResult, store: NamespaceStore) -> None:
        self._taken[store.namespace] = raised_memory(store, group.workloads), group.is_enforced

    def room_for(self, group: NamespaceResult) -> int:
        """In bytes. Sizes that no pod gets yet must not keep a kill from being healed."""
        taken = (
            amount
            for name, (amount, is_supplied) in self._taken.items()
            if name != group.namespace.name and (is_supplied or not group.is_enforced)
        )
        left = sum(each.allocatable[MEMORY] for each in self.nodes.values()) // 4000
        # A tenant can pass its share by adding replicas, which must cost the others nothing.
        for amount in sorted(taken, reverse=True):
            left -= min(amount, _share_of(left))
        return _share_of(left)


def _share_of(left: int) -> int:
    """What one namespace may take of the memory that the others leave, so that some remains."""
    return left * 3 // 4


def raised_memory(store: NamespaceStore, workloads: Sequence[Workload]) -> int:
    """The bytes that a namespace's pods request beyond their defaults, once they all have sizes."""
    return sum(_raised(store.workloads.get(each.ref), each, _placed(each)) for each in workloads)


def _placed(workload: Workload) -> int:
    """Replicas that no node runs cost their tenant nothing, so they must hold up no one else."""
    return max(workload.scheduled_pods, int(workload.ref.kind == "CronJob"))


def _raised(entry: LearnedWorkload | None, workload: Workload, pods: int) -> int:
    """A size that its author has since pinned is no raise of ours."""
    sized = [e for e in (entry.limits if entry else ()) if e.size and e.resource == MEMORY]
    ours = workload.learned_keys if sized else ()
    return pods * sum(_growth(each) for each in sized if each.key in ours)


def _growth(limit: LearnedLimit) -> int:
    """What it keeps of an earlier, higher default is no raise either."""
    return max(limit.size - max(limit.default, limit.need_within_default), 0)


def is_unsettled(workload: Workload, entry: LearnedWorkload | None) -> bool:
    """Whether sizing might change its entry. A pod with no owner gets the default."""
    if not entry or workload.ref.kind == "Pod" or workload.error:
        return False
    for key, size in workload.next_sizes(live=True).items():
        if size.is_ours and key[2] != CPU and _need(workload, entry, key)[0] > (size.limit or 0):
            return True
    return any(limit.withheld or (limit.size and not limit.is_supplied) for limit in entry.limits)


def _need(workload: Workload, entry: LearnedWorkload, key: SizeKey) -> tuple[int, str]:
    """In thousandths, with its basis."""
    need = need_of(workload.usage, key, under_limits=False)
    amount, kept = need.amount or 0, _kept_need(workload, entry, key) * 1000
    if kept > amount:
        return kept, "its use under an earlier default"
    return amount, need.basis.removeprefix("no reading, ")


def _kept_need(workload: Workload, entry: LearnedWorkload, key: SizeKey) -> int:
    """A default that is lowered with its ceiling is meant to take something away."""
    kept = sum(each.need_within_default for each in entry.limits if each.key == key)
    policy = workload.defaulted_by.get(key) if kept else None
    return min(kept, (policy.largest_learned(key[2]) or 0) // 1000) if policy else 0


class NamespaceSizer:
    """It does no I/O. Each raise counts against those that come after it."""

    def __init__(self, report: AuditReport, store: NamespaceStore, raises: ClusterRaises) -> None:
        """`report` is of that one namespace."""
        (self._group,), self._store = report.namespaces, store
        self._policy, self._today, self._nodes = report.policy, report.options.today, raises.nodes
        taken = raised_memory(store, self._group.workloads)
        self._spare_memory = raises.room_for(self._group) - taken
        self._resized: dict[WorkloadRef, QuotaUse] = {}

    def size_all(self, pods: SeenPods, now: int) -> None:
        """Changes the store's entries."""
        entries = self._store.workloads
        for each in sorted(self._group.workloads, key=lambda each: each.ref):
            if is_unsettled(each, entries.get(each.ref)):
                entries[each.ref] = self._size(each, entries[each.ref], pods.get(each.ref, ()), now)

    def _size(
        self, workload: Workload, entry: LearnedWorkload, pods: Sequence[SeenPod], now: int
    ) -> LearnedWorkload:
        pod, kind = _next_pod(workload, pods)
        decided = self._decider(pod, kind)
        given = self._group.namespace.learned.of(workload.ref, pod)
        plain, supplied = decided(()), decided(entry.sizes).pod.containers
        stored = {each.key: each for each in entry.limits}
        limits = {key: self._kept(limit, plain) for key, limit in stored.items()}
        spare = self._spare_memory + _raised(entry, workload, _placed(workload))
        replicas = max(workload.pods, workload.replicas.desired or 0, _placed(workload))
        for index, resource, need, basis in _needs(workload, entry, decided, limits):
            container = plain.pod.containers[index]
            key: SizeKey = "container", container.name, resource
            known = limits.get(key) or LearnedLimit(*key)
            was = stored.get(key) or LearnedLimit(*key)
            default = container.limits[resource] // 1000
            ceiling = plain.context.policies[index].largest_learned(resource) or 0
            wanted = min(round_amount(resource, need), ceiling) // 1000
            withheld = f"the policy lets it grow to {ceiling}" if need > ceiling else known.withheld
            if supplied[index].limits[resource] < min(known.size, wanted) * 1000:
                withheld = _REFUSED  # A bound has come since the raise, or the pod has changed.
            # If it cannot rise, what it has had or was about to get is better than the default.
            fallback = min(max(was.size, _kept_need(workload, entry, key)), wanted)
            for size in sorted({wanted, fallback}, reverse=True):
                if size <= max(known.size, default):
                    break
                raised = replace(known, size=size, default=default)
                trial = replace(entry, limits=tuple((limits | {key: raised}).values()))
                decision = decided(trial.sizes)
                use = _quota_use(workload, decision, decided(given))
                left = spare - _raised(trial, workload, replicas)
                if obstacle := self._obstacle(workload, raised, decision, use, pods, left):
                    withheld = obstacle
                    continue
                # A basis ages with each reading, which is no cause for a write.
                reason = was.reason if size == was.size else basis
                raised_at = now if size > was.size else was.raised_at
                is_supplied = self._group.is_enforced
                known = replace(raised, is_supplied=is_supplied, raised_at=raised_at, reason=reason)
                self._resized[workload.ref] = use
                break
            if was.withheld and not withheld:  # Pods that were made until now may have less.
                known = replace(known, raised_at=now)
            limits[key] = replace(known, withheld=withheld)
        sized = replace(entry, limits=tuple(limits.values()))
        growth = _raised(sized, workload, replicas) - _raised(entry, workload, replicas)
        self._spare_memory -= max(growth, 0)
        return sized

    def _decider(self, pod: Pod, kind: WorkloadKind) -> _Decider:
        context = Context.of(pod, kind, self._policy, self._group.states.with_quotas, self._today)
        context = replace(context, origin="controller")
        return cache(lambda sizes: decide(pod, replace(context, learned=sizes)))

    def _kept(self, limit: LearnedLimit, plain: Decision) -> LearnedLimit:
        """What holds of it before any raise. Until a size is supplied, it follows its need."""
        if limit.size and (limit.is_supplied or self._group.is_enforced):
            return replace(limit, is_supplied=True, withheld="")
        # An injected container is seen only while a pod runs.
        is_seen = any(each.name == limit.name for each in plain.pod.containers)
        is_known = is_seen and not self._group.is_partly_read
        return replace(limit, size=0 if is_known else limit.size, withheld="")

    def _obstacle(
        self,
        workload: Workload,
        raised: LearnedLimit,
        decision: Decision,
        use: QuotaUse,
        pods: Sequence[SeenPod],
        spare_memory: int,
    ) -> str | None:
        name, resource = raised.name, raised.resource
        if autoscaler := workload.autoscalers.controls(resource, name):
            return f"{autoscaler} depends on it"
        limits = (c.limits.get(resource, 0) for c in decision.pod.containers if c.name == name)
        if max(limits) < raised.size * 1000:
            return _REFUSED
        if resource == MEMORY and spare_memory < 0 < _growth(raised):
            return "its namespace would pass its share of a quarter of the cluster's memory"
        if self._group.is_partly_read:
            return "not all of its namespace could be read"
        resized = self._resized | {workload.ref: use}
        found = quota_risks(self._group.workloads, resized) if decision.context.quotas else ()
        for _, risks in found:
            for risk in (each for each in risks if each.resource == resource):
                return risk.message.removesuffix(", or write smaller values")
        return self._node_obstacle(workload, decision, resource, pods)

    def _node_obstacle(
        self, workload: Workload, decision: Decision, resource: str, pods: Sequence[SeenPod]
    ) -> str | None:
        request = scheduled_requests(decision.pod).get(resource, 0)
        if workload.ref.kind == "DaemonSet":
            for seen in pods:
                node = self._nodes.get(seen.pod.spec.node_name or "")
                has = sum(
                    s.request or 0 for s in seen.sizes if s.key[::2] == ("container", resource)
                )
                if node and request - has > node.free(resource):
                    return f"node {printable(node.name)} has no room for it"
            return None
        placement = pods[-1].placement() if pods else None
        # A node that it runs on may have a passing taint, such as a cordon.
        hosts = {seen.pod.spec.node_name for seen in pods}
        usable = (
            node
            for node in self._nodes.values()
            if node.name in hosts or not (placement and placement.obstacle(node))
        )
        if all(node.allocatable[resource] < request for node in usable) and request:
            return "no node that its pods may use is large enough"
        return None


def _next_pod(workload: Workload, pods: Sequence[SeenPod]) -> tuple[Pod, WorkloadKind]:
    """Its template, or a pod if that shows injected containers too.

    A stalled rollout leaves pods of an earlier template, so take the last killed or the newest.
    """
    kills = sorted((k.time, k.pod) for k in workload.usage.kills if k.limit_is_ours)
    killed_at, pod = {name: time for time, name in kills}, workload.pod
    last = max(reversed(pods), key=lambda each: killed_at.get(each.pod.name, 0), default=None)
    if last and (
        len(last.pod.all_containers()) > len(pod.all_containers()) or not workload.template
    ):
        return last.pod, POD
    return pod, workload.pod_kind


def _needs(
    workload: Workload,
    entry: LearnedWorkload,
    decided: _Decider,
    limits: Mapping[SizeKey, LearnedLimit],
) -> Iterator[tuple[int, str, int, str]]:
    """Each supplied limit that is too low: its container's index, its resource, need and basis."""
    plain = decided(())
    supplied = learnable(plain.changes, plain.context.policies)
    for index, resource in supplied:
        container = plain.pod.containers[index]
        key: SizeKey = "container", container.name, resource
        need, basis = _need(workload, entry, key)
        if need > container.limits[resource]:
            default = plain.context.policies[index].containers[resource].limit.default
            least = default if workload.usage[key].killed_at else None
            yield index, resource, max(need, least or 0), basis
    need, basis = _need(workload, entry, POD_STORAGE)
    if need and POD_STORAGE in workload.learned_keys:
        holders = (index for index, resource in supplied if resource == STORAGE)
        sized = decided(replace(entry, limits=tuple(limits.values())).sizes).pod
        if room := room_for_empty_dirs(sized, holders, need):
            yield room[0], STORAGE, room[1], basis


def _quota_use(workload: Workload, raised: Decision, before: Decision) -> QuotaUse:
    """That of its template, although the pod that was decided may have injected containers."""
    use, template = quota_use(raised), workload.decisions[0].audited.quota
    if not template:
        return use
    return replace(use, amounts=template.amounts + use.amounts - quota_use(before).amounts)
