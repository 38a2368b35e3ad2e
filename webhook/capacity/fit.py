"""How many more replicas of a workload the nodes have room for."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.capacity.footprint import Totals, read_amounts, reservation
from webhook.capacity.ledger import Account, in_order
from webhook.capacity.placement import Placement, RuntimeClass
from webhook.check.inputs import Entry
from webhook.check.report import Checked
from webhook.engine.findings import Violation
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


class Room(Struct, gc=False):
    """On one node."""

    node: str
    replicas: int
    limited_by: list[str]
    """The resources that allow no more, or `ONE_PER_NODE`."""
    obstacle: str | None = None
    """Why the node is not eligible at all."""


class Fit(Struct):
    entry: Entry
    requests: Totals
    """Of one replica, as it would be admitted."""
    patched: bool
    refusals: list[Violation]
    rooms: list[Room]
    unconsidered: list[str]
    """Constraints of this very pod, which may make the count too high."""

    @property
    def replicas(self) -> int:
        return sum(room.replicas for room in self.rooms)

    @property
    def limited_by(self) -> list[tuple[str, int]]:
        """What runs out first, and on how many nodes. The commonest comes first."""
        return Counter(name for room in self.rooms for name in room.limited_by).most_common()


def no_policy() -> Policy:
    """For a cluster without Plimsoll: it patches and denies nothing, but sees what is invalid."""
    spec = {"extends": "none", "mode": "audit"}
    return read_policy({"apiVersion": API_VERSION, "kind": KIND, "spec": spec}, "")


def fit(
    checked: Checked,
    nodes: Iterable[Account],
    runtime_class: Callable[[str], RuntimeClass | None],
) -> Fit:
    entry, decision = checked.entry, checked.decision
    spec_path = (*entry.workload.template_path, "spec")
    placement = _placement(entry, spec_path)
    pod, runtime = decision.pod, None
    if name := placement.runtime_class_name:
        if (runtime := runtime_class(name)) is None:
            cause = f"there is no RuntimeClass {quoted(name)}, so its overhead is not known"
            raise entry.place.error((*spec_path, "runtimeClassName"), cause)
        if runtime.overhead:
            pod = replace(pod, overhead=read_amounts(runtime.overhead.pod_fixed))
    is_daemon = entry.workload.kind == "DaemonSet"
    placement.admit(runtime, is_daemon=is_daemon)

    reserved = reservation(pod)
    requests = {r: reserved[r] for r in in_order(reserved) if reserved[r]}
    alone = is_daemon or placement.takes_host_port
    return Fit(
        entry,
        requests,
        bool(decision.changes),
        # The API server refuses an invalid pod in every mode.
        [v for v in decision.violations if v.effect == "deny" or v.severity != "policy"],
        [_room(node, requests, placement, alone=alone) for node in nodes],
        list(placement.unconsidered()),
    )


def _room(node: Account, requests: Totals, placement: Placement, *, alone: bool) -> Room:
    if obstacle := placement.obstacle(node):
        return Room(node.name, 0, [], obstacle)
    allows = {resource: node.free(resource) // amount for resource, amount in requests.items()}
    if alone:
        allows[ONE_PER_NODE] = 1
    replicas = min(allows.values())
    return Room(node.name, replicas, [name for name in allows if allows[name] == replicas])


def _placement(entry: Entry, spec_path: FieldPath) -> Placement:
    """`check` keeps only what bears on resources, so the document is read once more."""
    document = entry.place.document
    spec: Any = read_documents(document.text.encode(), document.name)[0].value
    for key in (*entry.place.path, *spec_path):
        spec = spec[key]
    try:
        return msgspec.convert(spec, Placement)
    except msgspec.ValidationError as error:
        raise entry.place.error(spec_path, str(error)) from error
