"""The audit pod's loops: passes, watches, looks at one namespace, and the writing of Events."""

import gc
import gzip
import io
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from webhook.audit.as_policy_report import policy_reports
from webhook.audit.page import page
from webhook.cluster.client import ApiError, Client
from webhook.cluster.health import ComponentHealth, Fault
from webhook.cluster.inventory.live import LiveInventory
from webhook.continuous.events import KILLED, Event, events_for, read_events, write_event
from webhook.continuous.learner import Learner
from webhook.continuous.metrics import AuditMetrics
from webhook.continuous.policy_reports import sync_reports
from webhook.continuous.recorder import MIN_WRITE_INTERVAL, RECENT_SECONDS, EventRecorder
from webhook.engine.clock import today
from webhook.errors import PlimsollError
from webhook.recommend.report import recommend
from webhook.usage.prometheus.client import PrometheusError
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions, AuditReport, NamespaceResult
from webhook.workloads.risks import killed_risk

log = logging.getLogger("plimsoll.audit")

MAX_EVENT_WRITES_PER_SECOND = 20
_IDLE_RATIO = 5
"""A large cluster is sampled less often: after each pass, it waits this many times as long."""
_FIRST_RETRY_SECONDS = 2
_REFUSED_RETRY_SECONDS = 300


class ContinuousAuditor:
    def __init__(
        self,
        client: Client,
        options: AuditOptions,
        *,
        interval: int,
        sample_interval: int,
        learning_period: int,
        no_heal: bool,
    ) -> None:
        """The keywords are flags of `plimsoll audit`, whose help describes them."""
        self._client = client
        self._options = options
        self._interval, self._sample_interval = interval, sample_interval
        self._recorder = EventRecorder()
        self._learner = Learner(
            client, options, learning_period, self._recorder, self._report_kills, heal=not no_heal
        )
        self._health = {
            part: ComponentHealth(f"audit-{part}")
            for part in ("pass", "prometheus", "events", "reports", "page")
        }
        self.metrics = AuditMetrics(self._interval)
        self.gzipped_page: bytes | None = None

    def run(self, stop: threading.Event) -> None:
        """No failure ends it: each is reported, and what failed is tried again."""
        self._load_events()
        learner = self._learner
        for loop in (self._write_events, *learner.loops()):
            threading.Thread(target=loop, args=[stop], daemon=True).start()
        wait = retry = full_at = 0.0
        while not stop.wait(wait):
            started = time.monotonic()
            # Prometheus is spared, but otherwise the page follows what has been learned.
            is_full = started >= full_at or (
                learner.has_written and not self._options.usage.prometheus
            )
            learner.has_written = False
            with self._reporting("pass"):
                self._run_pass(is_full=is_full)
            if not self._health["pass"].failing:
                now, retry = time.monotonic(), 0
                full_at = now + self._interval if is_full else full_at
                wait = min(max(self._sample_interval, _IDLE_RATIO * (now - started)), full_at - now)
            else:
                wait = retry = min(2 * retry or _FIRST_RETRY_SECONDS, self._interval)
            gc.collect()  # Free this pass's memory before the next one needs its own.

    def _run_pass(self, *, is_full: bool) -> None:
        """One that is not full only measures."""
        started = time.monotonic()
        report = self._audit_fully() if is_full else self._audit()
        self._learner.add_pass(report, is_full=is_full)
        if not is_full:
            return
        now = int(time.time())
        # Events stay refreshed through a few slow or failed passes.
        holds_for = 3 * self._interval + 600
        omitted = self._recorder.set_current(events_for(report), now, holds_for)
        with self._reporting("page"):
            self.gzipped_page = _gzipped(page.render(report, recommend(report), datetime.now(UTC)))
        with self._reporting("reports"):
            sync_reports(self._client, partial(policy_reports, report, now))
        seconds = round(time.monotonic() - started)
        self.metrics.set_pass(report, int(time.time()), seconds, omitted)
        found = {"workloads": report.outcomes, "risks": report.risks}
        log.info("audited", extra={"seconds": seconds, **found, "notes": report.notes})

    def _audit(self, *, with_history: bool = False, for_sizing: bool = False) -> AuditReport:
        usage = self._options.usage
        usage = usage if with_history else replace(usage, prometheus=None)
        options = replace(self._options, today=today(), usage=usage, for_sizing=for_sizing)
        return audit(LiveInventory(self._client), options)

    def _audit_fully(self) -> AuditReport:
        """If Prometheus cannot be read, audits again with only the current readings."""
        try:
            report = self._audit(with_history=True, for_sizing=True)
        except PrometheusError as error:
            note = f"no history was read: {error}"
        else:
            self._health["prometheus"].recover()
            return report
        with self._reporting("prometheus"):
            raise Fault("failed", note)
        gc.collect()
        report = self._audit(for_sizing=True)
        report.notes.append(note)
        return report

    def _load_events(self) -> None:
        """Without the Events of an earlier process, their kills would be counted again."""
        with self._reporting("events"):
            self._recorder.restore(list(read_events(self._client)))

    def _report_kills(self, group: NamespaceResult) -> None:
        name, now = group.namespace.name, int(time.time())
        for workload in group.workloads:
            for kill in (k for k in workload.usage.kills if k.limit_is_ours and k.is_at_limit):
                if (kill := replace(kill, time=kill.time or now)).time <= now - RECENT_SECONDS:
                    continue
                # The time of an eviction moves on until its pod has stopped.
                which = kill.limit if kill.reason == "Evicted" else f"{kill.name}/{kill.time}"
                message = killed_risk(kill, workload).message
                seen = Event(name, workload.owner, KILLED, message, first_seen=kill.time)
                is_new = self._recorder.add(seen, f"{kill.pod}/{which}")
                self.metrics.add_kill(name, kill, is_new=is_new)
                if is_new:
                    ref = workload.ref
                    names = {"namespace": name, "workload": f"{ref.kind}/{ref.name}"}
                    log.warning(message, extra={"reason": kill.reason, **names})

    def _write_events(self, stop: threading.Event) -> None:
        while self._health["events"].failing and not stop.wait(_FIRST_RETRY_SECONDS):
            self._load_events()
        while not stop.wait(1):
            if not self._recorder.has_unwritten:
                self._health["events"].recover()
            now = int(time.time())
            for event in self._recorder.take_due(now, MAX_EVENT_WRITES_PER_SECOND):
                refusal: ApiError | None = None
                with self._reporting("events"):
                    if refusal := write_event(self._client, event):
                        raise refusal
                if self._health["events"].failing:
                    wait = _REFUSED_RETRY_SECONDS if refusal else MIN_WRITE_INTERVAL
                    self._recorder.retry(event, now + wait)

    @contextmanager
    def _reporting(self, part: str) -> Iterator[None]:
        """Reports a failure of the block instead of raising it."""
        with self._health[part].report_errors():
            try:
                yield
            except PlimsollError as error:
                # `report_errors` ignores a conflict, which is normal between replicas. Here it
                # must count as a failure, or nothing would repeat the write.
                is_api_fault = isinstance(error, ApiError) and error.status != 409
                if isinstance(error, Fault) or is_api_fault:
                    raise
                raise Fault("failed", str(error)) from error


def _gzipped(chunks: Iterator[bytes]) -> bytes:
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3) as file:
        file.writelines(chunks)
    return buffer.getvalue()
