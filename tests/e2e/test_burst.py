"""A replica under its real memory limit."""

import json

from tests.support.apiserver import run
from tests.support.chart import ROOT
from tests.support.objects import container, pod, review

SEND = """
import ssl, sys
trust = ssl.create_default_context()
trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
for connect_first in (False, True):
    print(dict(burst((sys.argv[1], 10250), trust, {body!r}, 700, connect_first=connect_first)))
"""


def test_a_burst_of_sizeable_reviews_kills_no_replica(cluster, plimsoll, report):
    replica = plimsoll.replicas[0]
    body = json.dumps(review(pod(container(args=["x" * (117 << 10)])), namespace="default"))
    script = (ROOT / "tests/support/burst.py").read_text() + SEND.format(body=body.encode())
    # The sender shares the node's network, but not the replica's cgroup.
    beside = ("--interactive", "--rm", "--network=container:plimsoll-e2e-control-plane")
    python = ("--entrypoint=python", "plimsoll:dev", "-", replica["status"]["podIP"])

    statuses = run("docker", "run", *beside, *python, input=script).stdout

    assert statuses.splitlines() == ["{'200': 700}"] * 2
    assert plimsoll.replicas[0]["status"]["containerStatuses"][0]["restartCount"] == 0
    name = replica["metadata"]["name"]
    peak = cluster.kubectl("exec", "-n", "plimsoll", name, "--", "grep", "VmHWM", "/proc/1/status")
    report(f"700 reviews of 117 KiB at once: {int(peak.stdout.split()[1]) >> 10} MiB at the peak")
