"""Warns of each autoscaler in the input whose request the webhook, or `--fix`, would change."""

from collections.abc import Iterator, Sequence

from webhook.check.contents import WorkloadManifest
from webhook.check.inputs import Inputs
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning
from webhook.engine.simulate import plan_fixes
from webhook.kube.autoscalers import AutoscalerIndex, requests_of
from webhook.kube.defaulting import with_defaults


def autoscaler_warnings(
    inputs: Inputs, decided: Sequence[tuple[WorkloadManifest, Decision]]
) -> Iterator[tuple[int, PodWarning]]:
    """Each with the index of its workload."""
    indexes = {build: AutoscalerIndex(found) for build, found in inputs.autoscalers.items()}
    # Builds with workloads may be alternatives, as dev and prod are, so each keeps its own.
    shared = indexes.keys() - {workload.build for workload, _ in decided if workload.build}
    for index, (workload, decision) in enumerate(decided if indexes else ()):
        refs = workload.ref, *inputs.scaled_with.get(workload.ref, ())
        builds = sorted(indexes.keys() & {*shared, workload.build}, key=str)
        targets = dict.fromkeys(t for build in builds for t in indexes[build].of(*refs).targets)
        if not targets:
            continue
        before = with_defaults(workload.pod, decision.context.pending_limit_ranges)
        after = plan_fixes(workload.pod, decision.context, with_defaults=not workload.fragment).pod
        for effect in filter(None, (each.effect(before, requests_of(after)) for each in targets)):
            yield index, PodWarning("autoscaler", effect)
