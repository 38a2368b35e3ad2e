"""Step 2: run the rules. They know nothing of modes and exceptions."""

from webhook.engine.context import Context
from webhook.engine.findings import Violation
from webhook.engine.rules import ADVISING_RULES, POLICY_RULES, VALIDITY_RULES, quota
from webhook.engine.rules.rule import RuleInput
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.limit_range import LimitRange
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources, read_resources


def evaluate_rules(simulated: SimulatedPod) -> list[Violation]:
    rule_input = RuleInput.of(simulated)
    found = rule_input.violations(VALIDITY_RULES)
    # A later mutator may yet correct the rest, so it is left to the validator if that is reached.
    if found or simulated.context.webhook != "mutate":
        found += rule_input.violations(POLICY_RULES)
    else:
        # A pod that satisfies the skip condition never reaches the validator, to hear of these.
        found += [v for v in rule_input.violations(ADVISING_RULES) if v.severity == "advice"]
    return found


def api_server_errors(pod: Pod, simulated: SimulatedPod) -> list[Violation]:
    """What the API server itself would refuse in a pod or template that it has not seen yet."""
    context = simulated.context
    if context.webhook is not None:
        return []
    over_quota = list(quota.check(RuleInput.of(simulated))) if context.quotas else []
    if not context.kind.built_in:
        return over_quota
    if context.is_validated_as_written:
        return invalid_as_it_is(read_resources(pod), context, ()) + over_quota
    return _invalid_values(simulated) + over_quota


def invalid_as_it_is(
    pod: PodResources, context: Context, limit_ranges: tuple[LimitRange, ...]
) -> list[Violation]:
    """What the API server would refuse, if nothing more were filled in."""
    constraints = [policy.containers for policy in context.policies]
    return _invalid_values(SimulatedPod(pod, context, limit_ranges, constraints=constraints))


def _invalid_values(simulated: SimulatedPod) -> list[Violation]:
    found = RuleInput.of(simulated).violations(VALIDITY_RULES)
    return [violation for violation in found if violation.severity == "invalid"]
