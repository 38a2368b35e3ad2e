"""From a policy to a condition that is true only of pods that it would admit unchanged.

Every field of an effective policy comes from the policy itself or from an override. So a pod passes
if it satisfies the policy, and also each override that might match it. Overrides and exceptions
never relax the condition, which therefore needs neither namespace labels nor a clock.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import ZERO
from webhook.kube.resources import COMPUTE, MEMORY, SIDES, STANDARD, STORAGE, Side
from webhook.policy.document import Bounds
from webhook.policy.effective import Constraints, EffectivePolicy
from webhook.policy.layers import Fields, merge
from webhook.policy.policy import Policy
from webhook.policy.skip import checks
from webhook.policy.skip.checks import ALL_CONTAINERS, ContainerCheck, PodCheck

# Together these keep a condition well within the API server's limit on the cost of an expression.
MAX_CHECKS_LENGTH = 20_000
MAX_LENGTH = 90_000
"""With the names of the namespaces whose checks were left out."""
MAX_CONTAINERS = 32
MAX_VOLUMES = 64

_MAX_RATIO = 1_000_000

Check = ContainerCheck | PodCheck


class Scope(Struct, frozen=True):
    """The names that an override might match, as patterns. The empty one matches all."""

    namespaces: str = ""
    containers: str = ""
    whole_pod: bool = False
    """Its checks apply to every container, in a pod where any one matches."""


class SkipCondition:
    def __init__(self, policy: Policy) -> None:
        standard: Fields = {"containers": {resource: {} for resource in STANDARD}}
        self._checks = {Scope(): list(dict.fromkeys(_base_checks(merge(standard, policy.base))))}
        # A layer that asks nothing of a standard resource yields these, and they add nothing.
        everywhere = {*self._checks[Scope()], *_container_checks_of(_effective(standard))}
        for override, layer in zip(policy.all_overrides, policy.layers, strict=True):
            names = _pattern(override.match.namespaces), _pattern(override.match.containers)
            for whole_pod, checks_of in ((False, _container_checks_of), (True, _pod_checks_of)):
                if more := [c for c in checks_of(_effective(layer)) if c not in everywhere]:
                    self._checks.setdefault(Scope(*names, whole_pod), []).extend(more)
        self._fit()

    def _fit(self) -> None:
        """Skip nothing in the namespaces whose checks there is no room for."""
        length, left_out = 0, []
        for scope in sorted(self._checks, key=lambda each: bool(each.namespaces)):
            length += len(_cel(scope, self._checks[scope]))
            if length > MAX_CHECKS_LENGTH:
                left_out.append(scope.namespaces)
                del self._checks[scope]
        if left_out:
            namespaces = "|".join(dict.fromkeys(left_out)) if all(left_out) else ""
            self._checks.setdefault(Scope(namespaces), []).append(PodCheck())

    @cached_property
    def cel(self) -> str | None:
        """True of a pod that needs nothing from us. None if the expression would be too long."""
        expression = " && ".join([_IS_SMALL, *(_cel(*each) for each in self._checks.items())])
        return expression if len(expression) <= MAX_LENGTH else None

    def scopes_in(self, namespace: str) -> tuple[Scope, ...]:
        return tuple(scope for scope in self._checks if re.match(scope.namespaces, namespace))

    def holds(self, pod: PodResources, scopes: tuple[Scope, ...]) -> bool:
        """What `cel` gives for a defaulted pod, in a namespace that has these scopes."""
        if self.cel is None or pod.pod_level or pod.volume_count > MAX_VOLUMES:
            return False
        is_small = 0 < len(pod.containers) <= MAX_CONTAINERS
        return is_small and all(self._holds_in(scope, pod) for scope in scopes)

    def _holds_in(self, scope: Scope, pod: PodResources) -> bool:
        matched = [each for each in pod.containers if re.match(scope.containers, each.name)]
        checked = pod.containers if scope.whole_pod else matched
        return not matched or all(
            check.holds(pod) if isinstance(check, PodCheck) else all(map(check.holds, checked))
            for check in self._checks[scope]
        )


_IS_SMALL = (
    "!has(object.spec.resources) && object.spec.containers != null"
    f" && size({ALL_CONTAINERS}) <= {MAX_CONTAINERS}"
    f" && size(object.spec.?volumes.orValue([])) <= {MAX_VOLUMES}"
)


def _cel(scope: Scope, own: list[Check]) -> str:
    # A name that is too long would make the comparison costly.
    is_short = f"size(c.name) <= {checks.MAX_NAME_LENGTH}"
    is_other = _outside("c.name", scope.containers)
    tests = [each.cel() for each in own if isinstance(each, PodCheck)]
    if test := " && ".join(each.cel() for each in own if isinstance(each, ContainerCheck)):
        if scope.containers and not scope.whole_pod:
            test = f"{is_short} && ({is_other} || {test})"
        tests.insert(0, checks.for_each_container(test))
    test = " && ".join(tests)
    if scope.containers and scope.whole_pod:
        test = f"({ALL_CONTAINERS}.all(c, {is_short} && {is_other}) || {test})"
    if scope.namespaces:
        test = f"({_outside('request.namespace', scope.namespaces)} || {test})"
    return test


def _outside(name: str, pattern: str) -> str:
    return f"!{name}.matches('^({pattern})')"


def _pattern(globs: tuple[str, ...]) -> str:
    """Each glob up to its first wildcard, or whatever else cannot be part of a name."""
    prefixes = {glob: re.split("[^a-z0-9-]", glob)[0] for glob in globs}
    patterns = (f"{glob}$" if prefix == glob else prefix for glob, prefix in prefixes.items())
    return "|".join(patterns) if all(prefixes.values()) else ""


def _effective(layer: Fields) -> EffectivePolicy:
    return EffectivePolicy.of(merge({}, layer))


def _base_checks(base: Fields) -> Iterator[Check]:
    yield checks.KnownResources()  # It comes first, since it bounds the cost of the others.
    yield checks.SizeLimits(may_be_absent=True)
    yield from _container_checks_of(_effective(base))
    yield from _pod_checks_of(_effective(base))


def _container_checks_of(policy: EffectivePolicy) -> Iterator[Check]:
    for resource, constraints in policy.containers.items():
        yield from _container_checks(resource, constraints)


def _pod_checks_of(policy: EffectivePolicy) -> Iterator[Check]:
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
