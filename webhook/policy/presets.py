"""The presets, written as a policy's own fields would be."""

from typing import Any

from webhook.policy.document import Preset


def _equal(default: str) -> dict[str, Any]:
    return {
        "request": {"presence": "required"},
        "limit": {"presence": "required", "default": default},
        "requestEqualsLimit": True,
    }


_CONTAINERS: dict[Preset, dict[str, Any]] = {
    "default": {
        "cpu": {
            "request": {"presence": "required", "default": "100m"},
            "limit": {"presence": "optional"},
        },
        "memory": _equal("512Mi"),
        # Reserving the whole 1Gi for each container would fill a 50 GB node at 45 containers.
        "ephemeral-storage": {
            "request": {"default": "100Mi"},
            "limit": {"presence": "required", "default": "1Gi"},
        },
    },
    "guaranteed": {
        "cpu": _equal("100m"),
        "memory": _equal("512Mi"),
        "ephemeral-storage": _equal("1Gi"),
    },
    "none": {},
}


def preset(name: Preset) -> dict[str, Any]:
    return {"mode": "enforce", "patch": "defaults", "containers": _CONTAINERS[name]}
