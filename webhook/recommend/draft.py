"""A copy of a pod that sizes are written into, to see what admission makes of them."""

from copy import deepcopy

from msgspec.structs import replace

from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.engine.decision import Decision
from webhook.engine.findings import POD_LEVEL, Change
from webhook.engine.simulate import simulate_admission
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.pod import Pod, Resources
from webhook.kube.pod_resources import read_resources, resources_key
from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side
from webhook.kube.workloads import POD


class Draft:
    def __init__(self, pod: Pod, context: Context) -> None:
        self.written = read_resources(pod)
        self.pod = deepcopy(pod)
        self._context = context
        self._changes: dict[object, Change] = {}

    @property
    def changes(self) -> list[Change]:
        return [change for change in self._changes.values() if change.value != change.was]

    def simulate(self) -> SimulatedPod:
        return simulate_admission(self.pod, self._context)

    def decide(self, context: Context | None = None) -> Decision:
        key = resources_key(self.pod)
        return decide(self.pod, replace(context or self._context, resources_key=key))

    def corrections(self) -> list[Change]:
        """What would make it pass, of the changes that raise a value or lift a limit."""
        policies = tuple(replace(policy, patch="fix") for policy in self._context.policies)
        context = replace(self._context, kind=POD, policies=policies)
        everything = range(POD_LEVEL, len(policies))
        return [*simulate_admission(self.pod, context, no_defaults=everything).changes.values()]

    def changes_limit(self, index: int, resource: str) -> bool:
        return (index, resource, "limit") in self._changes

    def is_written(self, index: int, resource: str, side: Side) -> bool:
        return resource in self.written.all_requirements()[index].on(side)

    def set(self, index: int, resource: str, side: Side, value: Quantity | None) -> None:
        """None removes the value."""
        written = self.written.all_requirements()[index]
        holder = self.pod.spec if index == POD_LEVEL else self.pod.all_containers()[index][0]
        assert holder
        resources = holder.resources = holder.resources or Resources()
        amounts = {**(getattr(resources, f"{side}s") or {}), resource: value}
        setattr(resources, f"{side}s", {r: str(v) for r, v in amounts.items() if v is not None})
        self._changes[index, resource, side] = Change(
            "required", index, written.subject, written.path, written.name,
            value, written.on(side).get(resource), resource, side,
        )  # fmt: skip

    def set_size_limit(self, name: str, value: Quantity) -> None:
        assert self.pod.spec and self.pod.spec.volumes
        volume = next(each for each in self.written.empty_dirs if each.written.name == name)
        source = self.pod.spec.volumes[volume.written.index]
        source["emptyDir"] = {**(source.get("emptyDir") or {}), "sizeLimit": str(value)}
        self._changes[name] = Change(
            "empty-dir", POD_LEVEL, volume.subject, volume.path, name, value, volume.size_limit
        )
