"""Letting an object through with violations that it had before, or that its pods will not have."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from webhook.engine.decision import Decision
from webhook.engine.findings import Violation

_REASONS = {"deny": "its pods will be repaired", "warn": "its pods would be repaired"}


def allow_repaired(
    written: Decision, repaired: Decision, is_excused: Callable[[Violation], bool] = lambda _: True
) -> Decision:
    """`written`, in which the refusals only warn if none is left in `repaired`.

    What is enforced and what only would be are counted apart.
    """
    left = {violation.effect for violation in repaired.violations if violation.is_refusal}
    violations = [
        replace(violation, effect="warn", reason=_REASONS[violation.effect])
        if violation.is_refusal and violation.effect not in left and is_excused(violation)
        else violation
        for violation in written.violations
    ]
    excused = replace(written, violations=violations)
    if violations == written.violations or not (excused.allowed and repaired.allowed):
        return excused
    return replace(repaired, context=written.context, violations=violations)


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
