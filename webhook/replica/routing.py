"""Which requests the API server sends us, and which of them it refuses while we are down.

A request to validate matches at most one of two webhooks: one fails closed, the other open. Both
call the same route, so they differ only while no replica responds. A pod that satisfies the skip
condition matches neither.

Every new pod goes to the one mutating webhook, since a webhook that skipped a pod is not called
again when another adds a container. It fails open: the validating one refuses what it missed.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import accumulate, groupby

from webhook.cluster.objects import Json
from webhook.engine.outage import fail_open_expression
from webhook.kube.namespace import FailOpen
from webhook.kube.workloads import POD, WorkloadKind

CLOSED = "resources.plimsoll.dev"
OPEN = "resources-fail-open.plimsoll.dev"
DEFAULTS = "defaults.plimsoll.dev"
POLICY = "policy.plimsoll.dev"
CANARY = "canary.plimsoll.dev"

MAX_LIST_LENGTH = 90_000
_MAX_EXPRESSION_LENGTH = 100_000
"""In characters. The API server rejects a longer expression."""

_IS_NEW_POD = (
    "request.operation == 'CREATE' && request.kind.group == '' && request.kind.kind == 'Pod'"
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


MUTATING: dict[str, Json] = {DEFAULTS: {"rules": [_NEW_PODS], "matchConditions": None}}
"""The fields that replicas write, by the webhook's name. None removes one."""


def validating(
    enforced: str, workloads: Iterable[WorkloadKind], skip: str | None, fail_open: FailOpen
) -> dict[str, Json]:
    """The same for the validating configuration."""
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
    closed = f"{enforced} && !({fail_open_expression(fail_open)})"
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
