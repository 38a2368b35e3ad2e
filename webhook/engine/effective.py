"""A policy written out in full: its preset merged in, and the preset's defaults bent to fit."""

from webhook.engine.defaults import bare_defaults
from webhook.kube.resources import SIDES
from webhook.policy.layers import Fields, merge
from webhook.policy.policy import Policy
from webhook.policy.settings import Settings


def spelt_out(policy: Policy) -> Fields:
    """A document that extends nothing, and that loads."""
    settings, fields = Settings.of(policy.base), policy.base
    for resource, wants in settings.containers.items():
        bent = bare_defaults(resource, wants, settings.pod.get(resource), 0)
        for side, amount in zip(SIDES, bent, strict=True):
            if wants.on(side).default not in (None, amount):
                default = {"default": None if amount is None else amount.text}
                fields = merge(fields, {"containers": {resource: {side: default}}})
    lists = {k: v for k in ("overrides", "exceptions", "workloads") if (v := policy.written.get(k))}
    return policy.document | {"spec": {"extends": "none", **fields, **lists}}
