"""Pods on either side of the line that a skip condition draws."""

import jsonpatch

from tests.support.generated import AMOUNTS, STANDARD, random_pod
from tests.support.objects import decision
from webhook.kube.edit import json_patch

ODD_AMOUNTS = [
    *("0", "Mi", "m", "1n", "512m", "512", "100", "500M", "1e3", "1e1001", "1Ki", "-1", "8Ei"),
    *("1073741824", "1048576Ki", "1024Mi", "1.0Gi", "1073741825", "1000m", "1001m", "0.1Gi"),
]


def completed(written, governing, namespace):
    edits = decision(written, governing, namespace=namespace).edits
    return jsonpatch.apply_patch(written, json_patch(edits))


def nearly_complete(rng, governing, namespace, pod_level):
    """As the policy's own patch leaves it, but often with one value changed or missing."""
    for _ in range(10):
        written = completed(random_pod(rng, pod_level=pod_level), governing, namespace)
        if decision(written, governing, namespace=namespace).allowed:
            break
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
