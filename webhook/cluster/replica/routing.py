"""Which requests the API server sends us, and which of them it refuses while we are away.

Two entries divide the same requests between them: one fails closed, the other open. Both call
the same route, so while a replica answers it makes no difference which one takes a request.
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

LONGEST_LIST = 90_000
"""Characters. An API server takes no expression above 100,000."""

_CONTROLLERS = [
    f"system:serviceaccount:kube-system:{name}-controller"
    # The last two write only ReplicaSets and Jobs, which we always admit from them.
    for name in ("daemon-set", "deployment", "cronjob")
]
_NODE_NEEDS_IT = (
    f"request.userInfo.username in {json.dumps(_CONTROLLERS)}"
    " || request.userInfo.username.startsWith('system:node:')"
    " || request.kind.group == '' && request.kind.kind == 'Pod'"
    " && object.?spec.?hostNetwork.orValue(false)"
    # Controllers and administrators, who have a way round already. Anyone else could make a
    # call time out, and so have an unchecked pod admitted while we are up.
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
"""For the entries that judge a policy. The chart narrows each to one name."""


def enforced_expression(enforced: Mapping[str, bool], *, others: bool) -> tuple[str, bool]:
    """CEL that is true in enforced namespaces, and whether it had room for them all.

    `others` is the answer for namespaces yet to be made. Where a list would be too long, the
    expression errs on the side of failing open.
    """
    if others:
        spared = sorted(name for name in enforced if not enforced[name])
        if _fitting(spared) == spared:
            return f"!({_among(spared)})", True
    names = sorted(name for name in enforced if enforced[name])
    fitting = _fitting(names)
    return _among(fitting), fitting == names


def mutating(enforced: str) -> dict[str, Json]:
    """The fields that replicas write, by the entry's name."""
    return _divided([_rule("", ["pods"], "CREATE")], [], enforced)


def validating(enforced: str, workloads: Iterable[WorkloadKind]) -> dict[str, Json]:
    """The fields that replicas write, by the entry's name."""
    templated = sorted((each for each in workloads if each != POD), key=lambda each: each.group)
    rules = [_rule("", ["pods"], "CREATE"), _rule("", ["pods/resize"], "UPDATE")] + [
        _rule(group, sorted({each.resource for each in members}), "CREATE", "UPDATE")
        for group, members in groupby(templated, lambda each: each.group)
    ]
    # Scaling, relabelling and removing a finalizer leave the template alone, so they never
    # wait for us. The only update of a pod that the rules take is a resize.
    paths = sorted({"".join(f"[?'{key}']" for key in each.template_path) for each in templated})
    matters = " || ".join(
        ["request.operation != 'UPDATE'", "request.kind.kind == 'Pod'"]
        + [f"object{path} != oldObject{path}" for path in paths]
    )
    return _divided(rules, [{"name": "template-changes", "expression": matters}], enforced)


def _divided(rules: list[Json], shared: list[Json], enforced: str) -> dict[str, Json]:
    closed = f"{enforced} && !({_NODE_NEEDS_IT})"
    return {
        name: {"rules": rules, "matchConditions": [*shared, {"name": "share", "expression": share}]}
        for name, share in ((CLOSED, closed), (OPEN, f"!({closed})"))
    }


def _among(names: list[str]) -> str:
    return f"request.namespace in {json.dumps(names, separators=(',', ':'))}"


def _fitting(names: list[str]) -> list[str]:
    lengths = accumulate(len(name) + len('"",') for name in names)
    return [name for name, length in zip(names, lengths, strict=True) if length <= LONGEST_LIST]
