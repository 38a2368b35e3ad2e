"""Sizes the workloads of one audit, one at a time."""

from collections import Counter

from msgspec import Struct

from webhook.capacity.allocation import ClusterAllocation
from webhook.cluster.inventory.base import Inventory
from webhook.engine.context import Context
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import WorkloadKind
from webhook.policy.policy import Policy
from webhook.recommend.autoscalers import Autoscalers, read_autoscalers
from webhook.recommend.recommendation import Recommendation, recommend_for
from webhook.recommend.workload import MeasuredWorkload
from webhook.usage.model import WorkloadKey
from webhook.workloads.decider import AuditedNamespace
from webhook.workloads.report import AuditOptions
from webhook.workloads.results import WorkloadResult


class _Observed(Struct, gc=False):
    pod: Pod
    kind: WorkloadKind
    scheduled_pods: int = 0


class Recommender:
    """Give `observe` to the audit, and then ask for each of its results."""

    def __init__(self, inventory: Inventory, options: AuditOptions) -> None:
        self._today = options.today
        self._observed: dict[int, _Observed] = {}
        self.autoscalers = read_autoscalers(inventory, options.namespace)
        self._largest_node: Counter[str] = Counter()
        for node in ClusterAllocation(inventory.nodes(options.namespace)).nodes.values():
            self._largest_node |= node.allocatable

    def observe(self, result: WorkloadResult, pod: Pod, kind: WorkloadKind) -> None:
        # Templates come first, so a pod is kept only where there is none.
        first = self._observed.setdefault(id(result), _Observed(pod, kind))
        if isinstance(pod, StoredPod) and pod.spec.node_name and not pod.is_finished:
            first.scheduled_pods += 1

    def recommend(
        self, policy: Policy, namespace: Namespace, result: WorkloadResult
    ) -> Recommendation:
        """For a result that has no error, as if its namespace were labelled to be enforced."""
        seen, key = self._observed[id(result)], key_of(result)
        workload = MeasuredWorkload(
            *key, seen.pod, seen.kind, seen.scheduled_pods,
            result.usage, self.autoscalers.get(key) or Autoscalers(), self._largest_node,
        )  # fmt: skip
        if namespace.baseline:
            namespace = AuditedNamespace(namespace, ()).labelled
        context = Context.of(seen.pod, seen.kind, policy, namespace, self._today)
        return recommend_for(seen.pod, context, workload)


def key_of(result: WorkloadResult) -> WorkloadKey:
    return result.namespace, result.workload.kind, result.workload.name
