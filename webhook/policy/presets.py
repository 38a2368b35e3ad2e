"""The presets, written as a policy's own fields would be."""

from typing import Any

from webhook.policy.document import Preset


def _equal(default: str, **limit: str) -> dict[str, Any]:
    return {
        "request": {"presence": "required"},
        "limit": {"presence": "required", "default": default, **limit},
        "requestEqualsLimit": True,
    }


_CONTAINERS: dict[Preset, dict[str, Any]] = {
    "default": {
        "cpu": {
            "request": {"presence": "required", "default": "100m"},
            "limit": {"presence": "optional"},
        },
        "memory": _equal("512Mi", growUpTo="4Gi"),
        # With any storage request, cluster-autoscaler on AWS starts no node in an empty group.
        "ephemeral-storage": {
            "request": {"default": "0"},
            "limit": {"presence": "required", "default": "1Gi", "growUpTo": "8Gi"},
        },
    },
    "guaranteed": {
        "cpu": _equal("100m"),
        "memory": _equal("512Mi", growUpTo="4Gi"),
        "ephemeral-storage": _equal("1Gi", growUpTo="8Gi"),
    },
    "none": {},
}


def _injected(name: str, containers: list[str], images: list[str], limit: str) -> dict[str, Any]:
    return {
        "name": name,
        "match": {"containers": containers, "images": images},
        "containers": {"memory": {"allowUnequalUpTo": limit}},
    }


# An injector writes these containers, so a pod's author cannot correct them. Each limit is the one
# that the project ships or, where it ships none, the one that it gives for production. Images are
# matched in any registry, since clusters mirror them.
_INJECTED = [
    _injected(
        "istio",
        ["istio-proxy", "istio-init", "istio-validation"],
        ["*/proxyv2[:@]*", "*/proxyv2", "auto"],
        "1Gi",
    ),
    _injected(
        "linkerd",
        ["linkerd-proxy", "linkerd-init", "linkerd-network-validator"],
        ["*linkerd*", "*/proxy[:@]*", "*/proxy-init[:@]*"],
        "250Mi",
    ),
    _injected("vault", ["vault-agent", "vault-agent-init"], ["*vault*"], "128Mi"),
    _injected("dapr", ["daprd"], ["*daprd*"], "1000Mi"),
    _injected("knative", ["queue-proxy"], ["*queue*"], "800Mi"),
]


def preset_overrides(name: Preset) -> list[dict[str, Any]]:
    """They come before the policy's own overrides."""
    return _INJECTED if name == "default" else []


def preset(name: Preset) -> dict[str, Any]:
    return {"mode": "enforce", "patch": "controllers", "containers": _CONTAINERS[name]}
