"""Step 2: run the rules. They know nothing of modes and exceptions."""

from webhook.engine.findings import Violation
from webhook.engine.rules import ADVISING_RULES, POLICY_RULES, VALIDITY_RULES, quota
from webhook.engine.rules.rule import RuleInput
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import read_resources


def evaluate_rules(simulated: SimulatedPod) -> list[Violation]:
    rule_input = RuleInput.of(simulated)
    found = [violation for rule in VALIDITY_RULES for violation in rule.check(rule_input)]
    # A later mutator may yet correct the rest, so it is left to the validator if that is reached.
    if found or simulated.context.webhook != "mutate":
        found += [violation for rule in POLICY_RULES for violation in rule.check(rule_input)]
    else:
        # A pod that satisfies the skip condition never reaches the validator, to hear of these.
        rest = (violation for rule in ADVISING_RULES for violation in rule.check(rule_input))
        found += [violation for violation in rest if violation.severity == "advice"]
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
        constraints = [policy.containers for policy in context.policies]
        simulated = SimulatedPod(read_resources(pod), context, [], (), constraints)
    return invalid_values(simulated) + over_quota


def invalid_values(simulated: SimulatedPod) -> list[Violation]:
    rule_input = RuleInput.of(simulated)
    found = [violation for rule in VALIDITY_RULES for violation in rule.check(rule_input)]
    return [violation for violation in found if violation.severity == "invalid"]
