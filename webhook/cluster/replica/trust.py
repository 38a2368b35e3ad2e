"""Changing certificates without a failed call: first be trusted, then serve, then forget."""

from collections.abc import Set
from datetime import UTC, datetime

from webhook.cluster import x509
from webhook.cluster.replica.certificates import Credentials

SETTLE_SECONDS = 3
"""For every API server to learn of a new CA before we rely on it."""
OVERLAP_SECONDS = 600
"""For every replica to leave an old CA behind, even one whose watch had died."""


class Trust:
    """`now` is in seconds, on any steady clock."""

    def __init__(self) -> None:
        self.served: Credentials | None = None
        self._first_seen: dict[bytes, float] = {}
        self._unneeded_since: dict[bytes, float] = {}

    def bundle(self, offered: Credentials, registered: Set[bytes], now: float) -> bytes:
        """The CAs to register: those that we need, and for a while those another replica may."""
        needed = offered.authorities | (self.served or offered).authorities
        self._unneeded_since = {ca: self._unneeded_since.get(ca, now) for ca in registered - needed}
        kept = {ca for ca, since in self._unneeded_since.items() if now - since < OVERLAP_SECONDS}
        return b"".join(sorted(needed | kept))

    def advance(self, offered: Credentials, trusted: Set[bytes], now: float) -> None:
        """Serve what is offered once that is safe. `trusted` is what every entry holds."""
        self._first_seen = {ca: self._first_seen.get(ca, now) for ca in trusted}
        if not offered.authorities <= trusted:
            return
        settled = all(now - self._first_seen[ca] >= SETTLE_SECONDS for ca in offered.authorities)
        if settled or not self._is_serving_well(trusted):
            self.served = offered

    def _is_serving_well(self, trusted: Set[bytes]) -> bool:
        return (
            self.served is not None
            and self.served.authorities <= trusted
            and x509.expiry(self.served.pair.certificate) > datetime.now(UTC)
        )
