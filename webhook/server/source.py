"""Where a server gets its policy, its namespaces and its certificate."""

from typing import Protocol

from webhook.cluster.x509 import Pair
from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy


class Source(Protocol):
    """Local files or a cluster. Only `look_up` may wait."""

    @property
    def policy(self) -> Policy:
        """The policy in force. Raises ClusterError until there is one."""

    def namespace(self, name: str) -> Namespace | None:
        """The namespace if it is held, as the same object until it changes."""

    async def look_up(self, name: str) -> Namespace:
        """Fetch one that is not held yet, within a bounded time, or raise ClusterError."""

    @property
    def certificate(self) -> Pair | None:
        """The pair to serve now. The server asks again and again."""

    @property
    def ready(self) -> bool: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...
