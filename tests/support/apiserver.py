"""A real etcd and kube-apiserver on loopback.

No controllers, scheduler or kubelet run: pods stay Pending, Deployments make no pods, and deleted
namespaces stay Terminating. Register webhooks by `clientConfig.url`.

    with ApiServer(tmp_path) as api:
        api.make_namespace("shop")
        api.kubectl("apply", "-n", "shop", "-f", "-", input=manifest)
"""

import json
import os
import random
import secrets
import socket
import ssl
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

import httpx

from tests.support.programs import require_all
from webhook.replica import x509

HOW = "conda-forge has it as kubernetes-server"
PROGRAMS = {
    "etcd": "conda-forge has it",
    "kube-apiserver": HOW,
    "kubectl": "conda-forge has it as kubernetes-client",
}
USERS = {"admin": "system:masters", "developer": "developers", "node": "system:nodes"}
"""Contexts of the kubeconfig. `developer` may do nothing until a test binds a role to it."""


# Below the range that the kernel hands out, where any outgoing connection could take a port
# between our choosing it and its server binding it.
# For the same reason, no two of pytest's workers draw the same port.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
_OWN_PORTS = range(20_000 + _WORKER, 32_000, _WORKERS)
_PORTS = cycle(random.sample(_OWN_PORTS, len(_OWN_PORTS)))


def free_ports(count):
    return list(islice(filter(_is_free, _PORTS), count))


def _is_free(port):
    with socket.socket() as probe, suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def eventually(probe, timeout=60, interval=0.05):
    """Poll until `probe` gives something true, and return that. A failed assertion is retried."""
    start = time.monotonic()
    while True:
        waited = time.monotonic() - start
        late = waited > timeout
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
        except AssertionError:
            if late:
                raise
            # A long wait must not take the CPU from what it waits for.
            time.sleep(max(interval, min(waited / 20, 0.5)))
        else:
            return result


def run(*command, input=None, check=True, timeout=300):
    """Run a program for its text output. With `check`, a failure shows what it said."""
    done = subprocess.run(
        [str(word) for word in command],
        input=input if input is None or isinstance(input, str) else json.dumps(input),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, f"{done.args}:\n{done.stdout}{done.stderr}"
    return done


class ApiServer:
    """An empty cluster. `flags` go to kube-apiserver; `http` is an httpx client of `admin`."""

    def __init__(self, directory, flags=()):
        require_all(PROGRAMS)
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.flags = list(flags)
        self.port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{self._etcd_port}"
        self.kubeconfig = directory / "kubeconfig"
        self.ca_file = directory / "ca.crt"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self._processes = {}
        self._write_credentials()
        self.http = self.client(self.tokens["admin"])

    def __enter__(self):
        try:
            self._start_etcd()
            self.start()
            self._add_service_account("default")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        for program in reversed(list(self._processes)):
            self._kill(program)

    def start(self):
        """Start kube-apiserver and wait until it is ready."""
        self._launch(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            "--allow-privileged",
            *self.flags,
        )
        eventually(self._is_ready, timeout=180, interval=0.2)

    def stop(self):
        """Kill kube-apiserver. What it stored is there again after `start`."""
        self._kill("kube-apiserver")

    def restart(self):
        self.stop()
        self.start()

    def client(self, token):
        """A new httpx client, for the caller to close."""
        return httpx.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cafile=self.ca_file),
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
        )

    def kubectl(self, *arguments, user="admin", **options):
        """Run kubectl. `input` is text, or an object to send as JSON; see `run`."""
        return run(
            "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.directory / 'cache'}",
            f"--context={user}",
            *arguments,
            **options,
        )

    def make_namespace(self, name=None, labels=None):
        """Create a namespace that can take pods, and return its name."""
        name = name or f"test-{secrets.token_hex(4)}"
        body = {"metadata": {"name": name, "labels": labels or {}}}
        self.http.post("/api/v1/namespaces", json=body).raise_for_status()
        self._add_service_account(name)
        return name

    def write_kubeconfig(self, path, users, server=None):
        """A kubeconfig with a context for each of `users`, a map of names to credentials."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": next(iter(users)),
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": user} for name, user in users.items()],
            "contexts": [
                {"name": name, "context": {"cluster": "test", "user": name}} for name in users
            ],
        }
        path.write_text(json.dumps(config))

    def _add_service_account(self, namespace):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        self.http.post(path, json={"metadata": {"name": "default"}}).raise_for_status()

    def _write_credentials(self):
        now, lifetime = datetime.now(UTC), timedelta(days=7)
        authority = x509.make_authority(now, lifetime)
        serving = x509.make_serving(authority, ["127.0.0.1", "localhost"], now, lifetime)
        self.ca_file.write_bytes(authority.certificate)
        (self.directory / "server.crt").write_bytes(serving.certificate)
        (self.directory / "server.key").write_bytes(serving.key)
        names = {user: user for user in USERS} | {"node": "system:node:node"}
        (self.directory / "tokens.csv").write_text(
            "".join(f"{self.tokens[u]},{names[u]},{u},{group}\n" for u, group in USERS.items())
        )
        users = {user: {"token": token} for user, token in self.tokens.items()}
        self.write_kubeconfig(self.kubeconfig, users)

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{self._peer_port}"
        self._launch(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # A lone member still waits for an election, which takes up to a second by default.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )

    def _launch(self, program, *arguments):
        with (self.directory / f"{program}.log").open("ab") as log:
            self._processes[program] = subprocess.Popen(
                [program, *arguments],
                cwd=self.directory,
                env=os.environ | {"GOGC": "400"},  # Less collecting: a fifth less CPU to start.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _kill(self, program):
        # Open watches would hold a graceful shutdown for up to a minute.
        process = self._processes.pop(program)
        process.kill()
        process.wait()

    def _is_ready(self):
        for program, process in self._processes.items():
            if process.poll() is not None:
                log = (self.directory / f"{program}.log").read_text()
                raise RuntimeError(f"{program} exited:\n{log[-2000:]}")
        try:
            paths = ("/readyz", "/api/v1/namespaces/default")
            return all(self.http.get(path).is_success for path in paths)
        except httpx.TransportError:
            return False
