"""The policy's part in the proof of a fix: nothing that passed may fail."""

from collections.abc import Mapping

from webhook.builds.build import Rendering
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, check_workloads
from webhook.engine.decision import Decision
from webhook.kube.namespace import Namespace


def find_regression(
    inputs: Inputs, live: Mapping[str, Namespace], before: Rendering, after: Rendering
) -> str | None:
    """How a build would be worse off. `inputs` are those of the run, which it may not be in."""

    def check(rendering: Rendering) -> CheckReport:
        return check_workloads(inputs.with_only(rendering), live, strict=False)

    old, new = check(before), check(after)
    if len(new.errors) > len(old.errors) or len(new.results) != len(old.results):
        return f"there would be an error: {new.errors[-1].cause if new.errors else 'unknown'}"
    is_in_run = before.build.name in inputs.renderings
    for was, now in zip(old.results, new.results, strict=True):
        cause = _new_violation(was.decision, now.decision)
        if not cause and not is_in_run:
            cause = _lowered_limit(was.decision, now.decision)
        if cause:
            return f"{was.workload.kind.kind} {was.workload.name} {cause}"
    return None


def _new_violation(was: Decision, now: Decision) -> str | None:
    known = {violation.key for violation in was.violations}
    for violation in now.violations:
        is_newly_invalid = violation.severity == "invalid" and violation.key not in known
        if is_newly_invalid or (was.allowed and violation.effect == "deny"):
            return f"would be refused: {violation.subject}: {violation.problem}"
    return None


def _lowered_limit(was: Decision, now: Decision) -> str | None:
    """Nobody asked to resize a build that is outside the run, and it may need what it has."""
    for old, new in zip(was.pod.containers, now.pod.containers, strict=True):
        for resource, limit in old.limits.items():
            if (lowered := new.limits.get(resource, limit)) < limit:
                return f"would have its {resource} limit cut from {limit} to {lowered}"
    return None
