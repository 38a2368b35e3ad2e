"""The report of an audit, whatever format it is printed in."""

import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Literal

from msgspec import Struct

from webhook.capacity.allocation import NodeAllocation
from webhook.cluster.sizes import NamespaceStore
from webhook.kube.meta import OwnerReference
from webhook.kube.namespace import MODE_LABEL, Namespace, enforce_command
from webhook.kube.owners import WorkloadRef
from webhook.policy.document import PolicyException
from webhook.policy.policy import Policy
from webhook.text import did_you_mean, quoted, typo_hint
from webhook.usage.sources import UsageOptions
from webhook.workloads.decisions import AuditedNamespace
from webhook.workloads.impact import RequestsImpact
from webhook.workloads.workload import AuditOutcome, RiskType, Workload

EXPIRING_DAYS = 30
_MODES = ("enforce", "warn", "audit")

NamespaceState = Literal["ready", "unknown", "not ready", "empty"]


class NamespaceResult(Struct):
    states: AuditedNamespace
    workloads: list[Workload]
    """The worst comes first."""
    is_enforced: bool
    """Plimsoll is installed, and it is not in the baseline."""
    store: NamespaceStore
    unread: list[str] = []
    """What its readiness depends on, and the caller may not read."""
    unreadable: list[str] = []
    """The objects that it depends on, and that are past our limits."""
    overfills_nodes: bool = False
    """Once patched, its pods would not fit on their nodes. Other nodes may or may not take them."""
    past_pods: str = ""
    """What to check, if pods of no present workload needed more than the default."""

    @property
    def namespace(self) -> Namespace:
        return self.states.stored

    @property
    def is_partly_read(self) -> bool:
        return bool(self.unread or self.unreadable)

    @property
    def is_in_doubt(self) -> bool:
        """For a reason that no measuring removes."""
        return bool(self.is_partly_read or self.overfills_nodes or self.past_pods)

    @property
    def state(self) -> NamespaceState:
        """Whether it is safe to label it to be enforced."""
        if any(workload.is_blocking for workload in self.workloads):
            return "not ready"
        if self.is_in_doubt or any(workload.is_unmeasured for workload in self.workloads):
            return "unknown"
        return "ready" if self.workloads else "empty"

    @property
    def label_typos(self) -> Iterator[str]:
        """The labels that were meant to set the mode, and do nothing."""
        namespace = self.namespace
        for key, value in namespace.labels.items():
            if key == MODE_LABEL:
                hint = did_you_mean(value or "", _MODES) or "; use enforce or warn"
                hint = "" if value in _MODES else hint
            elif "plimsoll" in key.lower() and key.lower().endswith("mode"):
                hint = f'; did you mean "{MODE_LABEL}"?'
            else:
                hint = typo_hint(key, (MODE_LABEL,))
            if hint:
                label = quoted(f"{key}={value or ''}")
                where = f"namespace {quoted(namespace.name)}"
                yield f"the label {label} on {where} has no effect{hint}"


class ExceptionResult(Struct):
    index: int
    exception: PolicyException
    workloads: int
    """How many it matches, expired or not."""
    today: date

    @property
    def state(self) -> Literal["expired", "expiring", "unused", "active"]:
        if self.exception.has_expired(self.today):
            return "expired"
        if not self.workloads:
            return "unused"
        expires = self.exception.expires
        return "expiring" if expires and (expires - self.today).days <= EXPIRING_DAYS else "active"


class AuditOptions(Struct, frozen=True):
    today: date
    """In UTC. It decides which exceptions have expired."""
    policy_file: str | None = None
    """A candidate, to compare with the live policy."""
    namespace: str | None = None
    """Only this one is audited, but the pods of the others still count on their nodes."""
    kubectl_flags: tuple[str, ...] = ()
    """They point kubectl to the audited cluster."""
    usage: UsageOptions = UsageOptions()
    for_sizing: bool = False
    """Also keeps each workload's template."""
    cluster_name: str = ""

    def enforce_command(self, namespace: str) -> str:
        return " ".join([enforce_command(namespace), *map(shlex.quote, self.kubectl_flags)])


class AuditReport(Struct, kw_only=True):
    options: AuditOptions
    cluster: str
    policy: Policy
    """The one that was audited."""
    live_digest: str | None
    """None if no installation was found."""
    switched_off: bool
    """The emergency switch is on."""
    refused: frozenset[str]
    """What the caller was not permitted to read."""
    from_files: bool
    lacks_sizes: bool
    namespaces: list[NamespaceResult]
    excluded: list[str]
    """The namespaces that the webhooks are never called for."""
    skipped: dict[str, int]
    """How many pods were not audited, by reason."""
    exceptions: list[ExceptionResult]
    impact: list[RequestsImpact]
    live_impact: list[RequestsImpact] | None
    """The same under the live policy, if a candidate is compared with it."""
    nodes: int
    node_impact: dict[str, list[RequestsImpact]]
    notes: list[str]
    unread_notes: list[str]
    """Those of `notes` that say what could not be read."""
    usage_sources: list[str]
    """Those that gave any reading."""
    has_history: bool
    has_autoscalers: bool
    largest_node: Counter[str]
    """The most of each resource that any node has allocatable."""
    node_allocations: dict[str, NodeAllocation]
    controllers: dict[WorkloadRef, OwnerReference]
    home: str | None
    """Plimsoll's own namespace."""
    stores_without_namespace: list[str]

    @property
    def workloads(self) -> Iterator[Workload]:
        return (workload for namespace in self.namespaces for workload in namespace.workloads)

    @property
    def overfull(self) -> dict[str, list[RequestsImpact]]:
        """The nodes whose present pods would no longer fit on them, and what each is short of."""
        return {
            name: short
            for name, resources in self.node_impact.items()
            if (short := [each for each in resources if each.is_overfull])
        }

    @property
    def outcomes(self) -> Counter[AuditOutcome]:
        return Counter(workload.outcome for workload in self.workloads)

    @property
    def risks(self) -> Counter[RiskType]:
        """How many workloads have each type."""
        return Counter(
            kind for workload in self.workloads for kind in {r.type for r in workload.risks}
        )

    @property
    def exit_code(self) -> int:
        if any(workload.error for workload in self.workloads):
            return 2
        return int(any(each.outcome == "denied" or each.is_at_risk for each in self.workloads))
