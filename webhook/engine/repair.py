"""Workloads whose template breaks the policy, and is admitted since its pods will be repaired."""

from collections.abc import Callable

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
