"""Which requests the API server sends us, and which of them it refuses while we are down.

A request to validate matches at most one of two webhooks: one fails closed, the other open. Both
call the same route, so they differ only while no replica responds. A pod that satisfies the skip
condition matches neither.

Pods are patched by one webhook that comes after all others. A webhook that skipped a pod is not
called again when a later one adds a container, so only the last can skip safely. It fails open,
since the validating webhook refuses a pod that lacks its defaults.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import accumulate, groupby

from webhook.cluster.objects import Json
from webhook.kube.workloads import POD, WorkloadKind

CLOSED = "resources.plimsoll.dev"
OPEN = "resources-fail-open.plimsoll.dev"
DEFAULTS = "defaults.plimsoll.dev"
POLICY = "policy.plimsoll.dev"
CANARY = "canary.plimsoll.dev"

MAX_LIST_LENGTH = 90_000
_MAX_EXPRESSION_LENGTH = 100_000
"""In characters. The API server rejects a longer expression."""

_CONTROLLERS = [
    f"system:serviceaccount:kube-system:{name}-controller"
    # The last two write only ReplicaSets and Jobs, which we always admit from them.
    for name in ("daemon-set", "deployment", "cronjob")
]
_IS_NEW_POD = (
    "request.operation == 'CREATE' && request.kind.group == '' && request.kind.kind == 'Pod'"
)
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


_NEW_PODS = _rule("", ["pods"], "CREATE")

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


def last_mutating(skip: str | None) -> dict[str, Json]:
    """The fields that replicas write, by the webhook's name."""
    conditions = [{"name": "needs-plimsoll", "expression": f"!({skip})" if skip else "true"}]
    return {DEFAULTS: {"rules": [_NEW_PODS], "matchConditions": conditions}}


def mutating(enforced: str) -> dict[str, Json]:
    """For the configuration that patches pods while the last one is not registered."""
    return _closed_and_open([_NEW_PODS], [], enforced, None)


STANDING_BY = {name: {"rules": [_NEW_PODS | {"scope": "Cluster"}]} for name in (CLOSED, OPEN)}
"""The same while the last one is. No pod has this scope, and no rules at all would mean wiped."""


def validating(
    enforced: str, workloads: Iterable[WorkloadKind], skip: str | None
) -> dict[str, Json]:
    """The fields that replicas write, by the webhook's name."""
    templated = sorted((each for each in workloads if each != POD), key=lambda each: each.group)
    rules = [_NEW_PODS, _rule("", ["pods/resize"], "UPDATE")] + [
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
    shared = [{"name": "template-changes", "expression": changed}]
    return _closed_and_open(rules, shared, enforced, skip)


def _closed_and_open(
    rules: list[Json], shared: list[Json], enforced: str, skip: str | None
) -> dict[str, Json]:
    closed = f"{enforced} && !({_ALWAYS_FAILS_OPEN})"
    return {
        name: {"rules": rules, "matchConditions": [*shared, *_unless_skipped(share, skip)]}
        for name, share in ((CLOSED, closed), (OPEN, f"!({closed})"))
    }


def _unless_skipped(share: str, skip: str | None) -> list[Json]:
    if skip is None:
        return [{"name": "share", "expression": share}]
    # Templates and resizes always come to us, so that their authors get their warnings.
    needs_us = f"!({_IS_NEW_POD} && {skip})"
    # The API server evaluates every condition, but stops early within one.
    if len(both := f"{share} && {needs_us}") <= _MAX_EXPRESSION_LENGTH:
        return [{"name": "share", "expression": both}]
    return [
        {"name": "share", "expression": share},
        {"name": "needs-plimsoll", "expression": needs_us},
    ]


def _namespace_in(names: list[str]) -> str:
    return f"request.namespace in {json.dumps(names, separators=(',', ':'))}"


def _truncate(names: list[str]) -> list[str]:
    lengths = accumulate(len(name) + len('"",') for name in names)
    return [name for name, length in zip(names, lengths, strict=True) if length <= MAX_LIST_LENGTH]
