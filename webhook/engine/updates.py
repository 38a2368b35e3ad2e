"""An update is refused only for what it newly breaks or makes worse."""

from msgspec.structs import replace

from webhook.engine.decision import Decision
from webhook.engine.findings import Violation


def excuse_old_faults(new: Decision, old: Decision, excuse: str) -> Decision:
    """`new`, in which whatever was already as badly broken in `old` only warns."""
    gaps: dict[object, float] = {}
    for violation in old.denials:
        gaps[_fault(violation)] = max(violation.gap, gaps.get(_fault(violation), 0))
    violations = [
        replace(violation, effect="warn", excuse=excuse)
        if violation.effect == "deny" and violation.gap <= gaps.get(_fault(violation), -1)
        else violation
        for violation in new.violations
    ]
    return replace(new, violations=violations, renderings={})


def _fault(violation: Violation) -> object:
    return violation.rule, violation.subject, violation.resource, violation.side
