"""Write the files that derive from the chart and from the policy's types. Needs helm."""

import json
import subprocess
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from webhook.policy.schema import spec_schema

ROOT = Path(__file__).parent.parent
CHART = ROOT / "charts/plimsoll"

TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
PORT = {"minimum": 1024, "maximum": 65535}
STRINGS = {"additionalProperties": {"type": "string"}}
CONSTRAINTS: dict[str, dict[str, Any]] = {
    "policyReaderGroups": {"items": {"type": "string", "minLength": 1}},
    "excludeNamespaces": {"items": {"type": "string", "pattern": "^[a-z0-9][-a-z0-9]{0,62}$"}},
    "webhook.failurePolicy": {"enum": ["Fail", "Ignore"]},
    "webhook.timeoutSeconds": {"minimum": 1, "maximum": 30},
    "image.digest": {"pattern": "^(sha256:[0-9a-f]{64})?$"},
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "image.pullSecrets": {"items": {"type": "string"}},
    "certificates.lifetimeSeconds": {"minimum": 30, "maximum": 10 * 365 * 86400},
    "replicas": {"minimum": 1},
    "autoscaling.minReplicas": {"minimum": 1},
    "ports.admission": PORT,
    "ports.dryRun": PORT,
    "ports.ops": PORT,
    "audit.intervalSeconds": {"minimum": 1, "maximum": 86400},
    "audit.sampleSeconds": {"minimum": 1, "maximum": 86400},
    "audit.learningPeriodSeconds": {"minimum": 1, "maximum": 35 * 86400},
    "audit.prometheus.url": {"pattern": r"^(https?://[^\s/?#@]+(/[^\s?#@]*)?)?$"},
    "audit.prometheus.history": {"pattern": "^([1-9][0-9]{0,3}[mhdw])+$"},
    "audit.prometheus.labels": STRINGS,
    "audit.prometheus.secretKeys": {"items": {"enum": ["token", "headers", "ca.crt"]}},
    "monitoring.labels": STRINGS,
    "podLabels": STRINGS,
    "podAnnotations": STRINGS,
    "extraArgs": {"items": {"type": "string"}},
}

# `helm upgrade --reuse-values` leaves out the values that the installed chart did not have.
MAY_BE_ABSENT = (
    "controllersFailOpen",
    "sampleSeconds",
    "learningPeriodSeconds",
    "heal",
    "kubelets",
)
MAY_BE_ABSENT += ("audit", "dashboard")

# `kubectl delete -f` deletes in file order, and the webhooks must be gone before the replicas stop.
ORDER = {"ValidatingWebhookConfiguration": -2, "MutatingWebhookConfiguration": -1, "Deployment": 1}

NAMESPACE = """\
# Generated from charts/plimsoll by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: plimsoll
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""

VALUES_PAGE = """\
# Chart values

These are all the values of `charts/plimsoll`. Helm refuses any other key, and also an unknown key
inside `policy`.
`make generate` writes this page from the comments in `values.yaml`.

| Value | Default | Meaning |
|---|---|---|
"""

Value = tuple[tuple[str, ...], Any, str]
"""Its keys, its default and its description."""


def documented_values() -> list[Value]:
    text = (CHART / "values.yaml").read_text()
    lines = [line.strip() for line in text.splitlines()]

    def walk(node: yaml.MappingNode, data: Any, path: tuple[str, ...]) -> Iterator[Value]:
        for key, child in node.value:
            above = reversed(lines[: key.start_mark.line])
            comment = reversed(list(takewhile(lambda line: line.startswith("# "), above)))
            description = " ".join(line.removeprefix("# ") for line in comment)
            if description.startswith("-- "):
                yield (*path, key.value), data[key.value], description.removeprefix("-- ")
            else:
                yield from walk(child, data[key.value], (*path, key.value))

    return list(walk(yaml.compose(text), yaml.safe_load(text), ()))


def values_schema() -> str:
    def group() -> dict[str, Any]:
        return {"type": "object", "additionalProperties": False, "required": [], "properties": {}}

    root = {"$schema": "http://json-schema.org/draft-07/schema#", **group()}
    for path, default, description in documented_values():
        schema = root
        for key in path:
            # Helm removes a key that is set to null. Only keys that default to empty may be unset.
            needed = key != path[-1] or default not in ("", [], {})
            if needed and key not in schema["required"] and key not in MAY_BE_ABSENT:
                schema["required"].append(key)
            parent, schema = schema, schema["properties"].setdefault(key, group())
        parent["properties"][path[-1]] = {
            "description": description,
            "type": TYPES[type(default)],
            **CONSTRAINTS.get(".".join(path), {}),
        }
    policy = spec_schema()
    root["$defs"] = policy.pop("$defs")
    root["properties"]["policy"] |= policy
    # A parent chart passes this to each of its subcharts.
    root["properties"]["global"] = {"type": "object"}
    return json.dumps(root, indent=2) + "\n"


def values_page() -> str:
    return VALUES_PAGE + "".join(
        f"| `{'.'.join(path)}` | `{json.dumps(default)}` | {description} |\n"
        for path, default, description in documented_values()
    )


def manifests() -> str:
    command = ["helm", "template", "plimsoll", str(CHART), "--namespace=plimsoll", "--skip-tests"]
    rendered = subprocess.check_output([*command, "--kube-version=1.34.0"], text=True)
    # Versions of Helm differ in blank lines and in the order of some kinds.
    documents = [part.strip() for part in f"\n{rendered}".split("\n---\n") if part.strip()]
    documents.sort(key=lambda part: (ORDER.get(kind := yaml.safe_load(part)["kind"], 0), kind))
    return NAMESPACE + "".join(f"---\n{document}\n" for document in documents)


GENERATED = {
    # The schema comes first, because Helm validates the values against it.
    CHART / "values.schema.json": values_schema,
    ROOT / "docs/values.md": values_page,
    ROOT / "deploy/plimsoll.yaml": manifests,
}

if __name__ == "__main__":
    for file, generate in GENERATED.items():
        file.write_text(generate())
