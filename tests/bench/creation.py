"""How long a real API server takes to create a pod, behind each kind of guard."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from tests.bench.reviews import SPEC, captured
from tests.support.apiserver import ApiServer, eventually, free_ports
from tests.support.objects import container, pod, policy
from tests.support.registration import register, register_plimsoll
from tests.support.served import Served
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing

PODS = 600
_ALL = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
_CHECKS = (
    "'cpu' in c.resources.requests",
    "!quantity(c.resources.limits['memory']).isGreaterThan(quantity('8Gi'))",
    "!quantity(c.resources.limits['ephemeral-storage']).isGreaterThan(quantity('10Gi'))",
    "c.resources.limits.all(r, "
    "!quantity(c.resources.requests[r]).isGreaterThan(quantity(c.resources.limits[r])))",
    "quantity(c.resources.requests['memory']) == quantity(c.resources.limits['memory'])",
)


def _add_built_in_policy(api, labels):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    specs = {
        "validatingadmissionpolicies": {
            "matchConstraints": {
                "resourceRules": [rule],
                "namespaceSelector": {"matchLabels": labels},
            },
            "validations": [{"expression": f"{_ALL}.all(c, {check})"} for check in _CHECKS],
        },
        "validatingadmissionpolicybindings": {"policyName": "peer", "validationActions": ["Deny"]},
    }
    for resource, spec in specs.items():
        body = {"metadata": {"name": "peer"}, "spec": spec}
        api.http.post(
            f"/apis/admissionregistration.k8s.io/v1/{resource}", json=body
        ).raise_for_status()


def _register_as_the_chart_does(api, served, labels):
    enforced, _ = routing.enforced_expression({f"old-{n}": False for n in range(20)}, others=True)
    governing = policy(SPEC)
    skip = SkipCondition(governing).cel
    validating = routing.validating(enforced, governing.workloads.values(), skip, "controllers")
    for kind, name, entries in (
        ("mutating", "zzzz-chart", routing.MUTATING),
        ("validating", "chart", validating),
    ):
        url = f"{served.urls['webhooks']}/{kind.removesuffix('ing')}e"
        register(api, kind, name, url, served.authority, labels=labels, entries=entries)


def creation_times(directory):
    """`{(guard, "complete" or "bare"): median seconds}`. The guards take turns, pod by pod."""
    spec = captured("pod-create-compliant")["request"]["object"]["spec"]
    complete = {"metadata": {"generateName": "checkout-"}, "spec": spec}
    bare = complete | {
        "spec": spec | {"containers": [c | {"resources": {}} for c in spec["containers"]]}
    }
    (port,) = free_ports(1)
    idle = [sys.executable, Path(__file__).with_name("idle_webhook.py"), str(port)]
    with (
        ApiServer(directory / "api") as api,
        Served(directory / "plimsoll", SPEC) as served,
        subprocess.Popen(idle, cwd=served.directory) as peer,
    ):
        try:
            url = f"https://127.0.0.1:{port}"
            register_plimsoll(api, "idle", url, served.authority, labels={"guard": "idle"})
            _add_built_in_policy(api, {"guard": "built-in"})
            _register_as_the_chart_does(api, served, {"guard": "chart"})
            paths = {
                guard: f"/api/v1/namespaces/{api.make_namespace(labels={'guard': guard})}/pods"
                for guard in ("none", "built-in", "idle", "chart")
            }
            uneven = pod(container(cpu="1/", memory="1G/2G", storage="1G/1G"))
            for guard, status in (
                ("built-in", 422),
                ("chart", 403),
                ("idle", 201),
            ):
                path = f"{paths[guard]}?dryRun=All"
                eventually(
                    lambda path=path, status=status: (
                        api.http.post(path, json=uneven).status_code == status
                    )
                )
            guards = {
                "No webhook": "none",
                "A ValidatingAdmissionPolicy with the same checks": "built-in",
                "Two webhooks that do nothing": "idle",
                "Plimsoll": "chart",
            }
            cases = {
                (name, which): (paths[guard], body)
                for which, body in (("complete", complete), ("bare", bare))
                for name, guard in guards.items()
                if (guard, which) != ("built-in", "bare")
            }
            return _time(api, cases)
        finally:
            peer.kill()


def _time(api, cases):
    waits = {name: [] for name in cases}
    for _ in range(PODS):
        for name, (path, body) in cases.items():
            started = time.perf_counter()
            api.http.post(path, json=body).raise_for_status()
            waits[name].append(time.perf_counter() - started)
    return {name: median(each) for name, each in waits.items()}
