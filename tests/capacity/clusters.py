"""Short ways to write what a cluster holds, and to run a command on a saved copy of it."""

import json

from click.testing import CliRunner

from tests.support.objects import pod, policy_document
from webhook.cli.main import main
from webhook.cluster.baseline import Baseline

CREATED = "2026-01-01T00:00:00Z"


def node(name="node-a", cpu="4", memory="4Gi", *, more=None, labels=None, **spec):
    amounts = {"cpu": cpu, "memory": memory, "ephemeral-storage": "100Gi", "pods": "110"}
    amounts |= more or {}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {"capacity": amounts, "allocatable": amounts},
    }


def running(name, *containers, on="node-a", namespace="shop", meta=None, status=None, **spec):
    value = within(namespace, pod(*containers, name=name, nodeName=on, **spec), **(meta or {}))
    return value | {"status": {"phase": "Running", **(status or {})}}


def within(namespace, value, **meta):
    return value | {"metadata": {**value["metadata"], "namespace": namespace, **meta}}


def owned_by(kind, name, version="apps/v1"):
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": "u", "controller": True}
    return {"ownerReferences": [owner]}


def namespace(name, labels=None):
    metadata = {"name": name, "labels": labels or {}, "creationTimestamp": CREATED}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def installation(spec=None, baseline=(), installed_in="guard"):
    """As much of an installed chart as a reader looks at."""
    left_out = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [installed_in]}
    entry = {
        "name": "closed.plimsoll.dev",
        "clientConfig": {"service": {"namespace": installed_in}},
        "namespaceSelector": {"matchExpressions": [left_out]},
    }
    data = {
        "plimsoll-policy": {"policy.yaml": json.dumps(policy_document(spec))},
        "plimsoll-baseline": Baseline(frozenset(baseline), CREATED).data,
    }
    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "plimsoll"},
            "webhooks": [entry],
        },
        *(
            within(
                installed_in, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
            )
            | {"data": each}
            for name, each in data.items()
        ),
    ]


def as_list(objects):
    """With its keys in kubectl's order."""
    return {"apiVersion": "v1", "items": list(objects), "kind": "List", "metadata": {}}


def plimsoll(*arguments, input=None, columns=120):
    words = list(map(str, arguments))
    environment = {"COLUMNS": str(columns)}
    return CliRunner().invoke(main, words, input=input, env=environment, catch_exceptions=False)


def on_saved(objects, *arguments, **options):
    return plimsoll(*arguments, "--from=-", input=json.dumps(as_list(objects)), **options)


def report(objects, *arguments):
    done = on_saved(objects, *arguments, "--format=json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def error_line(done):
    """The one line of a command that could not do its work."""
    assert (done.exit_code, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    return line.removeprefix("error: ")


def written(directory, value, name="input.json"):
    (directory / name).write_text(json.dumps(value))
    return directory / name
