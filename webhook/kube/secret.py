"""Secrets."""

from msgspec import field

from webhook.kube.meta import KubeObject


class Secret(KubeObject, kw_only=True):
    data: dict[str, bytes] = field(default_factory=dict)
