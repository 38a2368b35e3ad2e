"""Defaults bend to what the author wrote and to the policy's bounds."""

import pytest

from tests.support.objects import (
    amounts,
    broken,
    container,
    decision,
    limit_range,
    namespace_with,
    pod,
    warnings_of,
)


def mounting(name, *volumes, **fields):
    return container(name, volumeMounts=[{"name": volume} for volume in volumes], **fields)


def empty_dirs(name, **source):
    return {"name": name, "emptyDir": source}


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("default", {"cpu": "100m/", "memory": "512Mi/512Mi", "storage": "0/1Gi"}),
        ("guaranteed", {"cpu": "100m/100m", "memory": "512Mi/512Mi", "storage": "1Gi/1Gi"}),
        ("none", {}),
    ],
)
def test_presets(preset, expected):
    assert amounts(decision(pod(), {"extends": preset})) == expected


@pytest.mark.parametrize(
    ("resource", "fields", "written", "expected"),
    [
        pytest.param("memory", "{}", "1G/", "1G/1G", id="request-copied"),
        pytest.param("memory", "{}", "/1G", "1G/1G", id="limit-copied"),
        pytest.param("memory", "{limit: {max: 256Mi}}", None, "256Mi/256Mi", id="under-max"),
        pytest.param("memory", "{request: {min: 1Gi}}", None, "1Gi/1Gi", id="over-min"),
        pytest.param("memory", "{request: {default: 64Mi}}", None, "64Mi/64Mi", id="newer-default"),
        pytest.param("memory", "{requestEqualsLimit: false}", "64Mi/", "64Mi/512Mi", id="unequal"),
        pytest.param("storage", "{}", "6Gi/", "6Gi/6Gi", id="limit-rises"),
        pytest.param("cpu", "{limit: {default: 50m}}", None, "50m/50m", id="request-falls"),
        pytest.param("storage", "{maxRatio: 4}", None, "256Mi/1Gi", id="request-rises-to-ratio"),
        pytest.param("storage", "{maxRatio: 4}", "10Mi/", "10Mi/40Mi", id="limit-falls-to-ratio"),
        pytest.param("cpu", "{}", "/0", "0/0", id="zero-limit-gets-no-request"),
        pytest.param("cpu", "{limit: {default: 500m}}", "2/", "2/2", id="cpu-limit-rises"),
        pytest.param("cpu", "{request: {max: 50m}}", None, "50m/", id="cpu-under-max"),
    ],
)
def test_a_default_is_adjusted_to_fit(resource, fields, written, expected):
    spec = f"containers: {{{resource.replace('storage', 'ephemeral-storage')}: {fields}}}"

    decided = decision(pod(container(**{resource: written})), spec)

    assert (amounts(decided)[resource], broken(decided)) == (expected, [])


def test_a_default_limit_does_not_follow_a_request_past_the_maximum():
    decided = decision(pod(container(memory="8Gi/")), "containers: {memory: {limit: {max: 4Gi}}}")

    assert amounts(decided)["memory"] == "8Gi/"
    assert [v.problem for v in decided.violations] == [
        "memory request 8Gi is above the maximum limit of 4Gi"
    ]


def test_one_containers_default_stays_under_the_pods_maximum():
    assert (
        amounts(decision(pod(), "pod: {memory: {limit: {max: 256Mi}}}"))["memory"] == "256Mi/256Mi"
    )


def test_an_extended_resource_gets_both_sides_alike():
    decided = decision(pod(), "containers: {example.com/gpu: {limit: {default: 1}}}")

    assert amounts(decided)["example.com/gpu"] == "1/1"


def test_the_first_container_to_mount_an_empty_dir_gets_room_for_it():
    volumes = [
        empty_dirs("disk", sizeLimit="2Gi"),
        empty_dirs("ram", sizeLimit="256Mi", medium="Memory"),
    ]
    written = pod(
        mounting("app", "disk", "ram"),
        mounting("second", "disk", "ram"),
        initContainers=[mounting("init", "ram")],
        volumes=volumes,
    )

    decided = decision(written)

    assert amounts(decided) == {"cpu": "100m/", "memory": "768Mi/768Mi", "storage": "0/3Gi"}
    assert amounts(decided, "second") == amounts(decision(pod()))
    assert amounts(decided, "init")["memory"] == "768Mi/768Mi"


def test_a_default_size_limit_is_set_and_given_room():
    written = pod(mounting("app", "disk"), volumes=[{"name": "disk"}])

    decided = decision(written, "emptyDir: {sizeLimit: {presence: required, default: 2Gi}}")

    assert (decided.edits[0].path, decided.edits[0].value) == (
        ("spec", "volumes", 0, "emptyDir"),
        {"sizeLimit": "2Gi"},
    )
    assert amounts(decided)["storage"] == "0/3Gi"


@pytest.mark.parametrize(
    ("storage", "size", "warning"),
    [(None, {}, "has no sizeLimit"), ("/1Gi", {"sizeLimit": "2Gi"}, "sizeLimit 2Gi is above")],
)
def test_an_empty_dir_that_may_get_the_pod_evicted_earns_a_warning(storage, size, warning):
    decided = decision(
        pod(mounting("app", "disk", storage=storage), volumes=[empty_dirs("disk", **size)])
    )

    assert decided.allowed
    assert any(warning in line for line in warnings_of(decided))


@pytest.mark.parametrize(
    "exemption",
    [
        "overrides: [{match: {containers: [db]}, mode: disabled}]",
        "overrides: [{match: {containers: [db]}, mode: warn}]",
        "overrides: [{match: {containers: [db]}, containers: {ephemeral-storage: null}}]",
        "exceptions: [{match: {containers: [db]}}]",
    ],
)
def test_if_one_container_goes_without_a_storage_limit_so_do_all(exemption):
    decided = decision(pod(container(), container("db")), exemption)

    assert decided.allowed
    assert amounts(decided)["storage"] == "0/"
    assert any('would cap container "db" too' in line for line in warnings_of(decided))


def test_a_limit_range_beats_our_defaults_and_is_named():
    bounds = limit_range("{default: {memory: 1Gi}, defaultRequest: {memory: 256Mi}}", name="team")

    (violation,) = decision(pod(), "patch: defaults", namespace=namespace_with(bounds)).violations

    assert violation.problem == (
        "memory request 256Mi differs from its limit 1Gi (request and limit from LimitRange team)"
    )


def test_a_live_pod_names_the_limit_range_in_the_same_words():
    namespace = namespace_with(limit_range("{default: {memory: 1Gi}}", name="team"))
    live = pod(container(cpu="1/", memory="256Mi/1Gi", storage="/1Gi"))
    note = "LimitRanger plugin set: memory limit for container app"
    live["metadata"]["annotations"] = {"kubernetes.io/limit-ranger": note}

    predicted = decision(pod(container(memory="256Mi/")), "patch: defaults", namespace=namespace)

    assert (
        decision(live, namespace=namespace, webhook="validate").denial_message
        == predicted.denial_message
    )


def test_conflicting_limit_ranges_earn_a_warning():
    conflictings = [limit_range(f"{{default: {{cpu: {n}}}}}", name=f"r{n}") for n in (1, 2)]

    assert (
        "r1 and r2 disagree"
        in warnings_of(decision(pod(), namespace=namespace_with(*conflictings)))[0]
    )


def test_a_pod_level_request_is_copied_to_the_limit():
    decided = decision(pod(resources={"requests": {"memory": "1Gi"}}))

    assert amounts(decided, "")["memory"] == "1Gi/1Gi"
    assert "memory" not in amounts(decided)


def test_a_bare_container_is_not_squeezed_into_its_sidecars_memory():
    """The pod-level CPU limit has Kubernetes make a pod-level memory request of 64Mi."""
    written = pod(
        container(), container("proxy", memory="/64Mi"), resources={"limits": {"cpu": "1"}}
    )

    decided = decision(written)

    assert decided.allowed
    assert amounts(decided)["memory"] == "512Mi/512Mi"
    assert amounts(decided, "")["memory"] == "576Mi/"


@pytest.mark.parametrize(
    ("spec", "default_request", "expected"),
    [
        ("{}", "64Mi", "512Mi/512Mi"),
        ("{}", "2Gi", "2Gi/2Gi"),
        ("containers: {memory: {requestEqualsLimit: false}}", "64Mi", "64Mi/512Mi"),
        ("containers: {memory: {requestEqualsLimit: false, maxRatio: 2}}", "64Mi", "256Mi/512Mi"),
    ],
)
def test_a_limit_ranges_request_never_becomes_a_smaller_limit(spec, default_request, expected):
    namespace = namespace_with(limit_range({"defaultRequest": {"memory": default_request}}))

    assert amounts(decision(pod(), spec, namespace=namespace))["memory"] == expected


def test_the_default_storage_request_rises_to_a_limit_ranges_ratio():
    namespace = namespace_with(limit_range("maxLimitRequestRatio: {ephemeral-storage: 16}"))

    decided = decision(pod(), namespace=namespace)

    assert (decided.allowed, amounts(decided)["storage"]) == (True, "64Mi/1Gi")
