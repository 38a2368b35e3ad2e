"""The webhooks beside OPA, on the same checks."""

import copy
import json
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import yaml

from tests.bench.load import FIRST, PINNED, Load, load, resident_mib
from tests.support.apiserver import eventually, free_ports
from tests.support.objects import patched
from tests.support.served import Served

POLICY, REGO = (Path(__file__).with_name(f"peer-policy.{end}") for end in ("yaml", "rego"))
SPEC = yaml.safe_load(POLICY.read_text())["spec"]
ROUNDS, NAMESPACES = 3, 5000


def captured(name):
    return json.loads((Path(__file__).parents[1] / "reviews" / f"{name}.json").read_text())


def changed(review, change):
    review = copy.deepcopy(review)
    change(review["request"])
    return review


def _unique(request):
    """Every container of every review gets amounts of memory never seen before."""
    spec = request["object"]["spec"]
    for index, container in enumerate(spec["containers"] + spec["initContainers"]):
        requests, limits = container["resources"]["requests"], container["resources"]["limits"]
        gap = 0 if requests["memory"] == limits["memory"] else 5
        requests["memory"], limits["memory"] = f"@N@{index}Ki", f"@N@{index + gap}Ki"


def _unequal(request):
    """A person's pod that has its defaults, and one violation in each container."""
    del request["object"]["metadata"]["ownerReferences"]
    spec = request["object"]["spec"]
    for container in spec["containers"] + spec["initContainers"]:
        container["resources"]["requests"]["memory"] = "16Mi"


def _containers(count):
    def change(request):
        spec = request["object"]["spec"]
        spec["containers"] = [spec["containers"][0] | {"name": f"app-{n}"} for n in range(count)]
        spec["containers"][0] = copy.deepcopy(spec["containers"][0])
        for side in spec["containers"][0]["resources"].values():
            side["memory"] = "@N@0Ki"

    return change


def _padded(size):
    def change(request):
        env = [{"name": f"SETTING_{n}", "value": "x" * 160} for n in range(size // 200)]
        request["object"]["spec"]["containers"][0]["env"] = env

    return change


def _update(request):
    request["operation"], request["oldObject"] = "UPDATE", copy.deepcopy(request["object"])
    request["object"]["spec"]["template"]["spec"]["containers"][0]["image"] += "-next"


def cases():
    """`(name, webhook, review, whether OPA does the same job)`."""
    sound, unsound = captured("pod-create-compliant"), captured("pod-create")
    ordinary = [
        ("`/validate`, allowed", "validate", sound),
        ("`/validate`, denied", "validate", changed(sound, _unequal)),
        ("`/validate`, denied for a lost patch", "validate", unsound),
        ("`/mutate`, nothing to do", "mutate", sound),
        ("`/mutate`, patched", "mutate", unsound),
    ]
    for name, webhook, review in ordinary:
        yield name, webhook, review, True
    for name, webhook, review in ordinary:
        yield f"{name}, no two alike", webhook, changed(review, _unique), True
    for count in (5, 50):
        yield (
            f"{count} containers, no two alike",
            "validate",
            changed(sound, _containers(count)),
            True,
        )
    for size, name in ((100_000, "100 kB"), (1_000_000, "1 MB")):
        yield f"A review of {name}", "validate", changed(sound, _padded(size)), True
    yield "A Deployment UPDATE", "validate", changed(captured("deployment-create"), _update), False


@contextmanager
def opa(served):
    """Its process and URL. It borrows the other server's certificate."""
    (port,) = free_ports(1)
    flags = ["--skip-version-check", f"--addr=127.0.0.1:{port}"]
    flags += ["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]
    command, url = [*PINNED, "opa", "run", "--server", *flags, REGO], f"https://127.0.0.1:{port}/"

    def is_up():
        with suppress(httpx.TransportError):
            return served.http.get(f"{url}health").is_success

    with (
        (served.directory / "opa.log").open("wb") as log,
        subprocess.Popen(command, cwd=served.directory, stderr=log) as process,
    ):
        try:
            eventually(is_up)
            yield process, url
        finally:
            process.terminate()


def _assert_agreement(served, peer_url, webhook, text):
    review = json.loads(text.replace("@N@", str(FIRST - 1)))
    if webhook == "mutate":
        request = review["request"]
        request["object"] = patched(request["object"], served.send_review("mutate", review))
    ours, theirs = (
        served.send_review("validate", review),
        served.http.post(peer_url, json=review).json(),
    )
    assert ours["allowed"] == theirs["response"]["allowed"]


@contextmanager
def _paused(process):
    """The two share a core, and one still tidying up would stall the other."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def _middle(loads):
    return Load(*map(median, zip(*loads, strict=True)))


def beside_opa(directory):
    """`(name, our Load, OPA's Load or None)`. The two take turns, so that noise hits both."""
    with Served(directory, SPEC, prefix=PINNED) as served, opa(served) as (peer, peer_url):
        for number, (name, webhook, review, comparable) in enumerate(cases()):
            text, ours, theirs = json.dumps(review, separators=(",", ":")), [], []
            if comparable:
                _assert_agreement(served, peer_url, webhook, text)
            for turn in range(ROUNDS):
                first = FIRST + (number * ROUNDS + turn) * 20_000 % 700_000
                url = f"{served.urls['webhooks']}/{webhook}"
                with _paused(peer):
                    ours.append(load(served.process.pid, url, text, first=first))
                if comparable:
                    with _paused(served.process):
                        theirs.append(load(peer.pid, peer_url, text, first=first))
            yield name, _middle(ours), _middle(theirs) if comparable else None


def busy_policy():
    """100 overrides and 100 exceptions, with every kind of match."""

    def match(n):
        return [
            {"namespaces": [f"team-{FIRST + n * 37}"]},
            {"namespaces": [f"team-1{n % 50:02}*"], "containers": ["proxy", f"agent-{n}"]},
            {"images": [f"registry.example.com/team-{n}/*"]},
            {"podSelector": {"matchLabels": {"app.kubernetes.io/name": f"service-{n}"}}},
            {"namespaceSelector": {"matchLabels": {"team": str(n)}}, "roles": ["init"]},
        ][n % 5]

    limits = ({"memory": {"limit": {"max": f"{8 + n}Gi"}}} for n in range(100))
    return SPEC | {
        "overrides": [{"match": match(n), "containers": each} for n, each in enumerate(limits)],
        "exceptions": [
            {"match": match(n), "rules": ["maximum"], "expires": "2999-01-01"}
            for n in range(100, 200)
        ],
    }


def with_busy_policy(directory):
    """`(plain, busy)`: one namespace under the plain policy, and 5,000 under the busy one."""
    plain = captured("pod-create-compliant")
    spread = changed(plain, lambda request: request.update(namespace="team-@N@"))
    loads = []
    for spec, review in ((SPEC, plain), (busy_policy(), spread)):
        with Served(directory / str(len(loads)), spec, prefix=PINNED) as served:
            url, text = (
                f"{served.urls['webhooks']}/validate",
                json.dumps(review, separators=(",", ":")),
            )
            loads.append(
                _middle(
                    [load(served.process.pid, url, text, cycle=NAMESPACES) for _ in range(ROUNDS)]
                )
            )
    return loads


def memory_over(directory, total=1_000_000):
    """`(reviews so far, resident MiB)`, over reviews that are denied, patched and all different."""
    text, done = json.dumps(changed(captured("pod-create"), _unique)), 0
    with Served(directory, SPEC, prefix=PINNED) as served:
        for turn in range(200):
            url = f"{served.urls['webhooks']}/{('mutate', 'validate')[turn % 2]}"
            done += load(
                served.process.pid, url, text, seconds=10, first=FIRST + done % 700_000
            ).reviews
            (directory / "log").write_bytes(b"")
            yield done, resident_mib(served.process.pid)
            if done >= total:
                return
