"""The one decision that the webhook, the dry run, `check` and `audit` all ask for.

1. `simulate_admission` does what the API server will do to the pod, and patches it.
2. `evaluate_rules` reports what is broken in the result.
3. `apply_modes` turns each violation into a denial, a warning or an audit annotation.
"""

from msgspec.structs import replace

from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.evaluate import api_server_errors, evaluate_rules
from webhook.engine.excuses import allow_repaired
from webhook.engine.findings import Change, Violation
from webhook.engine.modes import apply_modes
from webhook.engine.simulate import lost_changes, simulate_admission
from webhook.kube.pod import Pod
from webhook.kube.resources import COMPUTE


def decide(pod: Pod, context: Context) -> Decision:
    """Pure: the same arguments give the same violations, patch and words."""
    decision = _decide(pod, context)
    if context.origin in ("owned-workload", "annotated-workload") and decision.violations:
        return allow_repaired(decision, decide_repaired(pod, context))
    # Our defaults can complete a pod-level sum, which is then evaluated in place of the containers.
    # That hides a violation which the template's pods have had repaired by then.
    if (
        decision.pod.pod_level
        and context.kind.template_path
        and not decision.violations
        and any(each.resource in COMPUTE for each in decision.changes)
    ):
        return replace(decide_repaired(pod, context), context=context)
    return decision


def decide_repaired(pod: Pod, context: Context) -> Decision:
    """The decision on the pod that a controller would make of this pod or template."""
    return _decide(pod, replace(context, origin="controller"))


def _decide(pod: Pod, context: Context) -> Decision:
    simulated = simulate_admission(pod, context)
    changes = list(simulated.changes.values())
    modes = [policy.mode for policy in context.policies]

    violations: list[Violation] = []
    unenforced_changes: list[Change] = []
    if "warn" in modes or "audit" in modes:
        # What is not enforced is evaluated as it would be if it were, with its defaults filled in.
        unenforced = [mode in ("warn", "audit") for mode in modes]
        as_enforced = simulate_admission(pod, context, as_if_enforced=True)
        unenforced_changes = [c for c in as_enforced.changes.values() if unenforced[c.index]]
        violations += [v for v in evaluate_rules(as_enforced) if unenforced[v.index]]
    if "enforce" in modes:
        violations += [v for v in evaluate_rules(simulated) if modes[v.index] == "enforce"]

    errors = api_server_errors(pod, simulated)
    violations = apply_modes(violations, errors, context.policies, is_patched=bool(changes))
    return Decision(
        context,
        simulated.pod,
        [each for each in violations if each.severity != "advice"],
        [each for each in violations if each.severity == "advice"],
        changes,
        unenforced_changes,
        lost_changes(pod, simulated, violations) if context.is_final else (),
    )
