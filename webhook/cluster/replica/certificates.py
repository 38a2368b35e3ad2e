"""The Secret through which replicas share a certificate: made, renewed and mended."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from webhook.cluster import x509
from webhook.cluster.objects import Secret
from webhook.cluster.replica.faults import Fault, Part, log
from webhook.cluster.replica.store import Store
from webhook.cluster.replica.watch import Watched
from webhook.cluster.x509 import Pair

_AUTHORITY_LIFETIMES = 10

Data = Mapping[str, bytes]


class Credentials(NamedTuple):
    """A pair to serve, and the CAs that an API server must trust before it is."""

    pair: Pair
    authorities: frozenset[bytes]


def flaw(data: Data, host: str, now: datetime) -> str | None:
    """Why the pair in a Secret cannot be served."""
    pair = _pair(data, "tls")
    if cause := x509.flaw(pair, now):
        return cause
    return None if x509.vouches(data.get("ca.crt", b""), pair.certificate, host) else "corrupted"


def renewed(data: Data, host: str, now: datetime, lifetime: timedelta) -> Data:
    """What our own Secret should hold: `data` itself while that is sound and young enough."""
    authority, authority_lifetime = _pair(data, "ca"), _AUTHORITY_LIFETIMES * lifetime
    if x509.flaw(authority, now) or _is_due(authority, now, authority_lifetime):
        authority = x509.make_authority(now, authority_lifetime)
    elif not flaw(data, host, now) and not _is_due(_pair(data, "tls"), now, lifetime):
        return data
    serving = x509.make_serving(authority, [host], now, lifetime)
    return {
        "ca.crt": authority.certificate,
        "ca.key": authority.key,
        "tls.crt": serving.certificate,
        "tls.key": serving.key,
    }


def _pair(data: Data, stem: str) -> Pair:
    return Pair(data.get(f"{stem}.crt", b""), data.get(f"{stem}.key", b""))


def _is_due(pair: Pair, now: datetime, longest: timedelta) -> bool:
    # By its own lifetime, or replicas with different settings would renew in turn without end.
    own = x509.lifetime_of(pair.certificate)
    return own > longest or x509.expiry(pair.certificate) - now < own / 3


class Certificates:
    """`lifetime` is None where someone else fills the Secret."""

    def __init__(
        self, store: Store, secret: Watched[Secret], host: str, lifetime: timedelta | None
    ) -> None:
        self.part = Part("certificate", repairs=("deleted", "corrupted", "expired"))
        self.offered: Credentials | None = None
        """The last sound contents of the Secret."""
        self._store = store
        self._secret = secret
        self._host = host
        self._lifetime = lifetime

    def tend(self) -> None:
        if not self._secret.synced:
            return
        now, secret = datetime.now(UTC), self._secret.value
        data = secret.data if secret else {}
        cause = flaw(data, self._host, now) if secret else "deleted"
        if cause is None:
            self.offered = Credentials(_pair(data, "tls"), frozenset(x509.split(data["ca.crt"])))
        if self._lifetime is not None:
            wanted = renewed(data, self._host, now, self._lifetime)
            if wanted is not data:
                self._write(wanted, secret, cause)
        elif cause is not None:
            raise Fault(
                cause,
                f"the Secret {self._secret.name} is {'missing' if secret is None else cause}: it "
                f"needs a tls.crt in date for {self._host}, its tls.key, and the issuer's ca.crt",
            )

    def _write(self, data: Data, over: Secret | None, cause: str | None) -> None:
        self._store.put(self._secret.path, data, over, kind="Secret", type="kubernetes.io/tls")
        if cause is None or (over is None and self.offered is None):
            new_authority = over is None or over.data.get("ca.crt") != data["ca.crt"]
            log.info("issued a certificate", extra={"new_ca": new_authority})
        else:
            self.part.repaired(cause, f"issued a certificate, as the Secret's was {cause}")
