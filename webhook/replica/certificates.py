"""The certificate that replicas share through a Secret: issued, repaired and rotated."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from webhook.cluster.health import ComponentHealth, Fault, log
from webhook.cluster.watch import ObjectWatch
from webhook.kube.secret import Secret
from webhook.replica import x509
from webhook.replica.writer import ObjectWriter
from webhook.replica.x509 import KeyPair

PROPAGATION_SECONDS = 3
"""Time for every API server to learn of a new CA before we rely on it."""
OVERLAP_SECONDS = 600
"""Time for every replica to stop using an old CA, even one whose watch had died."""
_CA_LIFETIME_FACTOR = 10

SecretData = Mapping[str, bytes]


class ServingCertificate(NamedTuple):
    """A key pair, and the CAs that the API server must trust before we can serve it."""

    pair: KeyPair
    authorities: frozenset[bytes]


def find_problem(data: SecretData, host: str, now: datetime) -> str | None:
    """Why the pair in a Secret cannot be served."""
    pair = _pair(data, "tls")
    if cause := x509.find_problem(pair, now):
        return cause
    return None if x509.is_trusted(data.get("ca.crt", b""), pair.certificate, host) else "corrupted"


def renewed(data: SecretData, host: str, now: datetime, lifetime: timedelta) -> SecretData:
    """What our own Secret should hold: `data` itself if that is valid and not due for renewal."""
    authority, authority_lifetime = _pair(data, "ca"), _CA_LIFETIME_FACTOR * lifetime
    if x509.find_problem(authority, now) or _is_due(authority, now, authority_lifetime):
        authority = x509.make_authority(now, authority_lifetime)
    elif not find_problem(data, host, now) and not _is_due(_pair(data, "tls"), now, lifetime):
        return data
    serving = x509.make_serving(authority, [host], now, lifetime)
    return {
        "ca.crt": authority.certificate,
        "ca.key": authority.key,
        "tls.crt": serving.certificate,
        "tls.key": serving.key,
    }


def _pair(data: SecretData, prefix: str) -> KeyPair:
    return KeyPair(data.get(f"{prefix}.crt", b""), data.get(f"{prefix}.key", b""))


def _is_due(pair: KeyPair, now: datetime, max_lifetime: timedelta) -> bool:
    # Use its own lifetime, or replicas with different settings would keep renewing each other's.
    own = x509.lifetime_of(pair.certificate)
    return own > max_lifetime or x509.expiry(pair.certificate) - now < own / 3


@dataclass
class CertificateReconciler:
    writer: ObjectWriter
    secret: ObjectWatch[Secret]
    host: str
    lifetime: timedelta | None
    """None if someone else manages the Secret."""
    latest: ServingCertificate | None = None
    """The last valid contents of the Secret."""

    def __post_init__(self) -> None:
        self.health = ComponentHealth("certificate", repairs=("deleted", "corrupted", "expired"))

    def reconcile(self) -> None:
        if not self.secret.synced:
            return
        now, secret = datetime.now(UTC), self.secret.value
        data = secret.data if secret else {}
        cause = find_problem(data, self.host, now) if secret else "deleted"
        if cause is None:
            self.latest = ServingCertificate(
                _pair(data, "tls"), frozenset(x509.split_bundle(data["ca.crt"]))
            )
        if self.lifetime is not None:
            desired = renewed(data, self.host, now, self.lifetime)
            if desired is not data:
                self._write(desired, secret, cause)
        elif cause is not None:
            raise Fault(
                cause,
                f"the Secret {self.secret.name} is {'missing' if secret is None else cause}: it "
                f"needs a tls.crt in date for {self.host}, its tls.key, and the issuer's ca.crt",
            )

    def _write(self, data: SecretData, existing: Secret | None, cause: str | None) -> None:
        self.writer.put(self.secret.path, data, existing, kind="Secret", type="kubernetes.io/tls")
        if cause is None or (existing is None and self.latest is None):
            new_authority = existing is None or existing.data.get("ca.crt") != data["ca.crt"]
            log.info("issued a certificate", extra={"new_ca": new_authority})
        else:
            self.health.repaired(cause, f"issued a certificate, as the Secret's was {cause}")


class CertificateRotation:
    """Rotation without a failed call: register the new CA, serve its certificate, drop the old CA.

    `now` is in seconds, on a monotonic clock.
    """

    def __init__(self) -> None:
        self.served: ServingCertificate | None = None
        self._first_seen: dict[bytes, float] = {}
        self._unneeded_since: dict[bytes, float] = {}

    def bundle(self, latest: ServingCertificate, registered: Set[bytes], now: float) -> bytes:
        """The CAs to register: those that we need, and for a while those another replica may."""
        needed = latest.authorities | (self.served or latest).authorities
        self._unneeded_since = {ca: self._unneeded_since.get(ca, now) for ca in registered - needed}
        kept = {ca for ca, since in self._unneeded_since.items() if now - since < OVERLAP_SECONDS}
        return b"".join(sorted(needed | kept))

    def advance(self, latest: ServingCertificate, trusted: Set[bytes], now: float) -> None:
        """Serve the latest certificate once that is safe. `trusted` is in every caBundle."""
        self._first_seen = {ca: self._first_seen.get(ca, now) for ca in trusted}
        if not latest.authorities <= trusted:
            return
        propagated = all(
            now - self._first_seen[ca] >= PROPAGATION_SECONDS for ca in latest.authorities
        )
        if propagated or not self._served_is_valid(trusted):
            self.served = latest

    def _served_is_valid(self, trusted: Set[bytes]) -> bool:
        return (
            self.served is not None
            and self.served.authorities <= trusted
            and x509.expiry(self.served.pair.certificate) > datetime.now(UTC)
        )
