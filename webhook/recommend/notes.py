"""What a reader must still check or do, once a pod template has been sized."""

from collections.abc import Iterator

from webhook.engine.decision import Decision
from webhook.kube.resources import CPU, MEMORY
from webhook.recommend.draft import Draft
from webhook.recommend.workload import MeasuredWorkload
from webhook.text import quoted


def sizing_notes(draft: Draft, decision: Decision, workload: MeasuredWorkload) -> Iterator[str]:
    usage, containers = workload.usage, draft.written.containers
    for index, (written, admitted) in enumerate(
        zip(containers, decision.pod.containers, strict=True)
    ):
        memory = usage.container(written.name).memory
        is_sized = workload.is_dependable(written) or any(
            change.index == index and change.resource == MEMORY for change in draft.changes
        )
        limit = admitted.limits.get(MEMORY)
        if decision.context.policies[index].is_exempt:
            yield f"{written.subject}: left alone, since the policy does not apply to it"
        elif limit and MEMORY not in written.limits and not is_sized:
            yield (
                f"{written.subject}: too little was measured, so its memory limit will be "
                f"{limit}; check that this is enough"
            )
        if memory.killed_at:
            yield (
                f"{written.subject}: it was OOMKilled at {memory.killed_at}, where its readings "
                "stop, so it may need more; measure again once it runs"
            )
    if workload.kind == "StatefulSet" and any(kill.reason == "OOMKilled" for kill in usage.kills):
        yield "a StatefulSet may not replace a pod that keeps crashing; delete it after you apply"
    for change in decision.changes:
        if (change.resource, change.side, change.was) == (CPU, "limit", None):
            yield (
                f"{change.subject}: the policy needs a cpu limit, and the webhook will set "
                f"{change.value}; write one with room for bursts, as none is ever recommended"
            )
    for name in sorted(usage.containers.keys() - {each.name for each in containers}):
        if need := usage.containers[name].memory.need:
            yield (
                f"container {quoted(name)} is not in the template, so it is injected or was "
                f"removed; it needs {need} of memory"
            )
