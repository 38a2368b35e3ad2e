"""Which nodes the scheduler may put a pod on, whatever their free resources."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct, field

from webhook.capacity.allocation import NodeAllocation
from webhook.kube.node import RuntimeClass, Scheduling, Taint, Toleration
from webhook.kube.selector import Requirement

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_TAINT_PREFIX = "node.kubernetes.io/"
_CORDON = Taint(f"{_TAINT_PREFIX}unschedulable", "NoSchedule")


class _NodeSelectorRequirement(Struct):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[str] | None = None

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator != "Gt" and self.operator != "Lt":
            return Requirement(self.key, self.operator, self.values or []).matches(labels)
        pair = [labels.get(self.key, ""), *(self.values or ())]
        if len(pair) != 2 or not all(map(_INTEGER.fullmatch, pair)):
            return False
        value, bound = map(int, pair)
        return value > bound if self.operator == "Gt" else value < bound


class _NodeSelectorTerm(Struct, rename="camel"):
    match_expressions: list[_NodeSelectorRequirement] | None = None
    match_fields: list[_NodeSelectorRequirement] | None = None

    def matches(self, node: NodeAllocation) -> bool:
        """An empty term matches no node."""
        matches = [each.matches(node.labels) for each in self.match_expressions or ()]
        matches += [each.matches({"metadata.name": node.name}) for each in self.match_fields or ()]
        return bool(matches) and all(matches)


class _NodeSelector(Struct, rename="camel"):
    node_selector_terms: list[_NodeSelectorTerm] | None = None


class _NodeAffinity(Struct):
    required: _NodeSelector | None = field(default=None, name=_REQUIRED)


class _Affinity(Struct, rename="camel"):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: dict[str, Any] | None = None
    pod_anti_affinity: dict[str, Any] | None = None


class _ContainerPort(Struct, rename="camel"):
    host_port: int | None = None


class _Container(Struct):
    ports: list[_ContainerPort] | None = None


class Placement(Scheduling):
    """The fields of a pod's spec that decide which nodes it can run on."""

    node_name: str | None = None
    runtime_class_name: str | None = None
    scheduler_name: str | None = None
    affinity: _Affinity | None = None
    host_network: bool | None = None
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    volumes: list[dict[str, Any]] | None = None
    topology_spread_constraints: list[dict[str, Any]] | None = None
    resource_claims: list[Any] | None = None

    def add_defaults(self, runtime: RuntimeClass | None, *, is_daemon: bool) -> None:
        """Add what Kubernetes does between the template and the scheduler."""
        tolerated = [("not-ready", "NoExecute"), ("unreachable", "NoExecute")]
        if is_daemon:
            states = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
            if self.host_network:
                states.append("network-unavailable")
            tolerated += [(state, "NoSchedule") for state in states]
        extra = (runtime and runtime.scheduling) or Scheduling()
        self.node_selector = (self.node_selector or {}) | (extra.node_selector or {})
        self.tolerations = [
            *(self.tolerations or ()),
            *(extra.tolerations or ()),
            *(
                Toleration(_TAINT_PREFIX + state, "Exists", effect=effect)
                for state, effect in tolerated
            ),
        ]

    @property
    def takes_host_port(self) -> bool:
        """If it does, no two replicas can share a node."""
        containers = [*(self.containers or ()), *(self.init_containers or ())]
        return any(self.host_network or p.host_port for c in containers for p in c.ports or ())

    def obstacle(self, node: NodeAllocation) -> str | None:
        """Why it cannot go on this node, or None if it can."""
        if self.node_name not in (None, "", node.name):
            return "not its nodeName"
        # A pod that names its node skips the scheduler, and the kubelet checks only NoExecute.
        effects = ("NoExecute",) if self.node_name else ("NoSchedule", "NoExecute")
        if node.cordoned and not self.node_name and not self._tolerates(_CORDON):
            return "cordoned"
        for taint in node.taints:
            if taint.effect in effects and not self._tolerates(taint):
                return f"taint {taint.key}"
        if not (self.node_selector or {}).items() <= node.labels.items():
            return "node selector"
        affinity = self.affinity and self.affinity.node_affinity
        required = affinity and affinity.required
        if required and not any(term.matches(node) for term in required.node_selector_terms or ()):
            return "node affinity"
        return None

    def unconsidered(self) -> Iterator[str]:
        """The constraints of this pod that `obstacle` ignores, which may rule out more nodes."""
        affinity = self.affinity or _Affinity()
        spread = self.topology_spread_constraints or ()
        claims = ("persistentVolumeClaim", "ephemeral")
        features = {
            "required pod affinity": (affinity.pod_affinity or {}).get(_REQUIRED),
            "required pod anti-affinity": (affinity.pod_anti_affinity or {}).get(_REQUIRED),
            "topology spread": any(c.get("whenUnsatisfiable") != "ScheduleAnyway" for c in spread),
            "volume claims": any(v.get(key) for v in self.volumes or () for key in claims),
            "resource claims": self.resource_claims,
            "host ports, which other pods may hold": self.takes_host_port,
            "a scheduler of its own": self.scheduler_name not in (None, "", "default-scheduler"),
        }
        return (name for name, present in features.items() if present)

    def _tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations or ())
