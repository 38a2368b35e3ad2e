"""Letting an update through in spite of violations that the object had before it."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from webhook.engine.decision import Decision
from webhook.engine.findings import Violation


def no_worse_than(old: Iterable[Violation]) -> Callable[[Violation], bool]:
    """A test of whether a violation was already there, and at least as bad."""
    old_excess: dict[object, float] = {}
    for violation in old:
        old_excess[violation.key] = max(violation.excess, old_excess.get(violation.key, 0))
    return lambda violation: violation.excess <= old_excess.get(violation.key, -1)


def allow_existing_violations(new: Decision, old: Decision, reason: str) -> Decision:
    """`new`, in which whatever was already as badly broken in `old` only warns."""
    existed = no_worse_than(old.denials)
    violations = [
        replace(violation, effect="warn", reason=reason)
        if violation.effect == "deny" and existed(violation)
        else violation
        for violation in new.violations
    ]
    return replace(new, violations=violations)
