"""Runs the three parts of learning after each pass, and at once where a watch shows a need."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

from msgspec import Raw
from msgspec.structs import replace
from prometheus_client import Counter

from webhook.cluster.client import ApiError, Client
from webhook.cluster.health import ComponentHealth
from webhook.cluster.inventory.base import decode_pod
from webhook.cluster.priority import PRIORITY
from webhook.cluster.sizes import LearnedWorkload, NamespaceStore
from webhook.cluster.watch import ObjectKey, Watch
from webhook.continuous import events
from webhook.continuous.pods import PodWatch
from webhook.continuous.recorder import EventRecorder
from webhook.continuous.store import delete_store, write_store
from webhook.engine.annotation import PATCHED
from webhook.engine.clock import today
from webhook.errors import InputError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.meta import KubeObject
from webhook.learning import healing, look
from webhook.learning.evidence import Evidence
from webhook.learning.sizing import ClusterRaises, NamespaceSizer, is_unsettled
from webhook.usage.kills import EVICTION_EVENTS
from webhook.usage.model import HOUR
from webhook.usage.sources import UsageOptions
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions, AuditReport, NamespaceResult
from webhook.workloads.workload import Workload

log = logging.getLogger("plimsoll.audit")

SHORT_RUN_INTERVAL = 5
"""In seconds. A kubelet's figures are ten or more seconds apart."""
SUPPLY_DELAY = 2
"""For so long after a size is stored, no pod is replaced, since a replica may not yet have it."""
_RETRY_SECONDS = 3
_MAX_REMEMBERED_PODS = 200

_ACTIONS = Counter("plimsoll_audit_healing", "Raises, resizes and evictions.", ["action"])


class _Queue:
    """The namespaces to look at, each with its time, and with pods that may be gone by then."""

    def __init__(self, name: str, usage: UsageOptions) -> None:
        self.health = ComponentHealth(f"audit-{name}")
        self.usage = usage
        self._due: dict[str, tuple[float, dict[str, Raw]]] = {}
        self._changed = threading.Condition()

    def add(self, namespace: str, delay: float = 0, pods: dict[str, Raw] | None = None) -> None:
        with self._changed:
            due, known = self._due.get(namespace, (float("inf"), {}))
            if len(known) < _MAX_REMEMBERED_PODS:
                known |= pods or {}
            self._due[namespace] = min(due, time.monotonic() + delay), known
            self._changed.notify()

    def take(self) -> tuple[str, dict[str, Raw]] | None:
        """None if nothing falls due within a moment."""
        with self._changed:
            first = min(self._due, key=lambda name: self._due[name][0], default=None)
            if first is not None and self._due[first][0] <= time.monotonic():
                return first, self._due.pop(first)[1]
            self._changed.wait(0.25 if self._due else 1)
            return None


class Learner:
    def __init__(
        self,
        client: Client,
        options: AuditOptions,
        period: int,
        recorder: EventRecorder,
        report_kills: Callable[[NamespaceResult], None],
        *,
        heal: bool,
    ) -> None:
        self._client = client
        self._options = options
        self._heal = heal
        self._recorder = recorder
        self._report_kills = report_kills
        self._evidence = Evidence(period, int(time.time()))
        # A kill must not wait behind a slow kubelet, so its looks take no readings.
        self._kills = _Queue("kills", UsageOptions(kubelets=False, metrics_api=False))
        self._readings = _Queue("readings", replace(options.usage, prometheus=None))
        self._lock = threading.Lock()
        self._raises = ClusterRaises()
        self._settles_at: dict[str, float] = {}
        self.has_written = False
        self.health = ComponentHealth("audit-sizes")
        for action in ("raise", "resize", "evict", "refused"):
            _ACTIONS.labels(action)

    def loops(self) -> Iterator[Callable[[threading.Event], None]]:
        """Each needs a thread, and runs until the event is set."""
        yield PodWatch(self._client, self._add_pod).run
        path, query = "/api/v1/events", {"fieldSelector": EVICTION_EVENTS.selector}
        yield Watch(self._client, "evictions", path, KubeObject, self._add_eviction, query).run
        yield from (partial(self._run_looks, queue) for queue in (self._kills, self._readings))

    def _add_eviction(self, key: ObjectKey, event: KubeObject | None) -> None:
        if event:
            self._kills.add(event.namespace)

    def _add_pod(self, raw: Raw) -> None:
        """Only the JSON is searched at first, since few pods are of interest."""
        has_kill = look.MENTIONS_A_KILL.search(memoryview(raw))
        if not (has_kill or look.RUNS_TO_AN_END.search(memoryview(raw))):
            return
        with suppress(*DECODE_ERRORS):  # One unreadable pod must not stop the watch.
            pod = decode_pod(raw)
            if has_kill and PATCHED in pod.annotations:
                self._kills.add(pod.namespace, pods={pod.uid: raw.copy()})
            elif pod.status.phase != "Pending" and look.is_short_run(raw, pod, time.time()):
                gone = {pod.uid: raw.copy()} if pod.is_finished else {}
                self._readings.add(pod.namespace, 1, gone)

    def add_pass(self, report: AuditReport, *, is_full: bool) -> None:
        """After a full pass, what was withheld is tried again, since its bound may have moved."""
        for group in report.namespaces:
            self._report_kills(group)
        if not report.home:
            return
        self._raises = ClusterRaises(report)
        refusal, now = None, int(time.time())
        with self.health.report_errors():
            for group in report.namespaces:
                with self._lock:
                    store = self._evidence.remember(group, now)
                try:
                    self._save(report.home, group.store, store)
                except ApiError as error:
                    if not 400 <= error.status < 429:
                        raise
                    refusal = error  # It must not hold up the other namespaces.
                if any(self._wants_a_look(each, store, is_full) for each in group.workloads):
                    self._readings.add(store.namespace)
            for name in report.stores_without_namespace:
                delete_store(self._client, report.home, name)
            if refusal:
                raise refusal

    def _wants_a_look(self, workload: Workload, store: NamespaceStore, is_full: bool) -> bool:
        entry = store.workloads.get(workload.ref)
        if (is_full or entry != workload.learned) and is_unsettled(workload, entry):
            return True
        return self._heal and healing.awaits_healing(workload)

    def _run_looks(self, queue: _Queue, stop: threading.Event) -> None:
        while not stop.is_set():
            if not (due := queue.take()):
                continue
            started = time.monotonic()
            turn = PRIORITY.urgent() if queue is self._kills else nullcontext()
            with queue.health.report_errors(), turn:
                try:
                    self._look(queue, *due)
                except InputError:
                    pass  # The namespace is gone.
                except ApiError as error:
                    if error.status not in (400, 403, 404, 422):
                        queue.add(due[0], _RETRY_SECONDS, due[1])
                    raise
            if queue is self._readings:  # However many Jobs run, they leave time for the rest.
                stop.wait(time.monotonic() - started)

    def _look(self, queue: _Queue, name: str, gone: dict[str, Raw]) -> None:
        inventory = look.NamespaceInventory(self._client, name, gone, time.time())
        options = replace(self._options, today=today(), namespace=name, usage=queue.usage)
        report = audit(inventory, replace(options, for_sizing=True))
        if not (report.namespaces and report.home):
            return
        (group,), pods = report.namespaces, inventory.by_workload(report.controllers)
        self._report_kills(group)
        if inventory.short_runs:
            self._readings.add(name, SHORT_RUN_INTERVAL)
        with self._lock:
            now = int(time.time())
            store = self._evidence.remember(group, now)
            if self._raises.nodes:  # Until a pass has found them, no bound is known.
                NamespaceSizer(report, store, self._raises).size_all(pods, now)
            if not self._save(report.home, group.store, store):
                queue.add(name, 0.2, gone)
                return
            self._raises.set(group, store)
            self._report_raises(group, store, now)
            if store.learned != group.store.learned:
                self._settles_at[name] = time.monotonic() + SUPPLY_DELAY
            if (wait := self._settles_at.get(name, 0) - time.monotonic()) > 0:
                queue.add(name, wait)
            elif self._heal and not report.switched_off:
                self._settles_at.pop(name, None)
                if (healed := self._healed(group, store, pods)) != store:
                    self._settles_at[name] = time.monotonic() + SUPPLY_DELAY
                    self._save(report.home, store, healed)
                    queue.add(name, SHORT_RUN_INTERVAL)

    def _healed(
        self, group: NamespaceResult, store: NamespaceStore, pods: look.SeenPods
    ) -> NamespaceStore:
        """Acts on the pods, and returns the store with what was done."""
        entries, now = dict(store.workloads), int(time.time())
        for workload in (each for each in group.workloads if each.ref in entries):
            ref, own = workload.ref, pods.get(workload.ref, [])
            for action in healing.actions(workload, entries[ref], own, self._raises.nodes, now):
                entries[ref] = self._carry_out(workload, entries[ref], action, now)
        return replace(store, workloads=entries)

    def _save(self, home: str, stored: NamespaceStore, store: NamespaceStore) -> bool:
        """Returns False if someone else has written it since it was read."""
        is_same = stored.workloads == store.workloads and not stored.damaged
        if is_same and (stored.period == store.period or not store.workloads):
            return True
        self.has_written = True
        return write_store(self._client, home, store)

    def _report_raises(self, group: NamespaceResult, store: NamespaceStore, now: int) -> None:
        for workload in (each for each in group.workloads if each.ref in store.workloads):
            for limit in store.workloads[workload.ref].limits:
                if limit.size > workload.learned_limit(limit.key).size:
                    self._report(workload, "raise", events.RAISED, events.raised(limit), now)

    def _carry_out(
        self, workload: Workload, entry: LearnedWorkload, action: healing.Action, now: int
    ) -> LearnedWorkload:
        try:
            healing.carry_out(self._client, action)
        except ApiError as error:
            if error.status == 409:  # The pod has changed, so look at it again.
                self._kills.add(workload.ref.namespace, _RETRY_SECONDS)
            else:
                self._report(
                    workload, "refused", events.NOT_HEALED, events.not_healed(action, error), now
                )
            return entry
        reason = events.RESIZED if action.verb == "resize" else events.EVICTED
        self._report(workload, action.verb, reason, events.healed(action), now)
        healed = replace(action.limit, healed_at=now, healed=action.done)
        return replace(
            entry, limits=tuple(healed if e.key == healed.key else e for e in entry.limits)
        )

    def _report(self, workload: Workload, action: str, reason: str, message: str, now: int) -> None:
        """What was refused is tried at every look, and reported once an hour."""
        when = now // HOUR if action == "refused" else now
        seen = events.Event(workload.ref.namespace, workload.owner, reason, message, first_seen=now)
        if self._recorder.add(seen, f"{message}/{when}"):
            _ACTIONS.labels(action).inc()
            log.info(message, extra={"reason": reason, "workload": str(workload.ref)})
