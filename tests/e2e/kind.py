"""The kind cluster that `make e2e` creates, and Plimsoll's release on it."""

import json
import secrets
import ssl
from base64 import b64decode

import httpx

from tests.support.apiserver import eventually, run
from tests.support.chart import CHART, ROOT, helm
from tests.support.traffic import CONFIGURATIONS, decision_for, metric

KUBECONFIG = ROOT / "build/plimsoll-e2e.kubeconfig"
"""Not the one in the environment: these tests must never meet anybody's real cluster."""


class Cluster:
    def __init__(self, directory):
        self.kubeconfig = KUBECONFIG
        self.namespaces = []
        config = json.loads(self.kubectl("config", "view", "--raw", "--minify", "-ojson").stdout)
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        context = ssl.create_default_context(
            cadata=b64decode(server["certificate-authority-data"]).decode()
        )
        identity = directory / "client.pem"
        identity.write_bytes(
            b64decode(user["client-certificate-data"]) + b64decode(user["client-key-data"])
        )
        context.load_cert_chain(identity)
        self.http = httpx.Client(
            base_url=server["server"], verify=context, timeout=60, trust_env=False
        )

    def kubectl(self, *arguments, **options):
        return run("kubectl", f"--kubeconfig={KUBECONFIG}", *arguments, **options)

    def make_namespace(self, name=None, labels=None):
        """Create a namespace that can take pods, and return its name. The test's end deletes it."""
        name = name or f"test-{secrets.token_hex(4)}"
        body = {"metadata": {"name": name, "labels": labels or {}}}
        self.http.post("/api/v1/namespaces", json=body).raise_for_status()
        self.namespaces.append(name)
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        eventually(lambda: self.http.get(account).is_success)
        return name

    def apply(self, namespace, manifest, **options):
        return self.kubectl("apply", "-n", namespace, "-f", "-", input=manifest, **options)

    def pods(self, namespace, selector=""):
        path = f"/api/v1/namespaces/{namespace}/pods"
        return self.http.get(path, params={"labelSelector": selector}).json()["items"]

    def running(self, namespace, app):
        """Wait for a running pod of this app, and return it."""

        def find():
            pods = self.pods(namespace, f"app={app}")
            staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
            return next((pod for pod in staying if pod["status"]["phase"] == "Running"), None)

        return eventually(find, timeout=180, interval=0.5)


class Release:
    def __init__(self, cluster):
        self.cluster = cluster

    def helm(self, *arguments, **options):
        return helm(f"--kubeconfig={KUBECONFIG}", "--namespace=plimsoll", *arguments, **options)

    def upgrade(self, values=None, *, chart=CHART, wait=True, check=True):
        """Install or upgrade, with these values and otherwise the defaults."""
        flags = ["--install", "--create-namespace", "--values=-", *(["--wait"] if wait else [])]
        values = {"image": {"tag": "dev"}} | (values or {})
        return self.helm("upgrade", "plimsoll", chart, *flags, input=values, check=check)

    def switch_off(self):
        """The emergency switch."""
        kinds = "validatingwebhookconfiguration,mutatingwebhookconfiguration"
        self.cluster.kubectl("delete", kinds, "-l", "app.kubernetes.io/name=plimsoll")

    def uninstall(self):
        self.helm("uninstall", "plimsoll", "--ignore-not-found", "--wait")

    @property
    def values(self):
        """None if it is not installed."""
        done = self.helm("get", "values", "plimsoll", "-ojson", check=False)
        return json.loads(done.stdout) if done.returncode == 0 else None

    @property
    def is_registered(self):
        return any(self.cluster.http.get(path).is_success for path in CONFIGURATIONS.values())

    @property
    def replicas(self):
        return self.cluster.pods("plimsoll", "app.kubernetes.io/component=webhook")

    def settle(self, count=2):
        """Wait until the rollout is over, and the last old replica has gone."""
        self.cluster.kubectl("rollout", "status", "-n", "plimsoll", "deployment/plimsoll")
        eventually(lambda: len(self.replicas) == count, timeout=120, interval=0.5)

    def await_decision(self, namespace, expected):
        eventually(
            lambda: decision_for(self.cluster, namespace) == expected, timeout=120, interval=0.2
        )

    def metrics(self, name, **labels):
        """Its value on each replica."""
        names = (replica["metadata"]["name"] for replica in self.replicas)
        paths = (f"/api/v1/namespaces/plimsoll/pods/{each}:9090/proxy/metrics" for each in names)
        return [metric(self.cluster.http.get(path).text, name, **labels) for path in paths]
