"""A look: the one pass, over one namespace only, for what cannot wait for the whole cluster's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct

from webhook.capacity.placement import Placement
from webhook.cluster.client import Client
from webhook.cluster.inventory.base import decode_pod
from webhook.cluster.inventory.live import LiveInventory
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.meta import KubeObject, OwnerReference, seconds_of
from webhook.kube.node import Node
from webhook.kube.owners import WorkloadRef, workload_of
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import POD
from webhook.usage.sizes import Sizes, undo_patch_keeping_sizes

MENTIONS_A_KILL = re.compile(rb'"(OOMKilled|Evicted)"')
RUNS_TO_AN_END = re.compile(rb'"restartPolicy": ?"(Never|OnFailure)"')
SHORT_RUN_SECONDS = 600


class _Scheduled(Struct):
    spec: Placement


class SeenPod(NamedTuple):
    raw: Raw
    pod: StoredPod
    """Without our patch."""
    sizes: Sizes
    """Those that it runs with."""

    def placement(self) -> Placement:
        """That of its replacement."""
        placement = msgspec.json.decode(self.raw, type=_Scheduled).spec
        placement.node_name = None
        return placement

    def container(self, name: str) -> Any:
        spec = msgspec.json.decode(self.raw)["spec"]
        return next(
            c for c in spec["containers"] + spec.get("initContainers", []) if c["name"] == name
        )


SeenPods = Mapping[WorkloadRef, Sequence[SeenPod]]


def is_short_run(raw: Raw, pod: StoredPod, now: float) -> bool:
    """Whether it is a Job's pod with no limit, that may well end between two passes."""
    limits = ((each.resources and each.resources.limits) or {} for each, _ in pod.all_containers())
    is_young = now - seconds_of(pod.created) < SHORT_RUN_SECONDS
    is_unlimited = any("memory" not in each or "ephemeral-storage" not in each for each in limits)
    return bool(
        is_young and is_unlimited and pod.controller and RUNS_TO_AN_END.search(memoryview(raw))
    )


class NamespaceInventory(LiveInventory):
    """It holds only the nodes that matter just now: those of killed pods and of short runs."""

    def __init__(self, client: Client, name: str, gone: Mapping[str, Raw], now: float) -> None:
        """`gone` holds, by UID, pods that a watch has shown and that may no longer be listed."""
        super().__init__(client)
        self._name = name
        listed = list(self.list_objects(POD, lambda raw: (raw, decode_pod(raw)), name))
        uids = {pod.uid for _, pod in listed}
        self._gone = [raw for uid, raw in gone.items() if uid not in uids]
        self._listed = [raw for raw, _ in listed]
        running = [(raw, pod) for raw, pod in listed if pod.status.phase == "Running"]
        self.short_runs = {p.spec.node_name for raw, p in running if is_short_run(raw, p, now)}
        killed = (
            raw for raw in (*self._listed, *self._gone) if MENTIONS_A_KILL.search(memoryview(raw))
        )
        self._nodes = self.short_runs | {decode_pod(raw).spec.node_name for raw in killed}

    def namespace_objects(
        self, only: Sequence[str] = (), *, needs_labels: bool = False
    ) -> list[KubeObject]:
        return list(filter(None, map(self._namespace, only)))

    def nodes(self, *, is_optional: bool = False) -> Iterator[Node]:
        paths = (f"/api/v1/nodes/{quote(name, safe='')}" for name in self._nodes if name)
        return filter(None, (self.client.find(path, Node) for path in paths))

    def pods(self, node: str = "", only: str | None = None) -> Iterator[StoredPod]:
        yield from map(decode_pod, self._listed)
        for pod in map(decode_pod, self._gone):
            pod.metadata = msgspec.structs.replace(pod.metadata, deletion_timestamp=pod.created)
            yield pod

    def by_workload(self, controllers: Mapping[WorkloadRef, OwnerReference]) -> SeenPods:
        """The pods that have not finished, oldest first."""
        found: defaultdict[WorkloadRef, list[SeenPod]] = defaultdict(list)
        for raw in self._listed:
            with suppress(*DECODE_ERRORS):
                if not (pod := decode_pod(raw)).is_finished:
                    ref = WorkloadRef.of(self._name, workload_of(pod, controllers.get))
                    found[ref].append(SeenPod(raw, pod, undo_patch_keeping_sizes(pod)))
        return {ref: sorted(pods, key=lambda each: each.pod.created) for ref, pods in found.items()}
