"""A real `plimsoll serve` process on free loopback ports."""

import json
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from tests.support.apiserver import eventually
from tests.support.objects import policy, policy_document
from tests.support.traffic import metric
from webhook.replica import x509

PLIMSOLL = Path(sys.executable).with_name("plimsoll")


def write_pair(directory, authority=None):
    """Write tls.crt and tls.key for loopback, and return the CA that signed them."""
    now, lifetime = datetime.now(UTC), timedelta(days=2)
    authority = authority or x509.make_authority(now, lifetime)
    pair = x509.make_serving(authority, ["127.0.0.1", "localhost"], now, lifetime)
    (directory / "tls.crt").write_bytes(pair.certificate)
    (directory / "tls.key").write_bytes(pair.key)
    return authority


class Served:
    """`urls` has the keys `webhooks`, `dry_run` and `ops`. `http` trusts its certificate."""

    def __init__(self, directory, spec=None, *flags, prefix=()):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.policy_file = directory / "policy.yaml"
        self.policy_file.write_text(json.dumps(policy_document(spec)))
        self.authority = write_pair(directory)
        self.trust = ssl.create_default_context(cadata=self.authority.certificate.decode())
        self._command = [
            *prefix, PLIMSOLL, "serve", "--port=0", "--ops-port=0", "--dry-run-port=0",
            "--policy=policy.yaml", "--tls-cert=tls.crt", "--tls-key=tls.key", *flags,
        ]  # fmt: skip

    def __enter__(self):
        with (self.directory / "log").open("wb") as log:
            self.process = subprocess.Popen(self._command, cwd=self.directory, stderr=log)
        self.http = httpx.Client(verify=self.trust, timeout=60, trust_env=False)
        try:
            (self.urls,) = eventually(self._announced)
            eventually(lambda: self.http.get(f"{self.urls['ops']}/readyz").is_success)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()

    @property
    def address(self):
        """Of the admission port."""
        return "127.0.0.1", int(self.urls["webhooks"].rpartition(":")[2])

    def send_review(self, webhook, review):
        """The response to a review."""
        response = self.http.post(f"{self.urls['webhooks']}/{webhook}", json=review)
        return response.raise_for_status().json()["response"]

    def use(self, spec):
        """Rewrite the policy file, and wait until the policy is in force."""
        self.policy_file.write_text(json.dumps(policy_document(spec)))
        eventually(lambda: self.metric("plimsoll_policy_info", digest=policy(spec).digest))

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return metric(self.http.get(f"{self.urls['ops']}/metrics").text, name, **labels)

    def logged(self, message):
        *lines, _unfinished = (self.directory / "log").read_text().split("\n")
        return [entry for entry in map(json.loads, lines) if entry["message"] == message]

    def _announced(self):
        if self.process.poll() is not None:
            raise RuntimeError((self.directory / "log").read_text())
        return self.logged("serving")
