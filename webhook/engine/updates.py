"""Letting an update through in spite of violations that the object had before it."""

from msgspec.structs import replace

from webhook.engine.decision import Decision


def allow_existing_violations(new: Decision, old: Decision, reason: str) -> Decision:
    """`new`, in which whatever was already as badly broken in `old` only warns."""
    old_excess: dict[object, float] = {}
    for violation in old.denials:
        old_excess[violation.key] = max(violation.excess, old_excess.get(violation.key, 0))
    violations = [
        replace(violation, effect="warn", reason=reason)
        if violation.effect == "deny" and violation.excess <= old_excess.get(violation.key, -1)
        else violation
        for violation in new.violations
    ]
    return replace(new, violations=violations)
