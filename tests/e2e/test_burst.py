"""A replica under its real memory limit."""

import json

from tests.support.apiserver import run
from tests.support.chart import ROOT
from tests.support.objects import container, pod, review
from webhook.server.connections import MAX_CONNECTIONS

SEND = """
import ssl, sys
trust = ssl.create_default_context()
trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
for count, connect_first in ((700, False), ({at_once}, True)):
    print(dict(burst((sys.argv[1], 10250), trust, {body!r}, count, connect_first=connect_first)))
"""


def test_a_burst_of_sizeable_reviews_kills_no_replica(cluster, plimsoll, report):
    replica = plimsoll.replicas[0]
    body = json.dumps(review(pod(container(args=["x" * (117 << 10)])), namespace="default"))
    at_once = MAX_CONNECTIONS // 2  # The API server may keep the others alive.
    send = SEND.format(body=body.encode(), at_once=at_once)
    script = (ROOT / "tests/support/burst.py").read_text() + send
    # The sender shares the node's network, but not the replica's cgroup.
    beside = ("--interactive", "--rm", "--network=container:plimsoll-e2e-control-plane")
    python = ("--entrypoint=python", "plimsoll:dev", "-", replica["status"]["podIP"])

    statuses = run("docker", "run", *beside, *python, input=script).stdout

    assert statuses.splitlines() == [str({"200": 700}), str({"200": at_once})]
    assert plimsoll.replicas[0]["status"]["containerStatuses"][0]["restartCount"] == 0
    name = replica["metadata"]["name"]
    peak = cluster.kubectl("exec", "-n", "plimsoll", name, "--", "grep", "VmHWM", "/proc/1/status")
    report(f"700 reviews of 117 KiB at once: {int(peak.stdout.split()[1]) >> 10} MiB at the peak")
