"""The one decision that the webhook, the dry run, `check` and `audit` all ask for."""

from datetime import date

import msgspec
from msgspec.structs import replace

from webhook.engine.decision import Decision
from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE, Violation
from webhook.engine.judge import broken_rules, refusals, weigh
from webhook.engine.memo import Memo
from webhook.engine.project import project
from webhook.engine.stage import Stage
from webhook.errors import TooLargeError
from webhook.kube.limit_range import LimitRange
from webhook.kube.namespace import Namespace
from webhook.kube.outline import Outline, outline
from webhook.kube.pod import Pod
from webhook.kube.sizes import read_sizes
from webhook.policy.policy import Policy
from webhook.policy.settings import Settings

MAX_CONTAINERS = 1000
MAX_OUTLINE_BYTES = 256 << 10

_REMEMBERED = 1024
_LARGEST_REMEMBERED = 1536
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Outline).decode


def decide(pod: Pod, policy: Policy, namespace: Namespace, today: date, stage: Stage) -> Decision:
    """Pure: the same arguments give the same verdict, patch and words. `today` is in UTC."""
    members = pod.spec.members() if pod.spec else []
    if len(members) > MAX_CONTAINERS:
        raise TooLargeError(f"a pod may have at most {MAX_CONTAINERS:,} containers")
    # Encoded, the outline can key the cache, and is all that `_decide` can learn of the pod.
    encoded = _encode(outline(pod, members))
    if len(encoded) > MAX_OUTLINE_BYTES:
        raise TooLargeError("a pod's resources and emptyDirs may take at most 256 KiB to write")
    return (_remembered if len(encoded) <= _LARGEST_REMEMBERED else _decide)(
        encoded,
        policy.settings(members, pod.labels, namespace, today),
        namespace.limit_ranges,
        namespace.name if namespace.baseline else None,
        stage,
    )


def _decide(
    encoded: bytes,
    settings: tuple[Settings, ...],
    limit_ranges: tuple[LimitRange, ...],
    baseline: str | None,
    stage: Stage,
) -> Decision:
    pod = _decode(encoded)
    if stage is Stage.MENDING:
        settings = tuple(
            [s if s.left_alone else replace(s, mode="enforce", patch="fix") for s in settings]
        )
    draft = project(pod, settings, limit_ranges, stage, as_if_enforced=False)
    changes = list(draft.changes.values())
    held_back = []
    modes = {each.mode for each in settings}
    if "warn" not in modes and "audit" not in modes:
        found = broken_rules(draft)
    else:
        # What is not enforced is judged as it would be if it were, its defaults filled in.
        supposed = project(pod, settings, limit_ranges, stage, as_if_enforced=True)
        held_back = [change for change in supposed.changes.values() if change.mode != "enforce"]
        found = [v for v in broken_rules(supposed) if settings[v.position].mode != "enforce"]
        if "enforce" in modes:
            found += [v for v in broken_rules(draft) if settings[v.position].mode == "enforce"]
    refused = []
    if stage is Stage.WRITTEN_TEMPLATE:
        # The API server validates a template as written, before any default.
        refused = refusals(
            Draft(read_sizes(pod), settings, (), stage, [s.containers for s in settings])
        )
    elif stage is Stage.WRITTEN_POD:
        refused = refusals(draft)
    violations: list[Violation] = []
    advice: list[Violation] = []
    for each in weigh(found, refused, settings, patched=bool(changes)) if found or refused else ():
        (advice if each.weight == "advice" else violations).append(each)
    return Decision(
        draft,
        violations,
        advice,
        changes,
        held_back,
        baseline if baseline and settings[POD_WIDE].held_by_baseline else None,
    )


_remembered = Memo(_decide, _REMEMBERED)
