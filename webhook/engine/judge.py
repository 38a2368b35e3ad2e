"""Runs the rules, then applies modes and exceptions to what they find."""

from collections.abc import Sequence

from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE, Violation
from webhook.engine.rules import POLICY_RULES, VALIDITY_RULES
from webhook.engine.rules.rule import case_of
from webhook.engine.stage import Stage
from webhook.policy.settings import Settings
from webhook.text import printable


def broken_rules(draft: Draft) -> list[Violation]:
    case = case_of(draft)
    found = [violation for rule in VALIDITY_RULES for violation in rule.check(case)]
    # A later mutator may yet put the rest right, so it is left to the validator if that is reached.
    if found or draft.stage is not Stage.MUTATING:
        found += [violation for rule in POLICY_RULES for violation in rule.check(case)]
    return found


def refusals(draft: Draft) -> list[Violation]:
    """What the API server refuses in a pod or template, which no mode or exception can change."""
    case = case_of(draft)
    return [v for rule in VALIDITY_RULES for v in rule.check(case) if v.weight == "invalid"]


def weigh(
    found: list[Violation], refused: list[Violation], settings: Sequence[Settings], *, patched: bool
) -> list[Violation]:
    """Give each violation its effect, and order them as the pod is written."""
    if refused:
        certain = {violation.fault for violation in refused}
        found = [violation for violation in found if violation.fault not in certain]
    for violation in found:
        _soften(violation, settings[violation.position], patched)
    kept = [v for v in (*refused, *found) if settings[v.position].mode != "disabled"]
    if len(kept) > 1:
        kept.sort(key=lambda violation: (violation.position == POD_WIDE, violation.position))
    return kept


def _soften(violation: Violation, settings: Settings, patched: bool) -> None:
    if settings.mode == "audit":
        violation.effect = "audit"
    elif violation.weight == "advice":
        violation.effect = "warn"
    elif settings.mode == "enforce" and patched and violation.weight == "invalid":
        return  # Our patch may be the cause, so the refusal must be ours too.
    elif settings.waivers and (waiver := settings.waiver_of(violation.rule)):
        until = f" until {waiver.expires}" if waiver.expires else ""
        reason = f" ({printable(waiver.reason[:60])})" if waiver.reason else ""
        violation.effect, violation.excuse = "warn", f"excepted{until}{reason}"
    elif settings.mode == "warn":
        violation.effect, violation.excuse = "warn", "would be refused"
