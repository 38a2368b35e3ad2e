"""A policy written out in full: its preset merged in, and the preset's defaults adjusted to fit."""

from webhook.engine.defaults import default_amounts
from webhook.kube.resources import SIDES
from webhook.policy.effective import EffectivePolicy
from webhook.policy.layers import Fields, merge
from webhook.policy.policy import Policy


def expanded_policy(policy: Policy) -> Fields:
    """An equivalent document that extends no preset."""
    effective, fields = EffectivePolicy.of(policy.base), policy.base
    for resource, constraints in effective.containers.items():
        adjusted = default_amounts(resource, constraints, effective.pod.get(resource))
        for side, amount in zip(SIDES, adjusted, strict=True):
            if constraints.on(side).default not in (None, amount):
                default = {"default": None if amount is None else amount.text}
                fields = merge(fields, {"containers": {resource: {side: default}}})
    written = policy.written | {"overrides": policy.written_overrides}
    lists = {k: v for k in ("overrides", "exceptions", "workloads") if (v := written.get(k))}
    return policy.document | {"spec": {"extends": "none", **fields, **lists}}
