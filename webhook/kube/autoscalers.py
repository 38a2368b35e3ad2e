"""Which requests an autoscaler sets or scales by, and what a changed request does to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from webhook.kube.owners import WorkloadRef
from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE
from webhook.text import quoted

Requests = Mapping[tuple[str, str], Quantity | None]
"""By container and resource. The pod's own requests are those of the container with no name."""


class Target(Struct, frozen=True):
    """A utilisation target, which is a percentage of a request."""

    autoscaler: str
    """What a message calls it: `HorizontalPodAutoscaler "api"`."""
    resource: str
    container: str | None
    """None for the total of a pod."""
    percent: int

    def effect(self, before: PodResources, after: Requests) -> str | None:
        """What becomes of its autoscaler if these requests change, and what to do about that."""
        resource, old = self.resource, requests_of(before)
        names = [c.name for c in before.containers if c.role != "init"]
        if self.container:
            names = [self.container]
        elif old.get(("", resource)):
            names = [""]
        was, will_be = (_total([of.get((n, resource)) for n in names]) for of in (old, after))
        if not will_be or will_be == was:
            return None
        target = f"{self.autoscaler} aims at {self.percent}% of the {resource} request"
        if not was:
            lacking = quoted(next(name for name in names if not old.get((name, resource))))
            return (
                f"{target}, and container {lacking} has none, so it would scale by a guess of "
                f"{will_be}; write a request that fits its use, with `plimsoll recommend`"
            )
        return (
            f"{target}, which goes from {was} to {will_be}; to scale as before, write that "
            f"request and set the target to {max(round(self.percent * was / will_be), 1)}%"
        )


class Vertical(Struct, frozen=True):
    """A VerticalPodAutoscaler that does more than advise."""

    autoscaler: str
    resources: dict[str, list[str]]
    """Those that it sets, by container. `*` stands for the other containers."""

    def sets(self, resource: str, container: str) -> bool:
        return resource in self.resources.get(container, self.resources.get("*", COMPUTE))


class Autoscalers(Struct, frozen=True):
    """Those of one workload."""

    targets: tuple[Target, ...] = ()
    verticals: tuple[Vertical, ...] = ()
    init_containers: frozenset[str] = frozenset()
    """They run before a pod is ready, and no autoscaler looks at them. Sidecars are not in it."""

    def target_for(self, resource: str, container: str) -> Target | None:
        own = (t for t in self.targets if t.resource == resource)
        found = next((each for each in own if each.container in (None, container)), None)
        return None if container in self.init_containers else found

    def vertical_for(self, resource: str, container: str) -> str | None:
        found = next((v.autoscaler for v in self.verticals if v.sets(resource, container)), None)
        return None if container in self.init_containers else found

    def controls(self, resource: str, container: str) -> str | None:
        """The autoscaler that sets this request, or scales by it, as a message calls it."""
        target = self.target_for(resource, container)
        return self.vertical_for(resource, container) or (target.autoscaler if target else None)


Aimed = tuple[WorkloadRef, Target | Vertical]


class AutoscalerIndex:
    def __init__(self, found: Iterable[Aimed]) -> None:
        self.by_workload: defaultdict[WorkloadRef, list[Target | Vertical]] = defaultdict(list)
        for ref, each in found:
            self.by_workload[ref].append(each)

    def of(self, *refs: WorkloadRef) -> Autoscalers:
        """`refs` are a workload, and whatever else is scaled in its place, such as its owner."""
        found = list(self._aimed_at(refs))
        # A ScaledObject that is not paused has the same targets as its HorizontalPodAutoscaler.
        targets = dict.fromkeys(each for each in found if isinstance(each, Target))
        return Autoscalers(tuple(targets), tuple(v for v in found if isinstance(v, Vertical)))

    def _aimed_at(self, refs: Iterable[WorkloadRef]) -> Iterator[Target | Vertical]:
        for ref in refs:
            # An autoscaler need not name the API group, and may name one that the kind has left.
            for group in dict.fromkeys((ref.group, "", "extensions")):
                yield from self.by_workload.get(ref._replace(group=group), ())


def requests_of(pod: PodResources) -> Requests:
    return {(c.name, r): q for c in pod.all_requirements() for r, q in c.requests.items()}


def _total(requests: list[Quantity | None]) -> Quantity | None:
    """An autoscaler does not act on a pod in which any container lacks the request."""
    known = [each for each in requests if each is not None]
    is_whole = known and len(known) == len(requests)
    return Quantity.of(sum(known), max(known).notation) if is_whole else None
