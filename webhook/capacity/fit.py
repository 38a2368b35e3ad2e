"""How many more replicas of a workload the nodes have room for."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import msgspec
from msgspec import Struct

from webhook.capacity.allocation import NodeAllocation, sorted_resources
from webhook.capacity.placement import Placement
from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.decide import decide_repaired
from webhook.engine.decision import Decision
from webhook.engine.findings import Violation
from webhook.kube.decoding import value_at
from webhook.kube.node import DeviceClass, RuntimeClass
from webhook.kube.pod import Pod
from webhook.manifests.objects import SourceLocation
from webhook.manifests.reader import read_documents
from webhook.policy.document import API_VERSION, KIND
from webhook.policy.load import read_policy
from webhook.policy.policy import Policy
from webhook.text import FieldPath, quoted

ONE_PER_NODE = "one per node"
NEVER_CONSIDERED = (
    "quotas",
    "preemption",
    "autoscaling",
    "pods that are waiting for a node",
    "containers that other webhooks inject",
)


class NodeFit(Struct, rename="camel", gc=False):
    """How many replicas fit on one node. It is printed as JSON just as it is."""

    name: str
    replicas: int
    limited_by: list[str]
    """The resources that run out first, or `ONE_PER_NODE`."""
    obstacle: str | None = None
    """Why the node is not eligible at all."""


class FitResult(Struct):
    kind: str
    namespace: str
    name: str
    requests: Totals
    """Of one replica, as it would be admitted."""
    patched: bool
    refusals: list[Violation]
    node_fits: list[NodeFit]
    unconsidered: list[str]
    """Constraints of this pod, which may make the count too high."""

    @property
    def replicas(self) -> int:
        return sum(each.replicas for each in self.node_fits)

    @property
    def limited_by(self) -> list[tuple[str, int]]:
        """What runs out first, and on how many nodes. The commonest comes first."""
        return Counter(name for each in self.node_fits for name in each.limited_by).most_common()


def no_policy() -> Policy:
    """For a cluster without Plimsoll: it patches and denies nothing, but sees what is invalid."""
    spec = {"extends": "none", "mode": "audit"}
    return read_policy({"apiVersion": API_VERSION, "kind": KIND, "spec": spec}, "")


def fit(
    nodes: Iterable[NodeAllocation],
    runtime_classes: Callable[[], Mapping[str, RuntimeClass]],
    device_classes: Callable[[], list[DeviceClass]],
    namespace: str,
    name: str,
    source: SourceLocation,
    pod: Pod,
    decision: Decision,
) -> FitResult:
    """RuntimeClasses and DeviceClasses are read only for a pod that needs them."""
    kind = decision.context.kind
    spec_path = (*kind.template_path, "spec")
    placement = _placement(source, spec_path)
    class_name = placement.runtime_class_name
    runtime = runtime_classes().get(class_name) if class_name else None
    if class_name and runtime is None:
        cause = f"no RuntimeClass {quoted(class_name)} was read, so its overhead is not known"
        raise source.error((*spec_path, "runtimeClassName"), cause)
    is_daemon = kind.kind == "DaemonSet"
    placement.add_defaults(runtime, is_daemon=is_daemon)

    # A workload that is denied as it is written may be stored already, and make repaired pods.
    admitted = decide_repaired(pod, decision.context) if kind.template_path else decision
    reserved = scheduled_requests(admitted.pod)
    requests = {r: reserved[r] for r in sorted_resources(reserved) if reserved[r]}
    extended = (resource for resource in requests if "/" in resource)
    devices = [r for r in extended if any(each.provides(r) for each in device_classes())]

    def node_fit(node: NodeAllocation) -> NodeFit:
        if obstacle := placement.obstacle(node):
            return NodeFit(node.name, 0, [], obstacle)
        allows = {
            resource: node.free(resource) // amount
            for resource, amount in requests.items()
            # A node with none of a device allocatable may provide it through DRA.
            if node.allocatable[resource] or resource not in devices
        }
        if is_daemon or placement.takes_host_port:
            allows[ONE_PER_NODE] = 1
        replicas = min(allows.values())
        return NodeFit(node.name, replicas, [each for each in allows if allows[each] == replicas])

    return FitResult(
        kind.kind,
        namespace,
        name,
        requests,
        bool(admitted.changes),
        # The API server refuses an invalid pod in every mode.
        decision.denials or [v for v in admitted.violations if v.severity != "policy"],
        list(map(node_fit, nodes)),
        [*placement.unconsidered(), *(f"{name}, which DRA can provide" for name in devices)],
    )


def _placement(source: SourceLocation, spec_path: FieldPath) -> Placement:
    """`check` keeps only the fields that affect resources, so the document is read once more."""
    document = source.document
    whole = read_documents(document.text.encode(), document.name)[0].value
    try:
        return msgspec.convert(value_at(whole, (*source.path, *spec_path)), Placement)
    except msgspec.ValidationError as error:
        raise source.error(spec_path, str(error)) from error
