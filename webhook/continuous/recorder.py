"""Decides when each Event is written: soon after it changes, and again before it expires."""

from collections.abc import Iterable
from copy import deepcopy
from hashlib import sha256
from threading import Lock

from msgspec import Struct
from msgspec.structs import replace

from webhook.continuous.events import OCCURRENCES, REASONS, Event
from webhook.usage.model import HOUR, MINUTE

MAX_EVENTS_PER_PASS = 2000
RECENT_SECONDS = 45 * MINUTE
"""Older kills are ignored: the Event that says whether they were counted may have expired."""
MAX_RECENT_KILLS = 500
"""Of one workload. Past that, a kill that is no newer than all of them is not counted."""
REFRESH_SECONDS = 30 * MINUTE
"""By default, the API server deletes an Event an hour after its last write."""
MIN_WRITE_INTERVAL = 15
"""In seconds, for one Event."""


class _Series(Struct, gc=False):
    """One Event, and when to write it next."""

    event: Event
    has_changed: bool = False
    holds_until: int = 0
    """Until then it is refreshed, because a pass found that it still holds."""
    next_write: int = 0
    """The earliest time at which it may be written again."""

    def is_due(self, now: int) -> bool:
        is_old = now < self.holds_until and now >= self.event.written + REFRESH_SECONDS
        return now >= self.next_write and (self.has_changed or is_old)


class EventRecorder:
    """Threads may share it. Times are in seconds since 1970."""

    def __init__(self) -> None:
        self._series: dict[str, _Series] = {}
        self._lock = Lock()

    def restore(self, stored: Iterable[Event]) -> None:
        with self._lock:
            for event in (each for each in stored if each.reason in REASONS):
                self._series.setdefault(event.name, _Series(deepcopy(event)))

    def add(self, seen: Event, identity: str) -> bool:
        """Takes a kill, or something that was done about one, at the time `first_seen`.

        `identity` is the same however often, and by whichever process, it is seen. Returns whether
        it is new: not counted by this process, nor by an earlier one.
        """
        identifier, time = sha256(identity.encode()).hexdigest()[:12], seen.first_seen
        with self._lock:
            series = self._series.setdefault(seen.name, _Series(seen))
            event, kills = series.event, series.event.kills
            if identifier in kills:
                return False
            if len(kills) >= MAX_RECENT_KILLS:
                oldest = min(kills, key=kills.__getitem__)
                if time <= kills[oldest]:
                    return False
                del kills[oldest]
            if not event.count or time >= event.last_seen:
                event.message, event.last_seen = seen.message, time
            event.first_seen = min(event.first_seen, time)
            event.count += 1
            kills[identifier] = time
            series.has_changed = True
            return True

    def set_current(self, events: Iterable[Event], now: int, holds_for: int) -> int:
        """Takes all that a pass found, and returns how many are left out for being too many.

        An Event that no longer holds is left to expire, as Kubernetes' own are.
        """
        by_urgency = sorted(events, key=lambda each: REASONS.index(each.reason))
        with self._lock:
            for series in self._series.values():
                series.holds_until = 0
            for event in by_urgency[:MAX_EVENTS_PER_PASS]:
                first = _Series(replace(event, first_seen=now, last_seen=now), has_changed=True)
                series = self._series.setdefault(event.name, first)
                series.holds_until = now + holds_for
                # The pod watch knows which kill was the latest, and a pass does not.
                if event.reason not in OCCURRENCES and event.message != series.event.message:
                    series.event.message, series.has_changed = event.message, True
        return max(len(by_urgency) - MAX_EVENTS_PER_PASS, 0)

    def take_due(self, now: int, limit: int) -> list[Event]:
        """The Events to write now, the most urgent first. Call `retry` for any that fails."""
        with self._lock:
            self._series = {
                name: each
                for name, each in self._series.items()
                if each.has_changed or now < max(each.holds_until, each.event.written + HOUR)
            }
            due = [each for each in self._series.values() if each.is_due(now)]
            due.sort(key=lambda each: (REASONS.index(each.event.reason), each.next_write))
            return [_take(series, now) for series in due[:limit]]

    def retry(self, event: Event, at: int) -> None:
        """Write the Event again at that time, unless it would be out of date by then."""
        with self._lock:
            series = self._series[event.name]
            is_recent = event.reason in OCCURRENCES and at < event.last_seen + HOUR
            series.has_changed |= is_recent or at < series.holds_until
            series.next_write = at
            if event.reason not in OCCURRENCES:
                series.event.count -= 1

    @property
    def has_unwritten(self) -> bool:
        with self._lock:
            return any(each.has_changed for each in self._series.values())


def _take(series: _Series, now: int) -> Event:
    event = series.event
    if event.reason not in OCCURRENCES:
        event.count, event.last_seen = event.count + 1, now
    event.written = now
    event.kills = {key: time for key, time in event.kills.items() if time > now - RECENT_SECONDS}
    series.has_changed, series.next_write = False, now + MIN_WRITE_INTERVAL
    return deepcopy(event)
