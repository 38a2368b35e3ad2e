"""ConfigMaps."""

from webhook.kube.meta import KubeObject


class ConfigMap(KubeObject, kw_only=True):
    data: dict[str, str] | None = None

    def get(self, key: str) -> str | None:
        return (self.data or {}).get(key)
