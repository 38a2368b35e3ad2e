"""What a rule is, and what it is given to look at."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

from msgspec import Struct
from msgspec.structs import asdict

from webhook.engine.findings import POD_LEVEL, Severity, Violation
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.limit_range import LimitRange
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota
from webhook.kube.resources import SIDES, STORAGE, Side
from webhook.kube.totals import effective_total
from webhook.policy.document import RuleName
from webhook.policy.effective import UNCONSTRAINED, Constraints, EffectivePolicy
from webhook.text import listed, printable

_Breach = tuple[str, str, float]
"""A violation's problem, remedy and excess."""


class ResourceValues(Struct, gc=False):
    """One resource's request and limit, beside the policy's constraints on them."""

    index: int
    owner: ResourceRequirements | None
    """None for the pod's effective total."""
    resource: str
    request: Quantity | None = None
    limit: Quantity | None = None
    constraints: Constraints = UNCONSTRAINED

    def on(self, side: Side) -> Quantity | None:
        return self.request if side == "request" else self.limit

    def violation(
        self,
        rule: RuleName,
        side: Side | None,
        problem: str,
        remedy: str,
        excess: float = 0,
        severity: Severity = "policy",
    ) -> Violation:
        """`problem` follows the resource's name: "memory" + "limit is 8Gi"."""
        owner, resource = self.owner, self.resource
        problem = f"{printable(resource[:320])} {problem}"
        if owner and owner.from_limit_range:
            problem += _limit_range_origin(owner, resource)
        subject, path = (owner.subject, owner.path) if owner else ("pod total", ("spec",))
        name = owner.name if owner and self.index != POD_LEVEL else None
        return Violation(
            rule, self.index, subject, path, problem, remedy, name, resource, side, excess, severity
        )


class RuleInput(Struct, gc=False):
    """A pod as it would be stored."""

    resources: PodResources
    policy: EffectivePolicy
    """For the pod as a whole."""
    limit_ranges: tuple[LimitRange, ...]
    quotas: tuple[ResourceQuota, ...]
    uncapped_container: ResourceRequirements | None
    values: list[ResourceValues]
    """Of each container, and of the pod-level resources."""
    totals: list[ResourceValues]

    @classmethod
    def of(cls, simulated: SimulatedPod) -> Self:
        pod, policy = simulated.pod, simulated.context.policies[POD_LEVEL]
        values, totals = [], []
        for index in simulated.indexes():
            owner, constraints = simulated.requirements(index), simulated.constraints[index]
            requests, limits = owner.requests, owner.limits
            resources = {**constraints, **requests, **limits}
            for resource, _ in owner.invalid:
                resources.pop(resource, None)
            if index == POD_LEVEL:
                limits = {
                    r: n for r in resources if (n := simulated.limit_of(index, r)) is not None
                }
            for resource in resources:
                request, limit = requests.get(resource), limits.get(resource)
                own = constraints.get(resource, UNCONSTRAINED)
                values.append(ResourceValues(index, owner, resource, request, limit, own))
        for resource, own in policy.pod.items():
            request, limit = (effective_total(pod, resource, side) for side in SIDES)
            totals.append(ResourceValues(POD_LEVEL, None, resource, request, limit, own))
        quotas, uncapped = simulated.context.quotas, simulated.uncapped_container
        return cls(pod, policy, simulated.limit_ranges, quotas, uncapped, values, totals)

    def violations(self, rules: Iterable["Rule"]) -> list[Violation]:
        found: list[Violation] = []
        for rule in rules:
            found += rule.check(self)
        return found


class Rule(Struct, frozen=True):
    """A check, with the text that `plimsoll explain` and docs/rules.md show for it."""

    name: RuleName
    check: Callable[[RuleInput], Iterator[Violation]]
    broken_when: str
    why: str
    broken: str
    """A pod's spec that breaks the rule."""
    corrected: str
    policy: str = ""
    """The spec of the policy that the two examples are under."""
    beside: str = ""
    """Another object that the examples need, such as a LimitRange."""

    def text(self) -> dict[str, str]:
        return {field: value for field, value in asdict(self).items() if isinstance(value, str)}


def below(what: str, amount: Quantity, minimum: Quantity, whose: str = "the") -> _Breach:
    problem = f"{what} {amount} is below {whose} minimum of {minimum}"
    return problem, f"raise it to {minimum} or more", minimum - amount


def above(what: str, amount: Quantity, maximum: Quantity, whose: str = "the") -> _Breach:
    problem = f"{what} {amount} is above {whose} maximum of {maximum}"
    return problem, f"lower it to {maximum} or less", amount - maximum


def zero_limit(resource: str) -> str:
    """The problem with a limit of 0."""
    if resource == STORAGE:
        return "limit is 0, which has the pod evicted at its first write"
    return "limit is 0, which means no limit"


def _limit_range_origin(owner: ResourceRequirements, resource: str) -> str:
    sources: dict[str, list[str]] = {}
    for side in SIDES:
        if (name := owner.from_limit_range.get((resource, side))) is not None:
            source = f"LimitRange {printable(name)}" if name else "a LimitRange"
            sources.setdefault(source, []).append(side)
    return "".join(f" ({listed(sides)} from {source})" for source, sides in sources.items())
