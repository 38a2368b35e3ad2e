"""A provider with no cluster: a policy file and certificate files, each reloaded on change."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from threading import Event, Thread

from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests.reader import read_file
from webhook.policy.load import MAX_POLICY_BYTES, default_policy, parse_policy
from webhook.replica import x509
from webhook.server import metrics

_POLL_SECONDS = 0.2
_MAX_NAME_LENGTH = 63
_cached_namespace = lru_cache(maxsize=16384)(Namespace.named)
log = logging.getLogger(__name__)


class Standalone:
    """Every namespace is enforced, and has neither labels nor LimitRanges."""

    ready = True
    _last_read: bytes | str
    """What the policy file last held, or why it could not be read."""
    _last_parsed: bytes | str

    def __init__(
        self, policy_file: str | None, tls_files: tuple[str, str] | None, host: str
    ) -> None:
        self._policy_file = policy_file
        self._tls_files = tls_files
        self.policy = default_policy()
        if policy_file:
            self._last_parsed = self._last_read = read_file(policy_file, MAX_POLICY_BYTES)
            self.policy = parse_policy(self._last_read, policy_file)
        self.certificate = _read_pair(tls_files) if tls_files else _self_signed(host)

    def namespace(self, name: str) -> Namespace:
        return _cached_namespace(name) if len(name) <= _MAX_NAME_LENGTH else Namespace.named(name)

    def new_namespace(self, name: str) -> Namespace:
        return Namespace.named(name)

    async def fetch_namespace(self, name: str) -> Namespace:
        return self.namespace(name)

    def start(self, stop: Event) -> None:
        Thread(target=self._watch_files, args=[stop], daemon=True).start()

    def _watch_files(self, stop: Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            if self._policy_file:
                self._reload_policy(self._policy_file)
            if self._tls_files:
                # The files may be absent while they are replaced. The expiry metric shows a stall.
                with suppress(InputError):
                    self.certificate = _read_pair(self._tls_files)

    def _reload_policy(self, name: str) -> None:
        before = self._last_read
        try:
            self._last_read = read_file(name, MAX_POLICY_BYTES)
        except InputError as error:
            self._last_read = str(error)
        # Half of a file can be a valid and laxer policy, so wait until it has stopped changing.
        if self._last_read != before or self._last_read == self._last_parsed:
            return
        self._last_parsed = self._last_read
        try:
            if isinstance(self._last_read, str):
                raise InputError(self._last_read)
            self.policy = parse_policy(self._last_read, name)
        except InputError as error:
            metrics.POLICY_FILE_ERRORS.inc()
            log.error("keeping the last good policy", extra={"cause": str(error)})
        else:
            log.info("policy loaded", extra={"digest": self.policy.digest})


def _read_pair(files: tuple[str, str]) -> x509.KeyPair:
    return x509.KeyPair(*(read_file(file, 1 << 20) for file in files))


def _self_signed(host: str) -> x509.KeyPair:
    now, lifetime = datetime.now(UTC), timedelta(days=365)
    hosts = list(dict.fromkeys(["localhost", "127.0.0.1", "::1", host or "localhost"]))
    return x509.make_serving(x509.make_authority(now, lifetime), hosts, now, lifetime)
