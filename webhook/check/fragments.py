"""A *fragment* is a `resources` mapping in a remote chart's values or in an operator's object.

The rest of its pod is not known, so it is checked as a lone container, for what it says itself.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from webhook.builds.fields import SIDE_KEYS, leaves, mapping_at, resources_in, text_at
from webhook.builds.sources import readable_documents
from webhook.engine.decision import Decision
from webhook.engine.findings import Violation
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import read_resources
from webhook.kube.resources import SIDES, Side
from webhook.kube.workloads import POD
from webhook.manifests.objects import Object
from webhook.text import FieldPath

RESOURCES = ("spec", "containers", 0, "resources")
"""Where a fragment is in the pod that is made up for it."""
COMPARING_RULES = ("request-within-limit", "request-equals-limit", "ratio")

# These describe or match other objects' resources, and make no pods.
_NOT_OPERATORS = ("k8s.io", "kyverno.io", "gatekeeper.sh", "kubewarden.io", "skaffold")
# An Application's parameter, or a HelmRelease's valuesFrom, wins over its inline values.
_OVERRIDE = r"[rR]esources\.(requests|limits)\."


def fragments_in(found: Object) -> Iterator[tuple[FieldPath, Pod | None]]:
    """An amount that is not known, such as a variable, is left out of the pod and yields None."""
    if "." not in found.group or found.group.endswith(_NOT_OPERATORS):
        return
    spec = mapping_at(found.value, "spec")
    blocks = list(resources_in(spec, ("spec",)))
    for path, text in leaves(spec, ("spec",)):
        if path[-1] in ("name", "targetPath") and re.search(_OVERRIDE, text_at(text)):
            yield path, None
            return
        if path[-1] in ("values", "valuesContent") and "\n" in text_at(text):
            for document in readable_documents(text.encode()):
                blocks += resources_in(document.value, path)
    for path, block in blocks:
        written = {side: _amounts(block, side) for side in SIDE_KEYS}
        for side, known in written.items():
            if any(each for name, each in mapping_at(block, side).items() if name not in known):
                yield (*path, side), None
        if any(written.values()):
            holder = value_at(found.value, path[:-1])
            key = next(step for step in reversed(path[:-1]) if isinstance(step, str))
            name = text_at(holder, "name") or (found.kind.lower() if key == "spec" else key)
            container = {"name": name, "image": text_at(holder, "image"), "resources": written}
            if pod := POD.pod_in({"spec": {"containers": [container]}}):
                yield path, pod


def of_written_values(decision: Decision, pod: Pod) -> Decision:
    """Without all that rests on a missing value, which the chart or the operator may supply."""
    written = read_resources(pod)

    def is_certain(violation: Violation) -> bool:
        amounts = (written.containers[0].as_written(side) or () for side in sides_of(violation))
        return violation.index == 0 and all(violation.resource in each for each in amounts)

    violations = list(filter(is_certain, decision.violations))
    advice = list(filter(is_certain, decision.advice))
    return Decision(decision.context, written, violations, advice, [], [])


def sides_of(violation: Violation) -> Sequence[Side]:
    """Whether it rests on a request, a limit or both."""
    return [violation.side] if violation.side and violation.rule not in COMPARING_RULES else SIDES


def corrections(edits: list[Edit], pod: Pod) -> list[Edit]:
    """Those of the edits that change a written value, for a resource that has both."""
    written = read_resources(pod).containers[0]
    requests, limits = (written.as_written(side) or {} for side in SIDES)
    return [
        replace(edit, path=edit.path[len(RESOURCES) :])
        for edit in edits
        if edit.value is None or (edit.path[-1] in requests and edit.path[-1] in limits)
    ]


def _amounts(block: Any, side: str) -> dict[str, Any]:
    amounts = mapping_at(block, side).items()
    return {name: amount for name, amount in amounts if str(amount)[:1] in set("0123456789.-")}
