"""An update is refused only for what it newly breaks or makes worse."""

from msgspec.structs import replace

from webhook.engine.decision import Decision


def excuse_old_faults(new: Decision, old: Decision, excuse: str) -> Decision:
    """`new`, in which whatever was already as badly broken in `old` only warns."""
    gaps: dict[object, float] = {}
    for violation in old.denials:
        gaps[violation.fault] = max(violation.gap, gaps.get(violation.fault, 0))
    violations = [
        replace(violation, effect="warn", excuse=excuse)
        if violation.effect == "deny" and violation.gap <= gaps.get(violation.fault, -1)
        else violation
        for violation in new.violations
    ]
    return replace(new, violations=violations, renderings={})
