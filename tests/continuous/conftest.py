import os
import subprocess

import pytest

from tests.cluster.site import ReplicaProcess
from tests.support.apiserver import eventually, free_ports
from tests.support.chart import render
from tests.support.served import PLIMSOLL


class AuditProcess(ReplicaProcess):
    """The chart's audit pod, with its arguments and its service account."""

    def __init__(self, site, values=None):
        self.page_port, self.ops_port = free_ports(2)
        self._log = site.directory / f"audit-{self.ops_port}.log"
        values = {"audit": {"intervalSeconds": 1} | (values or {})}
        spec = render(values)["Deployment/plimsoll-audit"]["spec"]["template"]["spec"]
        account = spec["serviceAccountName"]
        token = site.api.kubectl("create", "token", account, "-n", site.namespace).stdout.strip()
        kubeconfig = site.directory / "audit.kubeconfig"
        server = f"https://127.0.0.1:{site.network.port}"
        site.api.write_kubeconfig(kubeconfig, {account: {"token": token}}, server)
        ports = f"--ops-port={self.ops_port}", f"--page-port={self.page_port}"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [PLIMSOLL, *spec["containers"][0]["args"], "--host=127.0.0.1", *ports],
                env=os.environ | {"KUBECONFIG": str(kubeconfig)},
                stdout=log,
                stderr=log,
            )

    def await_passes(self, count=2):
        """By default, until a whole pass has run since now."""
        target = len(self.logged(message="audited")) + count
        eventually(lambda: self.ready and len(self.logged(message="audited")) >= target)

    def stop(self):
        self.process.terminate()
        self.process.wait(10)


@pytest.fixture
def start_audit(site):
    """Starts the audit, and waits for its first pass."""
    started = []

    def start(values=None):
        started.append(audit := AuditProcess(site, values))
        eventually(lambda: audit.ready and audit.logged(message="audited"))
        return audit

    yield start
    for audit in started:
        print(audit.log)
        audit.stop()
