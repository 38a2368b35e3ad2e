"""Which requests the API server sends us, and which of them it refuses while we are down.

Each request matches exactly one of two webhooks: one fails closed, the other open. Both call the
same route, so the difference changed only while no replica responds.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import accumulate, groupby

from webhook.cluster.objects import Json
from webhook.kube.workloads import POD, WorkloadKind

CLOSED = "resources.plimsoll.dev"
OPEN = "resources-fail-open.plimsoll.dev"
POLICY = "policy.plimsoll.dev"
CANARY = "canary.plimsoll.dev"

MAX_LIST_LENGTH = 90_000
"""Characters. The API server rejects an expression of more than 100,000."""

_CONTROLLERS = [
    f"system:serviceaccount:kube-system:{name}-controller"
    # The last two write only ReplicaSets and Jobs, which we always admit from them.
    for name in ("daemon-set", "deployment", "cronjob")
]
_ALWAYS_FAILS_OPEN = (
    f"request.userInfo.username in {json.dumps(_CONTROLLERS)}"
    " || request.userInfo.username.startsWith('system:node:')"
    " || request.kind.group == '' && request.kind.kind == 'Pod'"
    " && object.?spec.?hostNetwork.orValue(false)"
    # Only for controllers and administrators, who can bypass the policy anyway. Anyone else
    # could make a call time out on purpose, and so get an unchecked pod admitted.
    " && authorizer.group('').resource('pods').namespace('kube-system').check('create').allowed()"
)


def _rule(group: str, resources: list[str], *operations: str) -> Json:
    return {
        "operations": list(operations),
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": resources,
        "scope": "Namespaced",
    }


CONFIG_MAPS = {"rules": [_rule("", ["configmaps"], "CREATE", "UPDATE")]}
"""For the webhooks that validate a policy. The chart limits each to one ConfigMap's name."""


def enforced_expression(enforced: Mapping[str, bool], *, others: bool) -> tuple[str, bool]:
    """CEL that is true in enforced namespaces, and whether it had room for them all.

    `others` says whether namespaces that are created later are enforced. Namespaces that do not
    fit in the expression fail open.
    """
    if others:
        unenforced = sorted(name for name in enforced if not enforced[name])
        if _truncate(unenforced) == unenforced:
            return f"!({_namespace_in(unenforced)})", True
    names = sorted(name for name in enforced if enforced[name])
    listed = _truncate(names)
    return _namespace_in(listed), listed == names


def mutating(enforced: str) -> dict[str, Json]:
    """The fields that replicas write, by the webhook's name."""
    return _closed_and_open([_rule("", ["pods"], "CREATE")], [], enforced)


def validating(enforced: str, workloads: Iterable[WorkloadKind]) -> dict[str, Json]:
    """The fields that replicas write, by the webhook's name."""
    templated = sorted((each for each in workloads if each != POD), key=lambda each: each.group)
    rules = [_rule("", ["pods"], "CREATE"), _rule("", ["pods/resize"], "UPDATE")] + [
        _rule(group, sorted({each.resource for each in kinds}), "CREATE", "UPDATE")
        for group, kinds in groupby(templated, lambda each: each.group)
    ]
    # Scaling, relabelling and removing a finalizer leave the template alone, so they never
    # wait for us. The only update of a pod that the rules match is a resize.
    paths = sorted({"".join(f"[?'{key}']" for key in each.template_path) for each in templated})
    changed = " || ".join(
        ["request.operation != 'UPDATE'", "request.kind.kind == 'Pod'"]
        + [f"object{path} != oldObject{path}" for path in paths]
    )
    return _closed_and_open(rules, [{"name": "template-changes", "expression": changed}], enforced)


def _closed_and_open(rules: list[Json], shared: list[Json], enforced: str) -> dict[str, Json]:
    closed = f"{enforced} && !({_ALWAYS_FAILS_OPEN})"
    return {
        name: {"rules": rules, "matchConditions": [*shared, {"name": "share", "expression": share}]}
        for name, share in ((CLOSED, closed), (OPEN, f"!({closed})"))
    }


def _namespace_in(names: list[str]) -> str:
    return f"request.namespace in {json.dumps(names, separators=(',', ':'))}"


def _truncate(names: list[str]) -> list[str]:
    lengths = accumulate(len(name) + len('"",') for name in names)
    return [name for name, length in zip(names, lengths, strict=True) if length <= MAX_LIST_LENGTH]
