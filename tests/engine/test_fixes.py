import pytest

from tests.support.objects import (
    DEPLOYMENT,
    amounts,
    broken,
    container,
    decision,
    fixed,
    pod,
    warnings_of,
)


@pytest.mark.parametrize(
    ("resource", "fields", "written", "expected", "still_broken"),
    [
        pytest.param("memory", "{}", "1G/2G", "2G/2G", [], id="request-up-to-limit"),
        pytest.param("cpu", "{}", "2/1", "2/2", [], id="limit-up-to-request"),
        pytest.param("memory", "{}", "1G/0", "1G/1G", [], id="required-zero-limit"),
        pytest.param("memory", "{}", "0/", "512Mi/512Mi", [], id="zero-request"),
        pytest.param("cpu", "{}", "1/0", "1/", [], id="optional-zero-limit"),
        pytest.param("cpu", "{request: {min: 50m}}", "10m/20m", "50m/50m", [], id="minimum"),
        pytest.param(
            "cpu", "{request: {min: 50m}}", "0/0", "50m/", [], id="scavenger-stays-unlimited"
        ),
        pytest.param("cpu", "{limit: {presence: forbidden}}", "/2", "2/", [], id="forbidden"),
        pytest.param("cpu", "{maxRatio: 2}", "1/4", "1/4", ["ratio"], id="ratio-stays"),
        pytest.param(
            "memory",
            "{limit: {max: 1G}}",
            "1G/2G",
            "1G/2G",
            ["request-equals-limit", "maximum"],
            id="above-maximum",
        ),
        pytest.param(
            "memory", "{}", "0/0", "0/0", ["required", "request-equals-limit"], id="no-guess"
        ),
    ],
)
def test_fix(resource, fields, written, expected, still_broken):
    spec = f"{{patch: fix, containers: {{{resource}: {fields}}}}}"

    decided = decision(pod(container(**{resource: written})), spec)

    assert (amounts(decided)[resource], broken(decided)) == (expected, still_broken)


def test_a_template_that_the_api_server_refuses_stays_denied_but_can_be_mended():
    written = pod(container(cpu="2/1"))

    assert broken(decision(written, "patch: fix", kind=DEPLOYMENT)) == ["request-within-limit"]
    assert amounts(decision(fixed(written, "patch: none")))["cpu"] == "2/2"


def test_a_fix_is_warned_of():
    decided = decision(pod(container(memory="1G/2G", storage="/1G")), "patch: fix")

    assert warnings_of(decided) == ['container "app" has its memory request raised from 1G to 2G']


def test_what_an_exception_allows_is_not_rewritten():
    spec = "{patch: fix, exceptions: [{rules: [request-equals-limit]}]}"

    assert amounts(decision(pod(container(memory="1G/2G")), spec))["memory"] == "1G/2G"


def test_patch_none_only_validates():
    decided = decision(pod(), "patch: none")

    assert (decided.changes, broken(decided)) == ([], ["required"] * 4)


def test_a_request_of_0_that_is_raised_to_the_minimum_gets_its_equal_limit():
    spec = "{patch: fix, containers: {cpu: {request: {min: 1}, requestEqualsLimit: true}}}"

    assert amounts(decision(pod(container(cpu="0/")), spec))["cpu"] == "1/1"
