"""The chart on a bare API server. Local processes play its pods, with its flags and its RBAC."""

import json
import os
import ssl
import subprocess
from base64 import b64decode, b64encode
from contextlib import suppress

import httpx

from tests.cluster.relay import Relay
from tests.support.apiserver import eventually, free_ports
from tests.support.chart import render
from tests.support.served import PLIMSOLL
from tests.support.traffic import CONFIGURATIONS, MERGE, ca_bundle, decision_for, metric, try_pod

# Even for plain HTTP, httpx would otherwise load every public CA on each call.
_TRUST_NOBODY = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class ReplicaProcess:
    """One replica."""

    def __init__(self, site):
        self.port, self.ops_port = free_ports(2)
        self._log = site.directory / f"replica-{self.port}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [
                    PLIMSOLL,
                    *site.arguments,
                    "--host=127.0.0.1",
                    f"--port={self.port}",
                    f"--ops-port={self.ops_port}",
                    "--dry-run-port=0",
                ],
                env=os.environ | {"KUBECONFIG": str(site.kubeconfig)},
                stdout=log,
                stderr=log,
            )

    def get(self, path):
        url = f"http://127.0.0.1:{self.ops_port}{path}"
        return httpx.get(url, verify=_TRUST_NOBODY, trust_env=False, timeout=30)

    @property
    def ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the replica exited:\n{self.log}")
        with suppress(httpx.TransportError):
            return self.get("/readyz").is_success
        return False

    @property
    def log(self):
        return self._log.read_text()

    def metric(self, name, **labels):
        return metric(self.get("/metrics").text, name, **labels)

    def logged(self, **fields):
        lines = self.log.split("\n")[:-1]
        return [line for line in map(json.loads, lines) if fields.items() <= line.items()]

    def reported(self, name, part, cause):
        """Whether a log line and a metric both name this cause."""
        return self.logged(part=part, cause=cause) and self.metric(name, part=part, cause=cause)


class LocalInstall:
    def __init__(self, api, directory):
        self.api = api
        self.http = api.http
        self.directory = directory
        self.namespace = api.make_namespace()
        self.host = f"plimsoll.{self.namespace}.svc"
        self.replicas = []
        self.service = Relay()
        self.network = Relay(api.port)
        """Between the replicas and the API server."""
        self.kubeconfig = directory / "kubeconfig"
        self.token_file = directory / "token"
        credentials = {"plimsoll": {"tokenFile": str(self.token_file)}}
        api.write_kubeconfig(self.kubeconfig, credentials, f"https://127.0.0.1:{self.network.port}")

    def close(self):
        for replica in self.replicas:
            print(replica.log)
        self.kill()
        self.service.close()
        self.network.close()
        for path in CONFIGURATIONS.values():
            self.http.delete(path)
        # The API server follows a moment later, and would refuse the next test's first pod.
        eventually(lambda: "failed calling webhook" not in try_pod(self, "default").text)

    def apply(self, values=None, check=True):
        objects = render(values, "--skip-tests", namespace=self.namespace)
        deployment = objects.pop("Deployment/plimsoll")
        self.arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        # The API server dials this name, yet still expects the Service's in the certificate.
        objects["Service/plimsoll"]["spec"] = {"type": "ExternalName", "externalName": "localhost"}
        for each in objects.values():
            for entry in each.get("webhooks", ()):
                entry["clientConfig"]["service"]["port"] = self.service.port
        items = {"apiVersion": "v1", "kind": "List", "items": list(objects.values())}
        done = self.api.kubectl("apply", "--server-side", "-f", "-", input=items, check=check)
        if not self.token_file.exists():
            self.issue_token()
        return done

    def issue_token(self, *flags):
        token = self.api.kubectl("create", "token", "plimsoll", "-n", self.namespace, *flags)
        self.token_file.write_text(token.stdout)

    def launch(self, count=1):
        new = [ReplicaProcess(self) for _ in range(count)]
        self.replicas += new
        return new

    def start(self, count=1):
        """Launch replicas, and route to each once it is ready. Returns the first."""
        new = self.launch(count)
        for replica in new:
            eventually(lambda replica=replica: replica.ready)
            self.service.ports.append(replica.port)
        return new[0]

    def install(self, values=None, replicas=1):
        """Apply, start, and wait until `shop`, a new namespace, is enforced. Returns a replica."""
        self.apply(values)
        replica = self.start(replicas)
        eventually(lambda: replica.metric("plimsoll_registered"))
        self.shop = self.api.make_namespace()
        self.await_decision(self.shop, "denied")
        return replica

    def kill(self, *replicas):
        """These, or all."""
        for replica in replicas or list(self.replicas):
            self.replicas.remove(replica)
            with suppress(ValueError):
                self.service.ports.remove(replica.port)
            replica.process.kill()
            replica.process.wait()

    def await_decision(self, namespace, expected):
        def reached():
            assert decision_for(self, namespace) == expected
            return True

        eventually(reached)

    def path(self, *parts):
        return "/".join([f"/api/v1/namespaces/{self.namespace}", *parts])

    def data(self, config_map):
        return self.http.get(self.path("configmaps", config_map)).json().get("data")

    def patch(self, path, change):
        return self.http.patch(path, json=change, headers=MERGE)

    def secret(self, name="plimsoll-tls"):
        data = self.http.get(self.path("secrets", name)).json().get("data", {})
        return {key: b64decode(value) for key, value in data.items()}

    def put_secret(self, data, name="plimsoll-tls"):
        encoded = {key: b64encode(value).decode() for key, value in data.items()}
        body = {"metadata": {"name": name}, "data": encoded}
        if self.patch(self.path("secrets", name), body).status_code == 404:
            self.http.post(self.path("secrets"), json=body).raise_for_status()

    def trust(self):
        """A TLS context that trusts what the API server is reported to."""
        return ssl.create_default_context(cadata=b64decode(ca_bundle(self)).decode())

    def configuration(self, kind="validating"):
        return self.http.get(CONFIGURATIONS[kind]).json()
