"""What raises a size, what does not, and when the store is written."""

from datetime import UTC, datetime

import pytest

from tests.capacity.clusters import within
from tests.continuous.pods import ago, evicted
from tests.learning.rounds import app, healthy, killed, state
from tests.support.objects import STORAGE, container
from tests.usage.measured import stats
from webhook.usage.model import DAY, HOUR
from webhook.usage.need import doubts_about


@pytest.mark.parametrize(
    ("limit", "reading", "size"),
    [
        pytest.param(None, {"app": 200}, 0, id="fits-the-default"),
        pytest.param(None, {"app": 400}, 800, id="twice-the-peak"),
        pytest.param(None, {"app": 10, "marks": {"app": 800}}, 928, id="mark"),
        pytest.param(None, {"app": 10, "marks": {"app": 9000}}, 2048, id="mark-may-be-cache"),
        pytest.param("512Mi", {"app": 450}, 0, id="within-its-limit"),
        pytest.param("512Mi", {"app": 480}, 624, id="near-its-limit"),
        pytest.param("512Mi", {"app": 510, "cache": 400}, 0, id="cache-fills-its-limit"),
    ],
)
def test_readings(cluster, limit, reading, size):
    cluster.learn(app(healthy(), limit=limit), [stats("web-0", **reading)])

    assert cluster.size() == size


def test_a_working_set_that_may_be_cache_raises_once(cluster):
    for limit in (512, 672, 672):
        cluster.learn(app(healthy(), limit=f"{limit}Mi"), [stats("web-0", app=limit, cache=None)])

        assert cluster.size() == 672


def test_a_kill_gives_at_least_the_default(cluster):
    cluster.learn(app(killed(), limit="64Mi", own=container(memory="64Mi/")))

    assert cluster.size() == 512


def test_an_eviction_doubles_storage(cluster):
    cluster.learn(app(evicted(ago(5))))

    assert cluster.size(resource=STORAGE) == 2048


def test_a_kill_at_a_written_limit_gives_no_size(cluster):
    cluster.learn(app(killed(), limit=None, own=container(memory="64Mi/64Mi")))

    assert not cluster.store.learned.sizes


def test_a_kill_on_a_node_that_is_short_of_memory_gives_no_size(cluster):
    cluster.nodes[0]["status"]["conditions"] = [{"type": "MemoryPressure", "status": "True"}]

    cluster.learn(app(killed()))

    assert not cluster.store.learned.sizes


@pytest.mark.parametrize(("baseline", "size"), [(["shop"], 704), ([], 1216)])
def test_after_three_days_a_size_falls_only_if_it_was_never_supplied(cluster, baseline, size):
    cluster.baseline, objects, states = baseline, app(healthy(), limit=None), []
    for _ in range(14):
        states.append(cluster.learn(objects, [stats("web-0", app=600, marks=False)]).group.state)
        cluster.now += 6 * HOUR

    assert cluster.size() == size
    assert states.count("ready") == len(baseline) and "ready" not in states[:13]


def test_another_reading_of_the_same_is_no_cause_for_a_write(cluster):
    cluster.now += DAY - cluster.now % DAY  # The day of the last pod is written once a day.
    cluster.baseline, objects = ["shop"], app(healthy(), limit=None)
    cluster.learn(objects, [stats("web-0", app=400, hours=3)])
    before = cluster.data

    cluster.now += HOUR
    cluster.learn(objects, [stats("web-0", app=400, hours=4)])

    assert cluster.data == before


def test_a_size_is_forgotten_35_days_after_the_last_pod(cluster):
    cluster.learn(app(killed()))

    for days, is_kept in ((35, True), (1, False)):
        cluster.now += days * DAY
        cluster.learn(app(healthy(), name="other"))
        assert bool(cluster.store.learned.sizes) == is_kept


def test_a_cron_job_whose_pods_no_pass_sees_keeps_its_size_while_it_is_scheduled(cluster):
    cron_job, _ = objects = app(killed(), kind="CronJob")
    cluster.learn(objects)

    for _ in range(3):
        cluster.now += 30 * DAY
        status = {"lastScheduleTime": datetime.fromtimestamp(cluster.now - HOUR, UTC).isoformat()}
        cluster.learn([cron_job | {"status": status}])
        assert cluster.size() == 1024

    cluster.now += 36 * DAY
    cluster.learn([cron_job | {"status": status}])
    assert cluster.size() == 0


def since(objects, time):
    return [
        within("shop", objects[0], annotations={"plimsoll.dev/learn-since": time}),
        *objects[1:],
    ]


def test_a_size_outlasts_the_annotation_that_once_reset_it(cluster):
    cluster.learn(since(app(killed()), ago(DAY)))

    cluster.learn(app(healthy(), limit="1Gi"))

    assert cluster.size() == 1024


def test_a_time_that_has_yet_to_come_hides_no_kill(cluster):
    cluster.learn(since(app(killed()), ago(-HOUR)))

    assert cluster.size() == 1024


@pytest.mark.parametrize(("seconds", "risks"), [(600, ["killed"]), (10, [])])
def test_an_earlier_pods_later_kill_is_reported_and_gives_no_size(cluster, seconds, risks):
    (workload,) = cluster.learn(since(app(killed()), ago(seconds))).group.workloads

    assert ([each.type for each in workload.risks], cluster.size()) == (risks, 0)


def test_a_time_before_1970_does_not_damage_the_store(cluster):
    objects = since(app(killed()), "0001-01-02T00:00:00Z")
    cluster.learn(objects)

    assert not cluster.learn(objects).group.store.damaged


def test_a_size_whose_pods_still_run_outlasts_a_long_absence_of_the_audit_pod(cluster):
    cluster.learn(app(killed()))
    cluster.now += 36 * DAY

    cluster.learn(app(healthy(), limit="1Gi"))

    assert cluster.size() == 1024


def test_a_small_rise_past_the_default_is_stored_for_the_look_that_reads_no_kubelet(cluster):
    cluster.baseline, objects = ["shop"], app(healthy(), limit=None)
    cluster.learn(objects, [stats("web-0", app=10, marks={"app": 440})])
    cluster.learn(objects, [stats("web-0", app=10, marks={"app": 450})])

    cluster.learn(objects)

    assert cluster.size() == 528


def test_two_readings_of_a_cron_job_are_not_three_days(cluster):
    cluster.baseline, objects = ["shop"], app(healthy(), limit=None, kind="CronJob")
    for _ in range(2):
        cluster.learn(objects, [stats("web-0", app=5, marks=False)])
        cluster.now += 7 * DAY

    assert cluster.learn(objects, [stats("web-0", app=5, marks=False)]).group.state == "unknown"


def test_a_pod_is_healed_although_another_container_is_only_warned(cluster):
    cluster.policy = "overrides: [{match: {containers: [proxy]}, mode: warn}]"
    objects = app(killed())
    objects[1]["spec"]["containers"].append(container("proxy"))
    cluster.learn(objects)

    assert cluster.learn(objects).actions == [("evict", "web-0")]


def test_a_namespace_that_is_only_warned_is_not_ready_with_too_small_a_default(cluster):
    cluster.policy = {"mode": "warn"}

    assert (
        cluster.learn(app(healthy(), limit=None), [stats("web-0", app=900)]).group.state != "ready"
    )


def one_of_two_read(cluster, hours):
    objects = app(healthy(), healthy(), limit=None, own=container(storage="1Gi/1Gi"))
    return cluster.learn(objects, [stats("web-0", app=100, hours=hours)]).group


@pytest.mark.parametrize("was_read_once", [False, True])
def test_time_does_not_make_up_for_a_pod_that_cannot_be_read(cluster, was_read_once):
    cluster.baseline = ["shop"]
    if was_read_once:
        objects = app(healthy(), healthy(), limit=None, own=container(storage="1Gi/1Gi"))
        cluster.learn(objects, [stats(f"web-{each}", app=100, hours=1) for each in (0, 1)])

    for hours in range(48, 144, 6):
        group = one_of_two_read(cluster, hours)
        cluster.now += 6 * HOUR
        assert group.state == "unknown"
        assert "1 pod not read" in group.workloads[0].risks[0].message


def test_what_the_audit_pod_read_of_every_pod_serves_a_pass_that_reads_fewer(cluster):
    cluster.baseline = ["shop"]
    objects = app(healthy(), healthy(), limit=None, own=container(storage="1Gi/1Gi"))
    cluster.learn(objects, [stats(f"web-{each}", app=100) for each in (0, 1)])

    assert one_of_two_read(cluster, 48).state == cluster.learn(objects).group.state == "ready"


def test_nothing_is_lowered_for_a_pod_that_only_the_audit_pod_once_read(cluster):
    cluster.learn(app(healthy(), limit=None), [stats("web-0", app=100)])

    (workload,) = cluster.learn(app(healthy())).group.workloads

    assert "not every pod was read" in doubts_about(workload.usage, "app", "memory")


def test_an_old_kill_with_no_limit_does_not_stop_the_watching(cluster):
    ended = {"reason": "OOMKilled", "finishedAt": ago(30 * DAY)}
    status = state(True, state={"running": {}}, lastState={"terminated": ended})
    cluster.baseline, objects = ["shop"], app(status, limit=None)

    for _ in range(14):
        group = cluster.learn(objects, [stats("web-0", app=100, marks=False)]).group
        cluster.now += 6 * HOUR

    assert group.state == "ready"


def test_the_age_of_a_pod_with_a_limit_does_not_pass_to_its_replacement_with_none(cluster):
    cluster.baseline = ["shop"]
    template, old, new = app(healthy(), healthy(), limit=None, own=container(storage="1Gi/1Gi"))
    old["spec"]["containers"] = [container(memory="2Gi/2Gi", storage="1Gi/1Gi")]
    started = stats("web-1", app=100, hours=0.1)
    cluster.learn([template, old, new], [stats("web-0", app=1500), started])

    assert cluster.learn([template, new], [started]).group.state == "unknown"


@pytest.mark.parametrize(
    ("used", "size"),
    [pytest.param(400, 1344, id="an-earlier-run's"), pytest.param(1000, 1152, id="its-own")],
)
def test_files_in_memory_that_are_not_in_its_working_set_come_on_top(cluster, used, size):
    own = container(volumeMounts=[{"name": "shm", "mountPath": "/dev/shm"}])
    volumes = [{"name": "shm", "emptyDir": {"medium": "Memory"}}]
    cluster.baseline, objects = ["shop"], app(healthy(), limit=None, own=own, volumes=volumes)

    for _ in range(14):
        cluster.learn(objects, [stats("web-0", {"shm": 900}, app=used)])
        cluster.now += 6 * HOUR

    assert cluster.size() == size


def with_proxy(pod):
    pod["spec"]["containers"] = [*pod["spec"]["containers"], container("proxy")]
    return pod


@pytest.mark.parametrize("old_is_newest", [False, True])
@pytest.mark.parametrize("is_injected", [False, True])
@pytest.mark.parametrize("old_name", ["app", "renamed-since"])
def test_the_old_pod_of_a_stalled_rollout_does_not_keep_the_new_one_from_its_size(
    cluster, old_name, is_injected, old_is_newest
):
    template, old, new = app(healthy(), killed())
    old["spec"]["containers"] = [container(old_name, memory="2Gi/2Gi")]
    old["metadata"]["annotations"] = {}
    pods = [with_proxy(new) if is_injected else new, with_proxy(old)]
    objects = [template, *(pods if old_is_newest else reversed(pods))]

    cluster.learn(objects)

    assert cluster.size() == 1024
    assert cluster.learn(objects).actions == [("evict", "web-1")]


def test_an_injected_container_keeps_its_size_between_the_runs_of_a_cron_job(cluster):
    cluster.baseline = ["shop"]
    cron_job, run = app(healthy(), limit=None, kind="CronJob")
    cluster.learn([cron_job, with_proxy(run)], [stats("web-0", app=10, proxy=400)])
    sizes = cluster.store.learned.sizes

    cluster.learn([cron_job])

    assert cluster.store.learned.sizes == sizes != {}


@pytest.mark.parametrize(
    ("status", "found"),
    [
        pytest.param({"state": {"waiting": {}}}, "ready", id="never-started"),
        pytest.param({"state": {"terminated": {"exitCode": 0}}}, "ready", id="completed"),
        pytest.param({"state": {"terminated": {"exitCode": 1}}}, "unknown", id="failed"),
        pytest.param({"state": {"waiting": {}}, "restartCount": 9}, "unknown", id="crash-loop"),
        pytest.param({"state": {"running": {}}}, "unknown", id="running"),
    ],
)
def test_a_container_with_nothing_to_read_does_not_stop_the_watching(cluster, status, found):
    cluster.baseline = ["shop"]
    template, *pods = app(healthy(), state(False, **{"restartCount": 0} | status), limit=None)
    readings = [stats("web-0", app=100, proxy=10), stats("web-1", proxy=10)]
    objects = [template, *map(with_proxy, pods)]

    for _ in range(14):
        group = cluster.learn(objects, readings).group
        cluster.now += 6 * HOUR

    assert group.state == found


def remedies(group):
    return {
        (risk.message.rpartition("; ")[2], risk.wait)
        for risk in group.workloads[0].risks
        if risk.type == "unmeasured" and risk.resource == "memory"
    }


def test_nobody_is_told_to_wait_for_a_pod_that_keeps_failing(cluster):
    cluster.baseline = ["shop"]
    cluster.learn(app(healthy(), limit=None), [stats("web-0", app=100, hours=1)])
    objects = app(healthy(), state(False, state={"waiting": {}}, restartCount=9), limit=None)

    group = cluster.learn(objects, [stats("web-0", app=100, hours=2)]).group

    remedy = "pod web-1 keeps failing, so waiting will not help: fix it, or write a limit"
    assert (group.state, remedies(group)) == ("unknown", {(remedy, None)})


def test_nobody_is_told_to_wait_for_an_init_container_with_too_high_a_mark(cluster):
    cluster.baseline = ["shop"]
    objects = app(healthy(), limit=None, initContainers=[container("migrate")])
    for _ in range(2):
        group = cluster.learn(objects, [stats("web-0", app=100, marks={"": 3000})]).group

    remedy = (
        "only its pod's high-water mark is known, which gives at most 2Gi, so waiting will not "
        "help: write a limit, such as 3000Mi"
    )
    assert (group.state, remedies(group)) == ("unknown", {(remedy, None)})
