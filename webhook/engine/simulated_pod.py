"""A pod on its way through admission, with a record of each change that our patch makes."""

from msgspec import Struct

from webhook.engine.context import Context
from webhook.engine.findings import POD_LEVEL, Change
from webhook.engine.modes import PatchOptions
from webhook.kube.limit_range import LimitRange
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side
from webhook.kube.totals import containers_total, without_limit
from webhook.policy.document import RuleName
from webhook.policy.effective import Constraints
from webhook.text import FieldPath


class SimulatedPod(Struct, gc=False):
    """Its lists have an item for each container, and at `POD_LEVEL` one for the pod."""

    pod: PodResources
    context: Context
    limit_ranges: tuple[LimitRange, ...]
    options: list[PatchOptions] = []
    is_patched: list[bool] = []
    constraints: list[dict[str, Constraints]] = []
    """By resource. They are the policy's, adjusted for the rest of this pod."""
    shared: list[str] = []
    """The resources that are evaluated at the pod level, not in each container."""
    changes: dict[tuple[FieldPath, str | None, Side | None], Change] = {}
    uncapped_container: ResourceRequirements | None = None
    """The container on whose account no default storage limit is added to the others."""

    def indexes(self) -> list[int]:
        """Of the containers, and `POD_LEVEL` if the pod has resources of its own."""
        indexes = list(range(len(self.pod.containers)))
        return [*indexes, POD_LEVEL] if self.pod.pod_level else indexes

    def requirements(self, index: int) -> ResourceRequirements:
        pod = self.pod
        return pod.pod_level if index == POD_LEVEL and pod.pod_level else pod.containers[index]

    def limit_of(self, index: int, resource: str) -> Quantity | None:
        """A pod needs no limit of its own when each of its containers has one.

        It is then held to their total or its request, whichever is more, as Kubernetes 1.37 stores.
        """
        owner = self.requirements(index)
        limit = owner.limits.get(resource)
        if limit is not None or index != POD_LEVEL or without_limit(self.pod, resource):
            return limit
        total = containers_total(self.pod.containers, resource, "limit")
        return total and max(total, owner.requests.get(resource, total))

    def write(
        self, index: int, resource: str, side: Side, value: Quantity | None, rule: RuleName
    ) -> None:
        """Set a value, or remove it."""
        target = self.requirements(index)
        amounts, key = target.on(side), (target.path, resource, side)
        was = self.changes[key].was if key in self.changes else amounts.get(resource)
        self.changes[key] = Change(
            rule, index, target.subject, target.path, target.name, value, was, resource, side
        )
        target.from_limit_range.pop((resource, side), None)
        if value is None:
            del amounts[resource]
        else:
            amounts[resource] = value
