"""The rules, a module each. They report what is broken; modes and exceptions come afterwards."""

from webhook.engine.rules import (
    empty_dir,
    forbidden,
    heap,
    limit_range,
    maximum,
    minimum,
    qos,
    quota,
    ratio,
    request_equals_limit,
    request_within_limit,
    required,
    suspicious_quantity,
    valid_quantity,
)

VALIDITY_RULES = (valid_quantity.RULE, request_within_limit.RULE, limit_range.RULE)
"""What the API server itself would refuse, before the validating webhook is called."""

POLICY_RULES = (
    suspicious_quantity.RULE,
    required.RULE,
    forbidden.RULE,
    request_equals_limit.RULE,
    minimum.RULE,
    maximum.RULE,
    ratio.RULE,
    qos.RULE,
    empty_dir.RULE,
    heap.RULE,
    quota.RULE,
)

ADVISING_RULES = (empty_dir.RULE, heap.RULE)
"""Those that may warn of a pod that satisfies the skip condition."""

RULES = (*VALIDITY_RULES, *POLICY_RULES)
