"""Keeping true the fields of the webhook configurations that the chart leaves to the replicas."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import lru_cache

from prometheus_client import Gauge

from webhook.cluster import x509
from webhook.cluster.baseline import STAMP
from webhook.cluster.objects import Json, annotations_of
from webhook.cluster.replica import routing
from webhook.cluster.replica.certificates import Certificates, Credentials
from webhook.cluster.replica.faults import Fault, Part, log
from webhook.cluster.replica.plan import Planner
from webhook.cluster.replica.store import Store
from webhook.cluster.replica.trust import Trust
from webhook.cluster.replica.watch import Watched

REVISION = "plimsoll.dev/revision"

_MUTATING_FIRST_SECONDS = 1
"""A pod that the validator saw and the mutator did not would be refused for lack of defaults."""
_PATIENCE_SECONDS = 10
"""A replica that has just become ready is not in its Service yet. That is no fault."""

_REGISTERED = Gauge("plimsoll_registered", "1 while the API server is told to send us pods.")


def intercepts(configuration: Json | None) -> bool:
    """Whether it has the API server send us pods."""
    ruled = {entry["name"] for entry in _entries(configuration) if entry.get("rules")}
    return ruled >= {routing.CLOSED, routing.OPEN}


class Registration:
    def __init__(
        self,
        store: Store,
        mutating: Watched[Json],
        validating: Watched[Json],
        *,
        certificates: Certificates,
        planner: Planner,
        canary: Callable[[], None],
        revision: str,
    ) -> None:
        self.part = Part("registration", repairs=("wiped",))
        self.trust = Trust()
        self._store = store
        self._mutating = mutating
        self._validating = validating
        self._certificates = certificates
        self._planner = planner
        self._canary = canary
        self._revision = revision
        self._mutating_since: float | None = None
        self._unreached_since: float | None = None
        self._whole: set[str] = set()
        _REGISTERED.set_function(
            lambda: intercepts(mutating.value) and intercepts(validating.value)
        )

    def tend(self) -> None:
        offered = self._certificates.offered
        if offered is None or not (self._mutating.synced and self._validating.synced):
            return
        now, mutating, validating = time.monotonic(), self._mutating.value, self._validating.value
        bundles = [_authorities(entry) for entry in _entries(mutating) + _entries(validating)]
        trusted = frozenset.intersection(*bundles) if bundles else offered.authorities
        self.trust.advance(offered, trusted, now)
        bundle = b64encode(self.trust.bundle(offered, frozenset().union(*bundles), now)).decode()

        self._mutating_since = (self._mutating_since or now) if intercepts(mutating) else None
        mutator_leads = now - (self._mutating_since or now) >= _MUTATING_FIRST_SECONDS
        try:
            self._keep(self._validating, validating, "validating", bundle, may_begin=mutator_leads)
        finally:
            self._keep(self._mutating, mutating, "mutating", bundle, may_begin=True)

    def _keep(
        self, watched: Watched[Json], held: Json | None, kind: str, bundle: str, *, may_begin: bool
    ) -> None:
        if held is None:
            raise Fault("deleted", f"the {kind} webhook configuration is gone: `helm upgrade` it")
        fields = {routing.POLICY: routing.CONFIG_MAPS, routing.CANARY: routing.CONFIG_MAPS}
        wanted = _with(held, bundle, fields)
        if plan := self._planner.plan():
            if intercepts(held):
                # In a rollout, old replicas and new would otherwise undo each other's work.
                may_write = annotations_of(held).get(REVISION) == self._revision
            else:
                may_write = may_begin and wanted == held and self._is_reached()
            if may_write:
                wanted = _with(wanted, bundle, plan.entries[kind])
            if kind == "validating" and plan.stamp:
                stamped = annotations_of(held) | {STAMP: plan.stamp}
                wanted["metadata"] = held["metadata"] | {"annotations": stamped}
        if wanted != held:
            self._write(watched, held, wanted, kind)
        if intercepts(wanted):
            self._whole.add(kind)

    def _write(self, watched: Watched[Json], held: Json, wanted: Json, kind: str) -> None:
        self._store.replace(watched.path, wanted)
        served = self.trust.served
        if kind in self._whole and served and not _is_whole(held, served):
            self._whole.discard(kind)
            self.part.repaired("wiped", f"restored the {kind} configuration's caBundle or rules")
        else:
            log.info("registered", extra={"configuration": kind, "pods": intercepts(wanted)})

    def _is_reached(self) -> bool:
        if self.trust.served is None:
            return False
        try:
            self._canary()
        except Fault:
            self._unreached_since = self._unreached_since or time.monotonic()
            if time.monotonic() - self._unreached_since > _PATIENCE_SECONDS:
                raise
            return False
        self._unreached_since = None
        return True


def _entries(configuration: Json | None) -> list[Json]:
    entries: list[Json] = (configuration or {}).get("webhooks", [])
    return entries


def _with(configuration: Json, bundle: str, fields: dict[str, Json]) -> Json:
    entries = [
        entry
        | fields.get(entry["name"], {})
        | {"clientConfig": entry["clientConfig"] | {"caBundle": bundle}}
        for entry in _entries(configuration)
    ]
    return configuration | {"webhooks": entries}


def _is_whole(configuration: Json, served: Credentials) -> bool:
    return all(
        entry.get("rules") and served.authorities <= _authorities(entry)
        for entry in _entries(configuration)
    )


def _authorities(entry: Json) -> frozenset[bytes]:
    return _split(entry["clientConfig"].get("caBundle", ""))


@lru_cache(maxsize=8)
def _split(encoded: str) -> frozenset[bytes]:
    return frozenset(x509.split(b64decode(encoded)))
