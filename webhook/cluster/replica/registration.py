"""Reconciles the webhook configurations' rules and caBundle, which the chart leaves empty."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Gauge

from webhook.cluster import x509
from webhook.cluster.baseline import STAMP
from webhook.cluster.objects import MUTATING, VALIDATING, Json, annotations_of
from webhook.cluster.replica import routing
from webhook.cluster.replica.certificates import CertificateReconciler, ServingCertificate
from webhook.cluster.replica.desired import DesiredRouting
from webhook.cluster.replica.health import ComponentHealth, Fault, log
from webhook.cluster.replica.rotation import CertificateRotation
from webhook.cluster.replica.watch import ObjectWatch
from webhook.cluster.replica.writer import ObjectWriter

REVISION = "plimsoll.dev/revision"

_MUTATING_FIRST_SECONDS = 1
"""A pod that the validator saw and the mutator did not would be refused for lack of defaults."""
_CANARY_GRACE_SECONDS = 10
"""A replica that has just become ready is not in its Service yet, so its canary may fail."""

_REGISTERED = Gauge("plimsoll_registered", "1 while the API server is told to send us pods.")


def intercepts(*configurations: Json | None) -> bool:
    """Whether each of these makes the API server send us pods."""
    return all(
        {routing.CLOSED, routing.OPEN} <= {w["name"] for w in _webhooks(each) if w.get("rules")}
        for each in configurations
    )


@dataclass
class RegistrationReconciler:
    writer: ObjectWriter
    mutating: ObjectWatch[Json]
    validating: ObjectWatch[Json]
    certificates: CertificateReconciler
    desired: DesiredRouting
    canary: Callable[[], None]
    revision: str

    def __post_init__(self) -> None:
        self.health = ComponentHealth("registration", repairs=("wiped",))
        self.rotation = CertificateRotation()
        self._mutating_since: float | None = None
        self._unreachable_since: float | None = None
        self._seen_intact: set[str] = set()
        _REGISTERED.set_function(lambda: intercepts(self.mutating.value, self.validating.value))

    def reconcile(self) -> None:
        latest = self.certificates.latest
        if latest is None or not (self.mutating.synced and self.validating.synced):
            return
        now, mutating, validating = time.monotonic(), self.mutating.value, self.validating.value
        bundles = [_authorities(webhook) for webhook in _webhooks(mutating) + _webhooks(validating)]
        trusted = frozenset.intersection(*bundles) if bundles else latest.authorities
        self.rotation.advance(latest, trusted, now)
        bundle = b64encode(self.rotation.bundle(latest, frozenset().union(*bundles), now)).decode()

        self._mutating_since = (self._mutating_since or now) if intercepts(mutating) else None
        mutator_ready = now - (self._mutating_since or now) >= _MUTATING_FIRST_SECONDS
        self.desired.refresh()
        try:
            self._update("validating", validating, bundle, may_enable=mutator_ready)
        finally:
            self._update("mutating", mutating, bundle, may_enable=True)

    def _update(self, kind: str, current: Json | None, bundle: str, *, may_enable: bool) -> None:
        if current is None:
            raise Fault("deleted", f"the {kind} webhook configuration is gone: `helm upgrade` it")
        fields = {routing.POLICY: routing.CONFIG_MAPS, routing.CANARY: routing.CONFIG_MAPS}
        updated = _with_fields(current, bundle, fields)
        if self.desired.webhooks:
            if intercepts(current):
                # In a rollout, old replicas and new would otherwise undo each other's work.
                may_write = annotations_of(current).get(REVISION) == self.revision
            else:
                may_write = may_enable and updated == current and self._is_reachable()
            if may_write:
                updated = _with_fields(updated, bundle, self.desired.webhooks[kind])
            if kind == "validating" and self.desired.baseline_stamp:
                annotations = annotations_of(current) | {STAMP: self.desired.baseline_stamp}
                updated["metadata"] = current["metadata"] | {"annotations": annotations}
        if updated != current:
            self._write(kind, current, updated)
        if intercepts(updated):
            self._seen_intact.add(kind)

    def _write(self, kind: str, current: Json, updated: Json) -> None:
        self.writer.replace(MUTATING if kind == "mutating" else VALIDATING, updated)
        served = self.rotation.served
        if kind in self._seen_intact and served and not _is_intact(current, served):
            self._seen_intact.discard(kind)
            self.health.repaired("wiped", f"restored the {kind} configuration's caBundle or rules")
        else:
            log.info("registered", extra={"configuration": kind, "pods": intercepts(updated)})

    def _is_reachable(self) -> bool:
        if self.rotation.served is None:
            return False
        try:
            self.canary()
        except Fault:
            self._unreachable_since = self._unreachable_since or time.monotonic()
            if time.monotonic() - self._unreachable_since > _CANARY_GRACE_SECONDS:
                raise
            return False
        self._unreachable_since = None
        return True


def _webhooks(configuration: Json | None) -> list[Json]:
    webhooks: list[Json] = (configuration or {}).get("webhooks", [])
    return webhooks


def _with_fields(configuration: Json, bundle: str, fields: dict[str, Json]) -> Json:
    webhooks = [
        webhook
        | fields.get(webhook["name"], {})
        | {"clientConfig": webhook["clientConfig"] | {"caBundle": bundle}}
        for webhook in _webhooks(configuration)
    ]
    return configuration | {"webhooks": webhooks}


def _is_intact(configuration: Json, served: ServingCertificate) -> bool:
    return all(
        webhook.get("rules") and served.authorities <= _authorities(webhook)
        for webhook in _webhooks(configuration)
    )


def _authorities(webhook: Json) -> frozenset[bytes]:
    return frozenset(x509.split_bundle(b64decode(webhook["clientConfig"].get("caBundle", ""))))
