"""Pods on either side of the line that a skip condition draws."""

import jsonpatch

from tests.support.generated import AMOUNTS, NAMES, STANDARD, random_pod
from tests.support.objects import container, decision, pod, policy
from webhook.kube.edit import json_patch

ODD_AMOUNTS = [
    *("0", "Mi", "m", "1n", "512m", "512", "100", "500M", "1e3", "1e1001", "1Ki", "-1", "8Ei"),
    *("1073741824", "1048576Ki", "1024Mi", "1.0Gi", "1073741825", "1000m", "1001m", "0.1Gi"),
]


def completed(written, governing, namespace):
    edits = decision(written, governing, namespace=namespace).edits
    return jsonpatch.apply_patch(written, json_patch(edits))


def allowed(make, governing, namespace):
    """A pod from `make` as the patch leaves it, and one that is allowed if ten tries find any."""
    for _ in range(10):
        written = completed(make(), governing, namespace)
        if decision(written, governing, namespace=namespace).allowed:
            break
    return written


def of_containers_allowed_alone(rng, governing, namespace):
    """Only a rule on the whole pod can refuse it. A search for allowed pods discards this shape."""

    def alone(name):
        def make():
            return pod(container(name, cpu=rng.choice(["1/1", "100m/"])) | {"image": f"{name}:1"})

        return allowed(make, governing, namespace)["spec"]["containers"][0]

    return pod(*map(alone, rng.sample(NAMES, 3)), initContainers=[])


def nearly_complete(rng, governing, namespace, pod_level):
    """As the policy's own patch leaves it, but often with one value changed or missing."""
    if rng.random() < 0.25:
        written = of_containers_allowed_alone(rng, governing, namespace)
    else:
        written = allowed(lambda: random_pod(rng, pod_level=pod_level), governing, namespace)
    chosen = rng.choice(written["spec"]["containers"] + written["spec"]["initContainers"])
    resource = rng.choice(STANDARD)
    for side in rng.choice([[], [], ["requests"], ["limits"], ["requests", "limits"]]):
        values = chosen.setdefault("resources", {}).setdefault(side, {})
        values[resource] = rng.choice(rng.choice([ODD_AMOUNTS, AMOUNTS[resource]]))
        if rng.random() < 0.2:
            del values[resource]
    return written


def needs_webhook(decided):
    return bool(decided.violations or decided.changes or decided.unenforced_changes)


POD_WIDE = ["qos: [Guaranteed]", "pod: {cpu: {limit: {max: 2}}}"]
"""Rules that a container with no CPU limit breaks for its whole pod."""


def pod_wide_cases(rule):
    """A policy in which `db` brings the rule, and pods with whether each may be skipped."""
    rest = {"memory": "512Mi/512Mi", "storage": "0/1Gi"}
    db, web = (container(name, cpu="1/1", **rest) for name in ("db", "web"))
    exporter = container("exporter", cpu="100m/", **rest)
    cases = [(pod(db, exporter), False), (pod(db, web), True), (pod(web, exporter), True)]
    return policy(f"overrides: [{{match: {{containers: [db]}}, {rule}}}]"), cases
