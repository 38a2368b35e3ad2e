"""Runs the rules, then applies modes and exceptions to what they find."""

from collections.abc import Sequence

from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE, Violation
from webhook.engine.rules import POLICY_RULES, VALIDITY_RULES
from webhook.engine.rules.rule import case_of
from webhook.engine.stage import Stage
from webhook.policy.settings import Settings
from webhook.text import printable

_AS_WRITTEN = (Stage.WRITTEN_POD, Stage.WRITTEN_TEMPLATE, Stage.MENDING)


def broken_rules(draft: Draft) -> list[Violation]:
    case = case_of(draft)
    found = [violation for rule in VALIDITY_RULES for violation in rule.check(case)]
    # A later mutator may yet put the rest right, so it is left to the validator if that is reached.
    if found or draft.stage is not Stage.MUTATING:
        found += [violation for rule in POLICY_RULES for violation in rule.check(case)]
    return found


def with_template_faults(found: list[Violation], template: Draft) -> list[Violation]:
    """Add what the API server refuses in a template, which it validates before any default."""
    case = case_of(template)
    faults = {
        v.fault: v for rule in VALIDITY_RULES for v in rule.check(case) if v.weight != "policy"
    }
    for violation in faults.values():
        violation.weight = "invalid-object"
    return [*faults.values(), *(v for v in found if v.fault not in faults)]


def weigh(
    found: list[Violation], settings: Sequence[Settings], stage: Stage, *, patched: bool
) -> list[Violation]:
    """Give each violation its effect, and order them as the pod is written."""
    kept = []
    for violation in found:
        governing = settings[violation.position]
        if governing.mode == "disabled":
            continue
        kept.append(violation)
        if violation.weight == "invalid-object" and stage in _AS_WRITTEN:
            continue  # No mode can make the API server take it.
        if governing.mode == "audit":
            violation.effect = "audit"
        elif violation.weight == "advice":
            violation.effect = "warn"
        elif (waiver := governing.waivers and governing.waiver_of(violation.rule)) and not (
            patched and violation.weight != "policy"
        ):
            until = f" until {waiver.expires}" if waiver.expires else ""
            reason = f" ({printable(waiver.reason[:60])})" if waiver.reason else ""
            violation.effect, violation.excuse = "warn", f"excepted{until}{reason}"
        elif governing.mode == "warn":
            violation.effect, violation.excuse = "warn", "would be refused"
    if len(kept) > 1:
        kept.sort(key=lambda violation: (violation.position == POD_WIDE, violation.position))
    return kept
