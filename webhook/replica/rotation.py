"""Rotation without a failed call: register the new CA, serve its certificate, drop the old CA."""

from collections.abc import Set
from datetime import UTC, datetime

from webhook.replica import x509
from webhook.replica.certificates import ServingCertificate

PROPAGATION_SECONDS = 3
"""Time for every API server to learn of a new CA before we rely on it."""
OVERLAP_SECONDS = 600
"""Time for every replica to stop using an old CA, even one whose watch had died."""


class CertificateRotation:
    """`now` is in seconds, on a monotonic clock."""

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
