"""One replica's hold on its cluster: what the server reads, and the threads that keep it true."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from threading import Event, Thread
from typing import Any, Protocol, TypeVar

from webhook.cluster import objects
from webhook.cluster.baseline import Baseline
from webhook.cluster.client import Client
from webhook.cluster.objects import NAME, ConfigMap, Secret, collection
from webhook.cluster.replica.canary import send_canary
from webhook.cluster.replica.certificates import Certificates
from webhook.cluster.replica.faults import Part
from webhook.cluster.replica.live_policy import LastGoodCopy, LivePolicy
from webhook.cluster.replica.namespaces import Namespaces
from webhook.cluster.replica.plan import Planner
from webhook.cluster.replica.recorder import Recorder
from webhook.cluster.replica.registration import Registration
from webhook.cluster.replica.store import Store
from webhook.cluster.replica.watch import Watch, Watched
from webhook.cluster.x509 import Pair
from webhook.errors import ClusterError
from webhook.kube.namespace import Namespace
from webhook.policy.load import CONFIG_MAP, LAST_GOOD_CONFIG_MAP
from webhook.policy.policy import Policy

T = TypeVar("T")

LOOK_UP_SECONDS = 2.0
_LONGEST_REST = 1.0
_SHORTEST_REST = 0.1


@dataclass(frozen=True, kw_only=True)
class Settings:
    namespace: str
    """The one that Plimsoll is installed in."""
    revision: str
    excluded: frozenset[str]
    baseline: bool
    tls_secret: str | None
    """A Secret that someone else fills. Without one, replicas make their own certificates."""
    certificate_lifetime: timedelta


class _Keeper(Protocol):
    part: Part

    def tend(self) -> None:
        """Bring one thing up to date. It may be called at any time, and again."""


class Replica:
    """A source for the server. Nothing but `look_up` waits for the API server."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._stop = Event()
        # Their own threads, so that a slow API server holds up no other kind of review.
        self._look_ups = ThreadPoolExecutor(4)
        self._alarms: list[Event] = []
        self._namespaces = Namespaces(client, settings.excluded | {settings.namespace})
        self._watches: list[Watch[Any]] = list(self._namespaces.watches)

        store = Store(client, settings.namespace)
        config_maps = collection(settings.namespace, "configmaps")
        mutating = self._watch("mutating", objects.MUTATING, NAME, dict)
        validating = self._watch("validating", objects.VALIDATING, NAME, dict)
        copy = self._watch("last-good-policy", config_maps, LAST_GOOD_CONFIG_MAP, ConfigMap)
        self._live = LivePolicy(self._watch("policy", config_maps, CONFIG_MAP, ConfigMap), copy)
        secrets = collection(settings.namespace, "secrets")
        certificates = Certificates(
            store,
            self._watch("secret", secrets, settings.tls_secret or objects.TLS, Secret),
            f"{NAME}.{settings.namespace}.svc",
            None if settings.tls_secret else settings.certificate_lifetime,
        )
        self._registration = Registration(
            store,
            mutating,
            validating,
            certificates=certificates,
            planner=Planner(self._live, self._namespaces),
            canary=partial(send_canary, client, settings.namespace),
            revision=settings.revision,
        )
        self._keepers: list[_Keeper] = [
            self._live,
            LastGoodCopy(store, self._live, copy),
            certificates,
            self._registration,
        ]
        if settings.baseline:
            record = self._watch("baseline", config_maps, objects.BASELINE, ConfigMap)
            self._keepers.append(Recorder(client, store, self._namespaces, record, validating))
        else:
            self._namespaces.set_baseline(Baseline())

    @property
    def policy(self) -> Policy:
        if self._live.policy is None:
            raise ClusterError("no policy has been read from the cluster yet")
        return self._live.policy

    def namespace(self, name: str) -> Namespace | None:
        return self._namespaces.held.get(name)

    async def look_up(self, name: str) -> Namespace:
        fetching = self._look_ups.submit(self._namespaces.fetch, name, LOOK_UP_SECONDS)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(fetching), LOOK_UP_SECONDS)
        except TimeoutError as error:
            raise ClusterError("the cluster did not describe the namespace in time") from error

    @property
    def certificate(self) -> Pair | None:
        served = self._registration.trust.served
        return served.pair if served else None

    @property
    def ready(self) -> bool:
        """Once true it stays so. It cannot wait for the canary, which needs a ready replica."""
        known = (self._live.policy, self._namespaces.baseline, self.certificate)
        return self._namespaces.synced and None not in known

    def start(self) -> None:
        self._alarms = [Event() for _ in self._keepers]
        for watch in self._watches:
            Thread(target=watch.run, args=[self._stop], daemon=True).start()
        for keeper, alarm in zip(self._keepers, self._alarms, strict=True):
            Thread(target=self._tend, args=[keeper, alarm], daemon=True).start()

    def stop(self) -> None:
        """Threads that are waiting for the API server end with the process."""
        self._stop.set()

    def _watch(self, subject: str, path: str, name: str, item: type[T]) -> Watched[T]:
        watched = Watched(self._client, subject, path, name, item, self._wake)
        self._watches.append(watched)
        return watched

    def _wake(self) -> None:
        for alarm in self._alarms:
            alarm.set()

    def _tend(self, keeper: _Keeper, alarm: Event) -> None:
        while not self._stop.wait(_SHORTEST_REST):
            alarm.clear()
            with keeper.part.attempt():
                keeper.tend()
            starting = not (self.ready or keeper.part.failing)
            alarm.wait(0 if starting else _LONGEST_REST)
