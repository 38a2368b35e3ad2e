"""Reconciles the webhook configurations' rules and caBundle, which the chart leaves empty."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from prometheus_client import Gauge

from webhook.cluster.baseline import STAMP
from webhook.cluster.health import ComponentHealth, Fault, log
from webhook.cluster.objects import LAST_MUTATING, MUTATING, VALIDATING, Json, annotations_of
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

_PATHS = {"mutating": MUTATING, "last-mutating": LAST_MUTATING, "validating": VALIDATING}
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
        self.webhooks = {
            "mutating": routing.mutating(expression),
            "last-mutating": routing.last_mutating(self._skip),
            "validating": routing.validating(expression, policy.workloads.values(), self._skip),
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
    last: ObjectWatch[Json]
    validating: ObjectWatch[Json]
    certificates: CertificateReconciler
    desired: DesiredRouting
    canary: Callable[[], None]
    revision: str

    def __post_init__(self) -> None:
        self.health = ComponentHealth("registration", repairs=("wiped",))
        self.rotation = CertificateRotation()
        self._intercepting_since: dict[str, float] = {}
        self._unreachable_since: float | None = None
        self._seen_intact: set[str] = set()
        _REGISTERED.set_function(lambda: intercepts(self.mutating.value, self.validating.value))

    def reconcile(self) -> None:
        latest, watches = self.certificates.latest, (self.mutating, self.last, self.validating)
        if latest is None or not all(watch.synced for watch in watches):
            return
        now = time.monotonic()
        mutating, last, validating = (watch.value for watch in watches)
        bundles = [
            _authorities(w) for each in (mutating, last, validating) for w in _webhooks(each)
        ]
        trusted = frozenset.intersection(*bundles) if bundles else latest.authorities
        self.rotation.advance(latest, trusted, now)
        bundle = b64encode(self.rotation.bundle(latest, frozenset().union(*bundles), now)).decode()

        self.desired.refresh()
        wanted = dict(self.desired.webhooks)
        is_patching = self._has_settled("mutating", mutating, now)
        has_taken_over = self._has_settled("last-mutating", last, now) or _stands_by(mutating)
        if wanted and has_taken_over and intercepts(last):
            wanted["mutating"] = routing.STANDING_BY
        if mutating is None:
            # Deleting the configurations named plimsoll is enough of an emergency switch.
            wanted.pop("last-mutating", None)
            self._seen_intact.discard("last-mutating")
            if last and intercepts(last):
                without_rules = _with_fields(last, bundle, {routing.DEFAULTS: {"rules": []}})
                self._write("last-mutating", last, without_rules)
                return
        # Each is updated even if another fails. The last to be entered runs first.
        with ExitStack() as updates:
            updates.callback(self._update, "last-mutating", last, wanted, bundle, may_enable=True)
            updates.callback(self._update, "mutating", mutating, wanted, bundle, may_enable=True)
            self._update("validating", validating, wanted, bundle, may_enable=is_patching)

    def _has_settled(self, kind: str, current: Json | None, now: float) -> bool:
        if not intercepts(current):
            self._intercepting_since.pop(kind, None)
            return False
        return now - self._intercepting_since.setdefault(kind, now) >= _SETTLING_SECONDS

    def _update(
        self,
        kind: str,
        current: Json | None,
        wanted: dict[str, dict[str, Json]],
        bundle: str,
        *,
        may_enable: bool,
    ) -> None:
        if current is None:
            raise Fault("deleted", f"the {kind} webhook configuration is gone: `helm upgrade` it")
        fields = {routing.POLICY: routing.CONFIG_MAPS, routing.CANARY: routing.CONFIG_MAPS}
        updated, annotations = _with_fields(current, bundle, fields), dict(annotations_of(current))
        if kind in wanted:
            if intercepts(current):
                may_write = self._may_rewrite(current)
            else:
                may_write = may_enable and updated == current and self._is_reachable()
            if may_write:
                updated = _with_fields(updated, bundle, wanted[kind])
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
        must_take_over = _stands_by(current) and not intercepts(self.last.value)
        return (is_stale and self.desired.is_current) or must_take_over

    def _write(self, kind: str, current: Json, updated: Json) -> None:
        self.writer.replace(_PATHS[kind], updated)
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


def _stands_by(configuration: Json | None) -> bool:
    rules = routing.STANDING_BY[routing.CLOSED]["rules"]
    return any(webhook.get("rules") == rules for webhook in _webhooks(configuration))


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
