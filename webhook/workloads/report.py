"""The report of an audit, whatever format it is printed in."""

import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Literal

from msgspec import Struct

from webhook.kube.namespace import Namespace, enforce_command
from webhook.policy.document import PolicyException
from webhook.policy.policy import Policy
from webhook.usage.options import UsageOptions
from webhook.workloads.impact import RequestsImpact
from webhook.workloads.results import AuditOutcome, WorkloadResult
from webhook.workloads.risk import RiskType

EXPIRING_DAYS = 30

NamespaceState = Literal["ready", "unknown", "not ready", "empty"]


class NamespaceResult(Struct):
    namespace: Namespace
    results: list[WorkloadResult]
    """The worst comes first."""
    unread: list[str] = []
    """What its readiness depends on, and the caller may not read."""
    overfills_nodes: bool = False
    """Once patched, its pods would not fit on their nodes. Other nodes may or may not take them."""

    @property
    def state(self) -> NamespaceState:
        """Whether it is safe to label it to be enforced."""
        if any(result.is_blocking for result in self.results):
            return "not ready"
        if self.unread or self.overfills_nodes or any(result.risks for result in self.results):
            return "unknown"
        return "ready" if self.results else "empty"

    @property
    def ready(self) -> bool:
        return self.state in ("ready", "empty")


class ExceptionResult(Struct):
    index: int
    exception: PolicyException
    workloads: int
    """How many it matches, expired or not."""

    def state(self, today: date) -> Literal["expired", "expiring", "unused", "active"]:
        if self.exception.has_expired(today):
            return "expired"
        if not self.workloads:
            return "unused"
        expires = self.exception.expires
        return "expiring" if expires and (expires - today).days <= EXPIRING_DAYS else "active"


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

    def enforce_command(self, namespace: str) -> str:
        return " ".join([enforce_command(namespace), *map(shlex.quote, self.kubectl_flags)])


class AuditReport(Struct, kw_only=True):
    options: AuditOptions
    policy: Policy
    """The one that was audited."""
    live_digest: str | None
    """None if no installation was found."""
    switched_off: bool
    """The emergency switch is on."""
    refused: frozenset[str]
    """What the caller was not permitted to read."""
    from_files: bool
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
    usage_sources: list[str]
    """Those that gave any reading."""
    usage_notes: list[str]
    """What use could not be read, and why."""

    @property
    def results(self) -> Iterator[WorkloadResult]:
        return (result for namespace in self.namespaces for result in namespace.results)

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
        return Counter(result.outcome for result in self.results)

    @property
    def risks(self) -> Counter[RiskType]:
        """How many workloads have each type."""
        return Counter(kind for result in self.results for kind in {r.type for r in result.risks})

    @property
    def exit_code(self) -> int:
        if any(result.error for result in self.results):
            return 2
        return int(any(each.outcome == "denied" or each.is_at_risk for each in self.results))
