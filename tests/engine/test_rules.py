"""Each rule at its boundaries. Their documented examples are tried in tests/docs."""

import pytest

from tests.support.objects import (
    DEPLOYMENT,
    broken,
    container,
    decision,
    limit_range,
    namespace_with,
    pod,
    warnings_of,
)
from webhook.errors import TooLargeError


@pytest.mark.parametrize(
    ("resource", "fields", "written", "expected"),
    [
        ("memory", "{limit: {max: 2Gi}}", "/2048Mi", []),
        ("memory", "{limit: {max: 2Gi}}", "/2.1G", []),
        ("memory", "{limit: {max: 2Gi}}", "/2147483649", ["maximum"]),
        ("cpu", "{limit: {max: 4}}", "0/0", ["maximum"]),
        ("cpu", "{limit: {max: 4}}", "1/", []),
        ("cpu", "{request: {max: 4}}", "4001m/", ["maximum"]),
        ("cpu", "{request: {min: 10m}}", "0.0099/", []),
        ("cpu", "{request: {min: 10m}}", "9m/", ["minimum"]),
        ("cpu", "{limit: {min: 1}}", "0/0", []),
        ("cpu", "{limit: {min: 1}}", "/999m", ["minimum"]),
        ("cpu", "{maxRatio: 1.5}", "1/1500m", []),
        ("cpu", "{maxRatio: 1.5}", "1/1501m", ["ratio"]),
        ("cpu", "{maxRatio: 10}", "0/1", ["ratio"]),
        ("cpu", "{maxRatio: 10}", "0/0", []),
        ("cpu", "{limit: {presence: required}}", "0/0", ["required"]),
        ("cpu", "{limit: {presence: forbidden}}", "0/0", []),
        ("cpu", "{request: {presence: forbidden}}", "/1", ["forbidden"]),
        ("cpu", "{}", "1/0", ["request-within-limit"]),
        ("cpu", "{}", "-1/", ["valid-quantity"]),
        ("memory", "{}", "/1Mi", []),
        ("memory", "{}", "/512", ["suspicious-quantity"]),
        ("memory", "{requestEqualsLimit: true}", "/", ["request-equals-limit"]),
        ("memory", "{requestEqualsLimit: true}", "2G/1G", ["request-within-limit"]),
    ],
)
def test_container_bounds(resource, fields, written, expected):
    spec = f"{{extends: none, containers: {{{resource}: {fields}}}}}"

    assert broken(decision(pod(container(**{resource: written})), spec)) == expected


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ("{memory: {limit: {max: 3G}}}", []),
        ("{memory: {limit: {max: 2999M}}}", ["maximum"]),
        ("{cpu: {limit: {max: 8}}}", ["maximum"]),
        ("{cpu: {request: {min: 2}}}", ["minimum"]),
    ],
)
def test_pod_totals(bounds, expected):
    written = pod(container(cpu="/1", memory="/1G"), container("b", memory="/2G"))

    assert broken(decision(written, f"pod: {bounds}")) == expected


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ({"limits": {"memroy": "1G"}}, 'did you mean "memory"?'),
        ({"limits": {"example.com/gpu": "0.5"}}, "write a whole number"),
        ({"requests": {"example.com/gpu": "1"}}, "must equal its limit, which is not set"),
        ({"limits": {"hugepages-2Mi": "3Mi"}}, "write a multiple of 2Mi"),
        ({"limits": {"memory": []}}, "is a list, not a quantity"),
        ({"limits": {"memory": "512m"}}, "did you mean 512Mi?"),
        ({"limits": {"memory": "2"}}, "did you mean 2Gi?"),
    ],
)
def test_the_denial_says_what_to_do(resources, words):
    assert words in decision(pod(container(resources=resources))).denial_message


@pytest.mark.parametrize(
    ("requests", "words"),
    [
        ({"cpu": "500"}, "did you mean 500m?"),
        ({"cpu": None}, "is empty"),
        ({"memory": "4Mi"}, "too little"),
    ],
)
def test_the_merely_unlikely_only_warns(requests, words):
    decided = decision(pod(container(resources={"requests": requests})))

    assert decided.allowed
    assert words in warnings_of(decided)[0]


def test_a_default_that_would_overrun_a_limit_range_is_denied_in_our_words():
    namespace = namespace_with(limit_range("{type: Pod, max: {memory: 1Gi}}", name="team"))

    decided = decision(pod(container(memory="/1Gi"), container("b")), namespace=namespace)

    assert "memory limit 1536Mi is above LimitRange team's maximum of 1Gi" in decided.denial_message


def test_every_violation_is_told_at_once_in_the_pods_order():
    written = pod(container("a", memory="1G/2G"), container("b", cpu="2/1"))

    assert decision(written, kind=DEPLOYMENT).denial_message.splitlines() == [
        "2 violations of the resource policy:",
        '- container "a": memory request 1G differs from its limit 2G; set both to 2G, or to what '
        "it needs at its peak [request-equals-limit] "
        "at spec.template.spec.containers[0].resources",
        '- container "b": cpu request 2 is above its limit 1; lower the request to 1, or raise the '
        "limit to 2 [request-within-limit] at spec.template.spec.containers[1].resources",
    ]


def test_a_name_stays_on_one_line():
    decided = decision(pod(container("a\n\x1b[2J", resources={"limits": {"x\ny": "1\n"}})))

    assert all(text.isprintable() for text in (decided.denial_message, *warnings_of(decided)))


@pytest.mark.parametrize(
    "written",
    [
        pod(*[container()] * 1001),
        pod(container(resources={"limits": {f"example.com/r{n}": "1" for n in range(20_000)}})),
    ],
    ids=["containers", "resources"],
)
def test_an_absurd_pod_is_refused(written):
    with pytest.raises(TooLargeError):
        decision(written)


def test_a_limit_ranges_ratio_prints_as_a_plain_number():
    namespace = namespace_with(limit_range("maxLimitRequestRatio: {cpu: 2.5}"))

    denial = decision(pod(container(cpu="1/3")), namespace=namespace).denial_message

    assert "more than LimitRange bounds's 2.5 times its request 1" in denial


def test_a_container_without_a_name_is_just_called_container():
    denial = decision(pod(container(None, memory="1G/2G"))).denial_message

    assert denial.startswith("container: memory request 1G differs")
