"""Where a server gets its policy, its namespaces and its certificate."""

from threading import Event
from typing import Protocol

from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy
from webhook.replica.x509 import KeyPair


class Provider(Protocol):
    """Backed by local files or by a cluster. Only `fetch_namespace` may wait."""

    @property
    def policy(self) -> Policy:
        """The current policy. Raises ClusterError until there is one."""

    def namespace(self, name: str) -> Namespace | None:
        """The namespace if it is cached. It is the same object until the namespace changes."""

    def new_namespace(self, name: str) -> Namespace:
        """What a namespace of this name would be if it were created now."""

    async def fetch_namespace(self, name: str) -> Namespace:
        """Fetch one that is not cached yet, within a bounded time, or raise ClusterError."""

    @property
    def certificate(self) -> KeyPair | None:
        """The certificate to serve now. The server polls this."""

    @property
    def ready(self) -> bool: ...

    def start(self, stop: Event) -> None:
        """Start daemon threads, which keep the above up to date until `stop` is set."""
