"""The risk `autoscaler`: a request that we add or raise changes when a workload is scaled."""

from collections.abc import Iterator

from webhook.workloads.workload import Risk, Workload


def autoscaler_risks(workload: Workload, *, live: bool) -> Iterator[Risk]:
    for target in workload.autoscalers.targets:
        # Running pods come first, since an injected container counts towards the target too.
        for decisions in reversed(workload.decisions):
            sizes = decisions.under(live=live).sizes
            after = {(s.name, s.resource): s.request for s in sizes if s.scope != "volume"}
            if decisions.unpatched and (effect := target.effect(decisions.unpatched, after)):
                yield Risk("autoscaler", target.container, target.resource, effect)
                break
