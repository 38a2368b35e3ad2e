"""Modes and exceptions: what they let the patch do, and (step 3) what they make of violations."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from webhook.engine.findings import POD_LEVEL, WOULD_BE_REFUSED, Violation
from webhook.kube.resources import STORAGE
from webhook.policy.document import Patching
from webhook.policy.effective import UNCONSTRAINED, EffectivePolicy
from webhook.text import printable


class PatchOptions(Struct, frozen=True):
    """What the patch may do to one container. It corrects nothing that an exception permits."""

    patch: Patching
    remove_forbidden: bool
    raise_to_minimum: bool
    make_equal: bool
    stay_under_maximum: bool
    requires_storage_limit: bool


@lru_cache(maxsize=2048)
def patch_options(policy: EffectivePolicy) -> PatchOptions:
    storage = policy.containers.get(STORAGE, UNCONSTRAINED)
    return PatchOptions(
        patch="none" if policy.is_exempt else policy.patch,
        remove_forbidden=not policy.exception_for("forbidden"),
        raise_to_minimum=not policy.exception_for("minimum"),
        make_equal=not policy.exception_for("request-equals-limit"),
        stay_under_maximum=not policy.exception_for("maximum"),
        requires_storage_limit=storage.needs_limit and not policy.exception_for("required"),
    )


def apply_modes(
    violations: list[Violation],
    api_server_errors: list[Violation],
    policies: Sequence[EffectivePolicy],
    *,
    is_patched: bool,
) -> list[Violation]:
    """Give each violation its effect, and order them as the pod is written.

    What the API server refuses stays a denial, since no mode or exception can change that.
    """
    if not (violations or api_server_errors):
        return []
    kept = [each for each in api_server_errors if policies[each.index].mode != "disabled"]
    refused = {each.key for each in kept}
    for violation in violations:
        policy = policies[violation.index]
        is_redundant = violation.implied_by and not policy.exception_for(violation.implied_by)
        if not is_redundant and violation.key not in refused:
            _set_effect(violation, policy, is_patched)
            kept.append(violation)
    return sorted(kept, key=lambda violation: (violation.index == POD_LEVEL, violation.index))


def _set_effect(violation: Violation, policy: EffectivePolicy, is_patched: bool) -> None:
    if policy.mode == "audit":
        violation.effect = "audit"
    elif violation.severity == "advice":
        violation.effect = "warn"
    elif policy.mode == "enforce" and is_patched and violation.severity == "invalid":
        violation.effect = "deny"  # Our patch may be the cause, so the denial must be ours too.
    elif exception := policy.exception_for(violation.rule):
        until = f" until {exception.expires}" if exception.expires else ""
        why = f" ({printable(exception.reason[:60])})" if exception.reason else ""
        violation.effect, violation.reason = "warn", f"excepted{until}{why}"
        violation.exception = exception
    elif policy.mode == "warn":
        violation.effect, violation.reason = "warn", WOULD_BE_REFUSED
