"""Timings of `plimsoll check` beside conftest, of `--fix`, and of the dry run."""

import compileall
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

import webhook
from tests.support.served import PLIMSOLL
from webhook.server.dryrun.request import MAX_BODY_BYTES

COUNT = 2000

_DEPLOYMENT = """\
# Source: {name}/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  namespace: team-{team}
  labels:
    app.kubernetes.io/name: {name}
    app.kubernetes.io/version: "1.{team}.0"
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: {replicas}
  selector:
    matchLabels:
      app.kubernetes.io/name: {name}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {name}
      annotations:
        checksum/config: {checksum:064x}
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: {name}
      securityContext:
        fsGroup: 1000
        runAsNonRoot: true
      containers:
{containers}\
      volumes:
        - name: config
          configMap:
            name: {name}
"""
_CONTAINER = """\
        - name: {name}
          image: registry.example/{name}:1.{team}.0
          args: ["--listen=:{port}", "--log-level=info"]
          ports:
            - name: http
              containerPort: {port}
          env:
{env}\
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
          resources:
            requests:
              cpu: {cpu}m
              memory: {request}Mi
            limits:
              memory: {limit}Mi
{storage}\
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: config
              mountPath: /etc/{name}
"""
_VARIABLE = """\
            - name: SETTING_{}
              value: "{:.4}"
"""
# A child's peak memory starts at its parent's, so this small process stands between.
_MEASURE = """\
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(child, 0)
wall = time.perf_counter() - start
print([os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss, wall])
"""


class Cost(NamedTuple):
    seconds: float
    """Of CPU."""
    mebibytes: float
    wall_seconds: float


def deployments(count, seed=1):
    """About 2.3 KB each, like real ones. Few share their resources, and most are denied."""
    choose = random.Random(seed)
    for index in range(count):
        name, team = f"service-{index}", choose.randrange(40)
        containers = ""
        for own in [name, "proxy", "exporter"][: choose.choice([1, 1, 1, 2, 3])]:
            request = choose.randrange(2, 64) * 16
            containers += _CONTAINER.format(
                name=own,
                team=team,
                port=choose.randrange(8000, 9000),
                env="".join(
                    _VARIABLE.format(n, choose.random()) for n in range(choose.randrange(1, 9))
                ),
                cpu=choose.randrange(1, 40) * 25,
                request=request,
                limit=request * choose.choice([1, 2, 2]),
                storage="              ephemeral-storage: 1Gi\n" * choose.randrange(2),
            )
        yield _DEPLOYMENT.format(
            name=name,
            team=team,
            replicas=choose.randrange(1, 6),
            checksum=choose.getrandbits(256),
            containers=containers,
        )


def largest_body():
    """As many of them as a dry run takes."""
    text = "---\n".join(deployments(MAX_BODY_BYTES // 2000))
    return text[: text.rindex("---\n", 0, MAX_BODY_BYTES)]


def check_timings(policy, rego):
    """`{case: (our Cost, conftest's Cost)}`, once the two have agreed on what is denied."""
    conftest = ["conftest", "test", "--no-color", "--namespace", "system", "--policy", rego]
    with tempfile.TemporaryDirectory() as folder:
        paths = _write_inputs(Path(folder))
        _assert_agreement(policy, conftest, paths[f"{COUNT:,} files"])
        return {
            case: (
                cost([PLIMSOLL, "check", "--policy", policy, path], runs),
                cost([*conftest, path], runs),
            )
            for (case, path), runs in zip(paths.items(), (9, 3, 3), strict=True)
        }


def fix_timings():
    """`{count: {option: Cost}}` on one file, with plain `check` to compare."""
    timings = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, COUNT // 10, COUNT):
            (file := Path(folder, "all.yaml")).write_text("---\n".join(deployments(count)))
            timings[count] = {
                option or "check": cost([PLIMSOLL, "check", *option.split(), file], runs=1)
                for option in ("", "--format json", "--diff", "--fix")
            }
    return timings


def dry_run_timings(url):
    """`{count: seconds}` that a client waits, with the worker already running."""
    timings = {}
    with httpx.Client(timeout=60) as client:
        for count in (1, COUNT // 10, COUNT):
            waits = []
            for seed in range(4):
                body = "---\n".join(deployments(count, seed))
                started = time.perf_counter()
                response = client.post(f"{url}/dry-run", content=body)
                waits.append(time.perf_counter() - started)
                assert len(response.raise_for_status().json()["results"]) == count
            timings[count] = min(waits)
    return timings


def flood_timings(served, seconds=10, clients=4):
    """`(quiet, flooded)`: p99 of admission in seconds, without and with a flood of dry runs."""
    address = urlsplit(served.urls["webhooks"])
    connection = HTTPSConnection(address.hostname, address.port, context=served.trust)
    review = Path(__file__).parents[1].joinpath("reviews/pod-create.json").read_bytes()

    def p99():
        waits, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            started = time.perf_counter()
            connection.request("POST", "/validate", review)
            assert b'"allowed"' in connection.getresponse().read()
            waits.append(time.perf_counter() - started)
            time.sleep(0.002)
        return quantiles(waits, n=100)[-1]

    with tempfile.NamedTemporaryFile("w") as body, closing(connection), ExitStack() as flood:
        body.write(largest_body())
        body.flush()
        quiet = p99()
        # The clients would be elsewhere, so they must not take the server's core.
        curl = ["nice", "-n19", "curl", "--silent", "--data-binary", f"@{body.name}"]
        urls = f"{served.urls['dry_run']}/dry-run?request=[1-{seconds * 20}]"
        for _ in range(clients):
            client = flood.enter_context(subprocess.Popen([*curl, urls], stdout=subprocess.DEVNULL))
            flood.callback(client.kill)
        return quiet, p99()


def _write_inputs(folder):
    texts = list(deployments(COUNT))
    (folder / "one.yaml").write_text(texts[0])
    (folder / "all.yaml").write_text("---\n".join(texts))
    (folder / "each").mkdir()
    for index, text in enumerate(texts):
        (folder / "each" / f"{index}.yaml").write_text(text)
    return {
        "one small file": folder / "one.yaml",
        f"{COUNT:,} Deployments in one file": folder / "all.yaml",
        f"{COUNT:,} files": folder / "each",
    }


def _assert_agreement(policy, conftest, folder):
    """The peer fills in no defaults, so it is held to what `--strict` says of limits."""
    ours = _json([PLIMSOLL, "check", "--strict", "--format", "json", "--policy", policy, folder])
    denied = {
        result["file"]
        for result in ours["results"]
        if any("request is not set" not in each["problem"] for each in result["violations"])
    }
    theirs = _json([*conftest, "--output", "json", folder])
    assert denied == {each["filename"] for each in theirs if each.get("failures")}


def _json(command):
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def cost(command, runs):
    """The least of several runs."""
    # An installed package has its bytecode, even where Python is told not to write any.
    compileall.compile_dir(Path(webhook.__file__).parent, quiet=1)
    measured = [_json([sys.executable, "-S", "-c", _MEASURE, *command]) for _ in range(runs)]
    status, seconds, kibibytes, _ = min(measured, key=lambda run: run[1])
    assert status in (0, 1), command
    return Cost(seconds, kibibytes / 1024, min(run[3] for run in measured))
