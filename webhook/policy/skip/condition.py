"""From a policy to a condition that is true only of pods that it would admit unchanged.

Every field of an effective policy comes from the policy itself or from an override. So a pod passes
if it satisfies the policy, and also each override that might match it. Overrides and exceptions
never relax the condition, which therefore needs neither namespace labels nor a clock.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import ZERO
from webhook.kube.resources import COMPUTE, MEMORY, SIDES, STANDARD, STORAGE, Side
from webhook.policy.document import Bounds, Match
from webhook.policy.effective import Constraints, EffectivePolicy
from webhook.policy.layers import Fields, merge
from webhook.policy.policy import Policy
from webhook.policy.skip import checks
from webhook.policy.skip.checks import ALL_CONTAINERS, ContainerCheck, PodCheck

# Together these keep a condition well within the API server's limit on the cost of an expression.
MAX_LENGTH = 20_000
MAX_CONTAINERS = 32
MAX_VOLUMES = 64

_MAX_RATIO = 1_000_000

Check = ContainerCheck | PodCheck


class Scope(Struct, frozen=True):
    """The prefixes of the names that an override might match. The empty one stands for all."""

    namespaces: tuple[str, ...] = ("",)
    containers: tuple[str, ...] = ("",)

    @classmethod
    def of(cls, match: Match) -> "Scope":
        return cls(_prefixes(match.namespaces), _prefixes(match.containers))


class SkipCondition:
    def __init__(self, policy: Policy) -> None:
        standard: Fields = {"containers": {resource: {} for resource in STANDARD}}
        self._checks = {Scope(): list(dict.fromkeys(_base_checks(merge(standard, policy.base))))}
        # A layer that asks nothing of a standard resource yields these, and they add nothing.
        everywhere = {*self._checks[Scope()], *_layer_checks(standard)}
        for override, layer in zip(policy.all_overrides, policy.layers, strict=True):
            if more := [each for each in _layer_checks(layer) if each not in everywhere]:
                self._checks.setdefault(Scope.of(override.match), []).extend(more)

    @cached_property
    def cel(self) -> str | None:
        """True of a pod that needs nothing from us. None if the expression would be too long."""
        expression = " && ".join([_IS_SMALL, *(_cel(*each) for each in self._checks.items())])
        return expression if len(expression) <= MAX_LENGTH else None

    def scopes_in(self, namespace: str) -> tuple[Scope, ...]:
        return tuple(scope for scope in self._checks if namespace.startswith(scope.namespaces))

    def holds(self, pod: PodResources, scopes: tuple[Scope, ...]) -> bool:
        """What `cel` gives for a defaulted pod, in a namespace that has these scopes."""
        if self.cel is None or pod.pod_level or pod.volume_count > MAX_VOLUMES:
            return False
        return 0 < len(pod.containers) <= MAX_CONTAINERS and all(
            check.holds(pod)
            if isinstance(check, PodCheck)
            else all(check.holds(c) for c in pod.containers if c.name.startswith(scope.containers))
            for scope in scopes
            for check in self._checks[scope]
        )


_IS_SMALL = (
    "!has(object.spec.resources) && object.spec.containers != null"
    f" && size({ALL_CONTAINERS}) <= {MAX_CONTAINERS}"
    f" && size(object.spec.?volumes.orValue([])) <= {MAX_VOLUMES}"
)


def _cel(scope: Scope, own: list[Check]) -> str:
    tests = [each.cel() for each in own if isinstance(each, PodCheck)]
    if each_container := [each.cel() for each in own if isinstance(each, ContainerCheck)]:
        test = " && ".join(each_container)
        if "" not in scope.containers:
            # A name that is too long would make the comparison costly.
            is_short = f"size(c.name) <= {checks.MAX_NAME_LENGTH}"
            test = f"{is_short} && ({_outside('c.name', scope.containers)} || {test})"
        tests.insert(0, checks.for_each_container(test))
    test = " && ".join(tests)
    if "" in scope.namespaces:
        return test
    return f"({_outside('request.namespace', scope.namespaces)} || {test})"


def _outside(name: str, prefixes: tuple[str, ...]) -> str:
    return " && ".join(f"!{name}.startsWith({json.dumps(prefix)})" for prefix in prefixes)


def _prefixes(globs: tuple[str, ...]) -> tuple[str, ...]:
    """Each glob up to its first wildcard, or whatever else cannot be part of a name."""
    return tuple(re.split("[^a-z0-9-]", glob)[0] for glob in globs) or ("",)


def _base_checks(base: Fields) -> Iterator[Check]:
    yield checks.KnownResources()  # It comes first, since it bounds the cost of the others.
    yield checks.SizeLimits(may_be_absent=True)
    yield from _layer_checks(base)


def _layer_checks(layer: Fields) -> Iterator[Check]:
    policy = EffectivePolicy.of(merge({}, layer))
    for resource, constraints in policy.containers.items():
        yield from _container_checks(resource, constraints)
    for resource, total in policy.pod.items():
        yield from _total_checks(resource, total)
    if (size := policy.size_limit) != Bounds():
        is_needed = size.presence == "required" or size.default is not None
        yield checks.SizeLimits(not is_needed, size.min, size.max)
        if size.presence == "forbidden":
            yield checks.SizeLimits(True, maximum=ZERO)
    if policy.qos:
        yield from _qos_checks(policy)


def _container_checks(resource: str, constraints: Constraints) -> Iterator[Check]:
    for side in SIDES:
        bounds = constraints.on(side)
        is_required = constraints.equal or bounds.presence == "required"
        is_needed = is_required or bounds.default is not None
        if resource in STANDARD:
            may_be_zero = side == "request" or not (is_required or resource == STORAGE)
            yield checks.Ordinary(resource, side, not is_needed, may_be_zero)
        elif is_needed:
            yield from _positive(resource, side)
        if bounds.presence == "forbidden":
            yield checks.Presence(resource, side, False)
        if bounds.min or bounds.max is not None:
            yield checks.Within(resource, side, bounds.min, bounds.max)
    yield checks.Compared(resource, constraints.equal)
    if constraints.max_ratio:
        yield checks.Ratio(resource, min(int(constraints.max_ratio), _MAX_RATIO))


def _total_checks(resource: str, total: Constraints) -> Iterator[Check]:
    if total.request.min or total.limit.min or total.max_ratio:
        yield PodCheck()
    for side in SIDES:
        if (maximum := total.on(side).max) is not None:
            yield checks.TotalBelow(resource, side, maximum)
    if total.limit.max is not None:
        yield from _positive(resource, "limit")


def _qos_checks(policy: EffectivePolicy) -> Iterator[Check]:
    if "Guaranteed" not in policy.qos:
        yield PodCheck()
    elif "Burstable" in policy.qos:
        yield from _positive(MEMORY, "request")
    else:
        for resource in COMPUTE:
            yield from _container_checks(resource, Constraints(equal=True))


def _positive(resource: str, side: Side) -> Iterator[Check]:
    yield checks.Presence(resource, side, True)
    yield checks.Within(resource, side, None, None)
