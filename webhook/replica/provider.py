"""What a replica's server reads from the cluster, and the threads that keep it up to date."""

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
from webhook.cluster.health import ComponentHealth
from webhook.cluster.objects import NAME, collection
from webhook.cluster.watch import ObjectWatch, Watch
from webhook.errors import ClusterError
from webhook.kube.config_map import ConfigMap
from webhook.kube.namespace import FailOpen, Namespace
from webhook.kube.secret import Secret
from webhook.policy.load import CONFIG_MAP, LAST_GOOD_CONFIG_MAP
from webhook.policy.policy import Policy
from webhook.replica.baseline import BaselineReconciler
from webhook.replica.certificates import CertificateReconciler
from webhook.replica.live_policy import LastGoodPolicyReconciler, PolicyReconciler
from webhook.replica.namespaces import NamespaceCache
from webhook.replica.registration import DesiredRouting, RegistrationReconciler
from webhook.replica.selftest import send_canary
from webhook.replica.writer import ObjectWriter
from webhook.replica.x509 import KeyPair

T = TypeVar("T")

_FETCH_SECONDS = 2.0
_MAX_RECONCILE_INTERVAL = 1.0
_MIN_RECONCILE_INTERVAL = 0.1


@dataclass(frozen=True)
class ReplicaOptions:
    """Flags of `plimsoll serve`, whose help describes them."""

    namespace: str
    exclude_namespace: tuple[str, ...]
    no_baseline: bool
    fail_open: FailOpen
    tls_secret: str | None
    certificate_lifetime: int
    revision: str


class Reconciler(Protocol):
    health: ComponentHealth

    def reconcile(self) -> None:
        """Bring one thing up to date. It is safe to call at any time, and repeatedly."""


class Replica:
    """The server's `Provider` in a cluster."""

    def __init__(self, client: Client, options: ReplicaOptions) -> None:
        self._client = client
        self._was_ready = False
        # Fetches have their own threads, so that a slow API server delays no other review.
        self._fetches = ThreadPoolExecutor(4)
        self._wakeups: list[Event] = []
        excluded = {options.namespace, *options.exclude_namespace}
        self._namespaces = NamespaceCache(client, excluded, options.fail_open, options.namespace)
        self._watches: list[Watch[Any]] = list(self._namespaces.watches)

        writer = ObjectWriter(client, options.namespace)
        config_maps = collection(options.namespace, "configmaps")
        secret = f"{collection(options.namespace, 'secrets')}/{options.tls_secret or objects.TLS}"
        validating = self._watch("validating", objects.VALIDATING, dict)
        copy = self._watch("last-good-policy", f"{config_maps}/{LAST_GOOD_CONFIG_MAP}", ConfigMap)
        source = self._watch("policy", f"{config_maps}/{CONFIG_MAP}", ConfigMap)
        self._live = PolicyReconciler(source, copy)
        certificates = CertificateReconciler(
            writer,
            self._watch("secret", secret, Secret),
            f"{NAME}.{options.namespace}.svc",
            None if options.tls_secret else timedelta(seconds=options.certificate_lifetime),
        )
        self._registration = RegistrationReconciler(
            writer,
            self._watch("mutating", objects.MUTATING, dict),
            validating,
            certificates=certificates,
            desired=DesiredRouting(self._live, self._namespaces),
            canary=partial(send_canary, client, options.namespace),
            revision=options.revision,
        )
        self._reconcilers: list[Reconciler] = [
            self._live,
            LastGoodPolicyReconciler(writer, self._live, copy),
            certificates,
            self._registration,
        ]
        if options.no_baseline:
            self._namespaces.set_baseline(Baseline())
        else:
            stored = self._watch("baseline", f"{config_maps}/{objects.BASELINE}", ConfigMap)
            baseline = BaselineReconciler(client, writer, self._namespaces, stored, validating)
            self._reconcilers.append(baseline)

    @property
    def policy(self) -> Policy:
        if self._live.policy is None:
            raise ClusterError("no policy has been read from the cluster yet")
        return self._live.policy

    def namespace(self, name: str) -> Namespace | None:
        return self._namespaces.by_name.get(name)

    def new_namespace(self, name: str) -> Namespace:
        return self._namespaces.new(name)

    async def fetch_namespace(self, name: str) -> Namespace:
        fetching = self._fetches.submit(self._namespaces.fetch, name, _FETCH_SECONDS)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(fetching), _FETCH_SECONDS)
        except TimeoutError as error:
            raise ClusterError("timed out reading the namespace from the cluster") from error

    @property
    def certificate(self) -> KeyPair | None:
        served = self._registration.rotation.served
        return served.pair if served else None

    @property
    def ready(self) -> bool:
        """Once true it stays so. It cannot wait for the canary, which needs a ready replica."""
        known = (self._live.policy, self._namespaces.baseline, self.certificate)
        self._was_ready |= self._namespaces.synced and None not in known
        return self._was_ready

    def start(self, stop: Event) -> None:
        for watch in self._watches:
            Thread(target=watch.run, args=[stop], daemon=True).start()
        for reconciler in self._reconcilers:
            Thread(target=self._reconcile_until, args=[reconciler, stop], daemon=True).start()

    def _watch(self, component: str, path: str, into: type[T]) -> ObjectWatch[T]:
        watch = ObjectWatch(self._client, component, path, into, self._wake_reconcilers)
        self._watches.append(watch)
        return watch

    def _wake_reconcilers(self) -> None:
        for wakeup in self._wakeups:
            wakeup.set()

    def _reconcile_until(self, reconciler: Reconciler, stop: Event) -> None:
        wakeup = Event()
        self._wakeups.append(wakeup)
        while not stop.wait(_MIN_RECONCILE_INTERVAL):
            wakeup.clear()
            with reconciler.health.report_errors():
                reconciler.reconcile()
            is_starting = not (self.ready or reconciler.health.failing)
            wakeup.wait(0 if is_starting else _MAX_RECONCILE_INTERVAL)
