"""A source with no cluster: a policy file and certificate files, each reloaded on change."""

import logging
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from threading import Event, Thread

from webhook.cluster import x509
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests.reader import read_file
from webhook.policy.load import MAX_POLICY_BYTES, default_policy, parse_policy
from webhook.server import metrics

_POLL_SECONDS = 0.2
_LONGEST_NAME = 63
_named = lru_cache(maxsize=16384)(Namespace.named)
log = logging.getLogger(__name__)


class Standalone:
    """Every namespace is enforced, and has neither labels nor LimitRanges."""

    ready = True
    _seen: bytes | str
    """What the policy file last held, or why it could not be read."""
    _tried: bytes | str

    def __init__(
        self, policy_file: str | None, tls_files: tuple[str, str] | None, host: str
    ) -> None:
        self._policy_file = policy_file
        self._tls_files = tls_files
        self._stop = Event()
        self.policy = default_policy()
        if policy_file:
            self._tried = self._seen = read_file(policy_file, most=MAX_POLICY_BYTES)
            self.policy = parse_policy(self._seen, policy_file)
        self.certificate = self._read_pair(tls_files) if tls_files else _self_signed(host)

    def namespace(self, name: str) -> Namespace:
        return _named(name) if len(name) <= _LONGEST_NAME else Namespace.named(name)

    async def look_up(self, name: str) -> Namespace:
        return self.namespace(name)

    def start(self) -> None:
        Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _follow(self) -> None:
        while not self._stop.wait(_POLL_SECONDS):
            if self._policy_file:
                self._reload_policy(self._policy_file)
            if self._tls_files:
                try:
                    self.certificate = self._read_pair(self._tls_files)
                except InputError:
                    continue  # They are being replaced. The expiry metric tells if they never are.

    def _reload_policy(self, name: str) -> None:
        before = self._seen
        try:
            self._seen = read_file(name, most=MAX_POLICY_BYTES)
        except InputError as error:
            self._seen = str(error)
        # Half of a file can be a valid and laxer policy, so wait until it has stopped changing.
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            if isinstance(self._seen, str):
                raise InputError(self._seen)
            self.policy = parse_policy(self._seen, name)
        except InputError as error:
            metrics.POLICY_FILE_ERRORS.inc()
            log.error("keeping the last good policy", extra={"cause": str(error)})
        else:
            log.info("policy loaded", extra={"digest": self.policy.digest})

    @staticmethod
    def _read_pair(files: tuple[str, str]) -> x509.Pair:
        return x509.Pair(*(read_file(file, most=1 << 20) for file in files))


def _self_signed(host: str) -> x509.Pair:
    now, lifetime = datetime.now(UTC), timedelta(days=365)
    hosts = list(dict.fromkeys(["localhost", "127.0.0.1", "::1", host or "localhost"]))
    return x509.make_serving(x509.make_authority(now, lifetime), hosts, now, lifetime)
