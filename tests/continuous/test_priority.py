"""Nothing that the audit pod does in bulk may keep a kill waiting, and no kills may starve it."""

import sys
from types import SimpleNamespace

import pytest

from webhook.cluster import priority
from webhook.continuous import pods


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(priority, "time", clock)
    monkeypatch.setattr(pods, "time", clock)
    return clock


def test_readers_give_way_for_three_seconds_and_then_for_a_fifth_of_the_time(clock, monkeypatch):
    gate, waits = priority.Priority(), []
    monkeypatch.setattr(priority.Event, "wait", lambda _, seconds: waits.append(seconds))

    for pause in (0, 0, 0, 0, 0, 0, 60):
        clock.now += pause
        with gate.urgent():
            gate.give_way()
            clock.now += 1

    assert waits == pytest.approx([3, 2.2, 1.4, 0.6, 0.2, 0.2, 3])


def test_the_gil_is_demanded_sooner_only_while_work_is_urgent():
    usual = sys.getswitchinterval()

    with pytest.raises(OSError), priority.Priority().urgent():
        assert sys.getswitchinterval() < 0.0001  # Less than a pass spends on one workload.
        raise OSError

    assert sys.getswitchinterval() == usual


def test_the_pod_watch_takes_a_fresh_version_without_listing_every_pod_again(clock):
    limits = []

    def pages(path, item, limit=None):
        limits.append(limit)
        yield SimpleNamespace(items=[], metadata=SimpleNamespace(resource_version=str(clock.now)))

    watch, versions = pods.PodWatch(SimpleNamespace(pages=pages), print), []
    for seconds in (0, 600, 1800):
        clock.now += seconds
        versions.append(watch._list())

    assert (limits, versions) == ([None, 1], ["1000.0", "1000.0", "3400.0"])
