"""When Events are written."""

import pytest

from webhook.continuous.events import KILLED, UNENFORCED, Event
from webhook.continuous.recorder import (
    MAX_EVENTS_PER_PASS,
    MAX_RECENT_KILLS,
    EventRecorder,
)
from webhook.kube.meta import OwnerReference

START = 1_800_000_000
WEB = OwnerReference("apps/v1", "Deployment", "web", "uid")


def kill(number, at=START):
    return Event("shop", WEB, KILLED, f"kill {number}", first_seen=at), str(number)


def unenforced(message="no limit", workload=WEB):
    return Event("shop", workload, UNENFORCED, message)


def restored(events):
    recorder = EventRecorder()
    recorder.restore(events)
    return recorder


def writes(recorder, seconds, each_pass=None, start=START):
    """Over that long, with a pass every ten minutes."""
    written = []
    for now in range(start, start + seconds):
        if each_pass and (now - start) % 600 == 0:
            recorder.set_current(each_pass(), now, 2400)
        written += recorder.take_due(now, 20)
    return written


def test_what_still_holds_is_one_series_refreshed_before_it_expires_across_restarts():
    first = writes(EventRecorder(), 2000, lambda: [unenforced()])
    later = writes(restored(first[-1:]), 4000, lambda: [unenforced()], START + 2000)

    series = [(each.count, each.written - START) for each in first + later]
    assert series == [(1, 0), (2, 1800), (3, 3600), (4, 5400)]
    assert {(each.name, each.first_seen) for each in first + later} == {(first[0].name, START)}


@pytest.mark.parametrize("later_passes", [list, None], ids=["resolved", "passes-fail"])
def test_what_is_not_known_to_hold_is_left_to_expire(later_passes):
    recorder = EventRecorder()
    writes(recorder, 2000, lambda: [unenforced()])
    writes(recorder, 2000, later_passes, START + 2000)

    assert writes(recorder, 7200, later_passes, START + 4000) == []


def test_refreshing_a_kill_does_not_make_it_look_like_another():
    recorder = EventRecorder()
    recorder.add(*kill(1))

    written = writes(recorder, 4000, lambda: [Event("shop", WEB, KILLED, "from a pass")])

    assert [(e.count, e.last_seen, e.message) for e in written] == [(1, START, "kill 1")] * 3


def test_a_storm_of_kills_makes_few_writes_of_a_bounded_size():
    recorder, written = EventRecorder(), []
    for number in range(1200):
        assert recorder.add(*kill(number, START + number // 20))
        written += recorder.take_due(START + number // 20, 20)
    written += recorder.take_due(START + 60, 20)

    assert (len(written), written[-1].count) == (5, 1200)
    assert len(written[-1].kills) == MAX_RECENT_KILLS
    restarted = restored(written[-1:])
    assert not any(restarted.add(*kill(n, START + n // 20)) for n in range(1200))


def test_a_pass_writes_a_bounded_number_and_a_kill_goes_first():
    recorder = EventRecorder()
    many = [unenforced(workload=OwnerReference(uid=str(n))) for n in range(MAX_EVENTS_PER_PASS + 7)]

    assert recorder.set_current(many, START, 2400) == 7
    recorder.add(*kill(1))
    written = writes(recorder, 200)
    assert (written[0].reason, len(written)) == (KILLED, MAX_EVENTS_PER_PASS + 1)


def test_a_failed_write_is_repeated_as_it_was():
    recorder = EventRecorder()
    (failed,) = writes(recorder, 1, lambda: [unenforced()])
    recorder.retry(failed, START + 30)

    assert [(each.count, each.written) for each in writes(recorder, 100)] == [(1, START + 30)]


def test_a_write_that_is_always_refused_is_given_up_once_it_is_out_of_date():
    recorder = EventRecorder()
    recorder.add(*kill(1))
    recorder.set_current([unenforced()], START, 2400)

    for now in range(START, START + 3600, 300):
        assert recorder.has_unwritten
        for event in recorder.take_due(now, 20):
            recorder.retry(event, now + 300)

    assert not recorder.has_unwritten
