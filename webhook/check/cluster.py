"""For `--cluster`: what a cluster adds to the input."""

from collections import Counter
from collections.abc import Collection

from msgspec.structs import replace

from webhook.check.inputs import Inputs
from webhook.cluster.client import Client
from webhook.cluster.installation import SWITCHED_OFF
from webhook.cluster.inventory.base import decode_pod
from webhook.cluster.inventory.live import LiveInventory
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.kube.owners import INTERMEDIATE, WorkloadRef, controller_of, workload_of
from webhook.kube.pod_resources import read_resources
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota
from webhook.kube.quota_fit import QuotaKey, quota_amounts
from webhook.kube.workloads import POD
from webhook.policy.load import load_policy


class ClusterSettings:
    """What the user may not read is left out, and named in `notes`."""

    def __init__(self, kubeconfig: str | None, context: str | None, policy: str | None) -> None:
        """`policy` is a file that replaces the cluster's policy."""
        self.policy = load_policy(policy)
        self._inventory = LiveInventory(Client(kubeconfig, context))
        self.default_namespace = self._inventory.client.namespace
        self._installation = found = self._inventory.installation(is_optional=True)
        self._notes = [SWITCHED_OFF] if found and found.switched_off else []
        if not (found or self._inventory.refused):
            self._notes.append("Plimsoll is not installed in this cluster")
        if found and not policy:
            self.policy = found.policy
        elif not policy:
            self._notes.append("the default preset was used; name another policy with --policy")

    @property
    def notes(self) -> list[str]:
        return self._notes + self._inventory.notes

    def namespaces(self, inputs: Inputs) -> dict[str, Namespace]:
        replaced = {each.ref for each in inputs.workloads}
        if not (names := sorted({ref.namespace for ref in replaced})):
            return {}
        namespaces = self._inventory.namespaces(self._installation, self.policy, names)
        for name, quotas in self._inventory.quotas(names).items():
            namespaces[name] = replace(
                namespaces[name], quotas=self._beside(replaced, name, quotas)
            )
        inputs.errors += [
            InputError(f"{cause}; what is in its namespace is not checked against it", each)
            for left_out in self._inventory.unreadable.values()
            for each, cause in left_out.items()
        ]
        self._add_autoscalers(inputs, names)
        return {name: namespaces[name] for name in names}

    def _add_autoscalers(self, inputs: Inputs, names: list[str]) -> None:
        """Those that the input does not replace."""
        given = {(ref, a.autoscaler) for found in inputs.autoscalers.values() for ref, a in found}
        inputs.autoscalers.setdefault(None, []).extend(
            (ref, each)
            for ref, found in self._inventory.autoscalers(names).by_workload.items()
            for each in found
            if (ref, each.autoscaler) not in given
        )

    def _beside(
        self, replaced: Collection[WorkloadRef], name: str, quotas: list[ResourceQuota]
    ) -> tuple[ResourceQuota, ...]:
        """The quotas, with a `used` that leaves out the pods of those workloads."""
        children = self._inventory.workloads(INTERMEDIATE.values(), [name])
        controllers, freed = dict(map(controller_of, children)), Counter[QuotaKey]()
        for pod in self._inventory.list_in([name], POD, decode_pod):
            ref = WorkloadRef.of(name, workload_of(pod, controllers.get))
            if service := pod.labels.get("serving.knative.dev/service"):
                # Several objects lie between it and the Deployment that its pods belong to.
                ref = WorkloadRef(name, "Service", service, "serving.knative.dev")
            if ref in replaced and not pod.is_finished:
                covering = (quota for quota in quotas if quota.covers_spec(pod))
                freed.update(quota_amounts(covering, read_resources(pod)))
        if POD.resource in self._inventory.refused:
            return tuple(replace(quota, used={}) for quota in quotas)
        return tuple(
            replace(q, used={k: Quantity.of(max(n - freed[q, k], 0)) for k, n in q.used.items()})
            for q in quotas
        )
