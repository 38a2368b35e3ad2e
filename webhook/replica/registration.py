"""Reconciles the webhook configurations' rules and caBundle, which the chart leaves empty."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import Gauge

from webhook.cluster.baseline import STAMP
from webhook.cluster.health import ComponentHealth, Fault, log
from webhook.cluster.objects import Json, annotations_of
from webhook.cluster.watch import ObjectWatch, yield_gil
from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing, x509
from webhook.replica.certificates import (
    CertificateReconciler,
    CertificateRotation,
    ServingCertificate,
)
from webhook.replica.live_policy import PolicyReconciler
from webhook.replica.namespaces import NamespaceCache
from webhook.replica.writer import ObjectWriter

REVISION = "plimsoll.dev/revision"
POLICY_DIGEST = "plimsoll.dev/policy-digest"
"""Of the policy that a configuration's rules and conditions were written for."""

_SETTLING_SECONDS = 1
"""For every API server to follow a change. A pod that no mutator saw would lack its defaults."""
_CANARY_GRACE_SECONDS = 10
"""A replica that has just become ready is not in its Service yet, so its canary may fail."""

_REGISTERED = Gauge("plimsoll_registered", "1 while the API server is told to send us pods.")


def intercepts(*configurations: Json | None) -> bool:
    """Whether each of these makes the API server send us pods."""
    with_rules = ({w["name"] for w in _webhooks(each) if w.get("rules")} for each in configurations)
    return all(
        {routing.CLOSED, routing.OPEN} <= names or routing.DEFAULTS in names for names in with_rules
    )


class DesiredRouting:
    """What the configurations should contain, given the current policy and namespaces."""

    def __init__(self, live: PolicyReconciler, namespaces: NamespaceCache) -> None:
        self.webhooks: dict[str, dict[str, Json]] = {}
        """By the kind of configuration, then by the webhook's name. Empty until it is known."""
        self.policy_digest = ""
        self.baseline_stamp: str | None = None
        self._skip: str | None = None
        self._health = ComponentHealth("routing")
        self._live = live
        self._namespaces = namespaces
        self._policy: Policy | None = None
        self._enforced: dict[Namespace, bool] = {}

    @property
    def is_current(self) -> bool:
        """False while we keep an earlier policy, because we cannot read the ConfigMap's."""
        return self._live.fault is None and self._policy is self._live.policy

    def refresh(self) -> None:
        policy, baseline = self._live.policy, self._namespaces.baseline
        if policy is None or baseline is None or not self._namespaces.synced:
            return
        self.baseline_stamp = baseline.stamp if baseline.names else None
        namespaces = set(self._namespaces.by_name.copy().values())
        if policy is self._policy and namespaces == self._enforced.keys():
            return
        if policy is not self._policy:
            self._skip = SkipCondition(policy).cel
        known = self._enforced if policy is self._policy else {}
        enforced = known | {ns: policy.enforces(ns) for ns in yield_gil(namespaces - known.keys())}
        expression, complete = routing.enforced_expression(
            {ns.name: enforced[ns] for ns in namespaces if not ns.excluded},
            others=policy.enforces(Namespace.named("")),
        )
        workloads, fail_open = policy.workloads.values(), self._namespaces.fail_open
        self.webhooks = {
            "mutating": routing.MUTATING,
            "validating": routing.validating(expression, workloads, self._skip, fail_open),
        }
        self.policy_digest = policy.digest
        self._policy, self._enforced = policy, {ns: enforced[ns] for ns in namespaces}
        with self._health.report_errors():
            if not complete:
                raise Fault("too-many", "too many namespaces to list: some would fail open")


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
        self._patching_since: float | None = None
        self._unreachable_since: float | None = None
        self._seen_intact: set[str] = set()
        _REGISTERED.set_function(lambda: intercepts(self.mutating.value, self.validating.value))

    def reconcile(self) -> None:
        latest = self.certificates.latest
        if latest is None or not (self.mutating.synced and self.validating.synced):
            return
        now, mutating, validating = time.monotonic(), self.mutating.value, self.validating.value
        bundles = [_authorities(each) for each in _webhooks(mutating) + _webhooks(validating)]
        trusted = frozenset.intersection(*bundles) if bundles else latest.authorities
        self.rotation.advance(latest, trusted, now)
        bundle = b64encode(self.rotation.bundle(latest, frozenset().union(*bundles), now)).decode()

        self.desired.refresh()
        if validating is None:
            # Deleting the validating configuration is enough of an emergency switch.
            self._seen_intact.discard("mutating")
            if mutating and intercepts(mutating):
                without_rules = _with_fields(mutating, bundle, {routing.DEFAULTS: {"rules": None}})
                self._write("mutating", mutating, without_rules)
            raise _deleted("validating")
        self._patching_since = (self._patching_since or now) if intercepts(mutating) else None
        is_patching = now - (self._patching_since or now) >= _SETTLING_SECONDS
        try:
            self._update("validating", validating, bundle, may_enable=is_patching)
        finally:
            self._update("mutating", mutating, bundle, may_enable=True)

    def _update(self, kind: str, current: Json | None, bundle: str, *, may_enable: bool) -> None:
        if current is None:
            raise _deleted(kind)
        fields = {routing.POLICY: routing.CONFIG_MAPS, routing.CANARY: routing.CONFIG_MAPS}
        updated, annotations = _with_fields(current, bundle, fields), dict(annotations_of(current))
        if wanted := self.desired.webhooks.get(kind):
            if intercepts(current):
                may_write = self._may_rewrite(current)
            else:
                may_write = may_enable and updated == current and self._is_reachable()
            if may_write:
                updated = _with_fields(updated, bundle, wanted)
                annotations[POLICY_DIGEST] = self.desired.policy_digest
            if kind == "validating" and self.desired.baseline_stamp:
                annotations[STAMP] = self.desired.baseline_stamp
            updated["metadata"] = current["metadata"] | {"annotations": annotations}
        if updated != current:
            self._write(kind, current, updated)
        if intercepts(updated):
            self._seen_intact.add(kind)

    def _may_rewrite(self, current: Json) -> bool:
        """In a rollout, old replicas and new would undo each other's work if both could write.

        But the new ones may never start, so the old ones still correct what has become unsafe.
        """
        annotations = annotations_of(current)
        if annotations.get(REVISION) == self.revision:
            return True
        is_stale = annotations.get(POLICY_DIGEST) != self.desired.policy_digest
        return is_stale and self.desired.is_current

    def _write(self, kind: str, current: Json, updated: Json) -> None:
        self.writer.patch((self.mutating if kind == "mutating" else self.validating).path, updated)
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


def _deleted(kind: str) -> Fault:
    return Fault("deleted", f"the {kind} webhook configuration is gone: `helm upgrade` it")


def _with_fields(configuration: Json, bundle: str, fields: dict[str, Json]) -> Json:
    webhooks = []
    for webhook in _webhooks(configuration):
        merged = webhook | fields.get(webhook["name"], {})
        merged["clientConfig"] = webhook["clientConfig"] | {"caBundle": bundle}
        webhooks.append({key: value for key, value in merged.items() if value is not None})
    return configuration | {"webhooks": webhooks}


def _is_intact(configuration: Json, served: ServingCertificate) -> bool:
    return all(
        webhook.get("rules") and served.authorities <= _authorities(webhook)
        for webhook in _webhooks(configuration)
    )


def _authorities(webhook: Json) -> frozenset[bytes]:
    return frozenset(x509.split_bundle(b64decode(webhook["clientConfig"].get("caBundle", ""))))
