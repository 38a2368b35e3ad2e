"""ResourceQuotas and RuntimeClass overhead, which the API server applies around our webhooks."""

import pytest

from tests.support.objects import (
    DEPLOYMENT,
    broken,
    container,
    decision,
    namespace_with,
    pod,
    quota,
)
from webhook.kube.namespace import Namespace

HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
QUOTA_CASES = [
    (pod(), quota("limits.cpu: 4"), False),
    (pod(container(cpu="/1")), quota("limits.cpu: 4"), True),
    (pod(), quota("requests.memory: 512Mi"), True),
    (pod(), quota("memory: 511Mi"), False),
    (pod(), quota("limits.ephemeral-storage: 1G"), False),
    (pod(), quota("pods: 0"), False),
    (pod(), quota("pods: 0", scopes=["BestEffort"]), True),
    (pod(), quota("pods: 0", scopes=["Terminating"]), True),
    (pod(activeDeadlineSeconds=5), quota("pods: 0", scopes=["Terminating"]), False),
    (pod(), quota("pods: 0", scopeSelector=HIGH), True),
]
"""A pod, a quota, and whether it is allowed. A real API server is asked about these too."""


@pytest.mark.parametrize(
    ("written", "held", "allowed"),
    [
        *QUOTA_CASES,
        (pod(), quota("{requests.storage: 0, services: 0}"), True),
        (pod(priorityClassName="high"), quota("pods: 0", scopeSelector=HIGH), False),
    ],
)
def test_a_quota_that_refuses_every_pod_denies_the_template(written, held, allowed):
    decided = decision(written, namespace=namespace_with(held), kind=DEPLOYMENT)

    assert (decided.allowed, broken(decided)) == (allowed, [] if allowed else ["quota"])


@pytest.mark.parametrize("spec", ["mode: warn", "exceptions: [{rules: [quota]}]"])
def test_no_mode_or_exception_gets_a_pod_past_a_quota(spec):
    namespace = namespace_with(quota("limits.cpu: 4"))

    assert not decision(pod(), spec, namespace=namespace, kind=DEPLOYMENT).allowed


@pytest.mark.parametrize(("runtime_class", "expected"), [("kata", ["maximum"]), ("runc", [])])
def test_a_runtime_classes_overhead_counts_in_a_template(runtime_class, expected):
    namespace = Namespace.named("shop", runtime_overheads={"kata": {"memory": "256Mi"}})
    written = pod(container(memory="/1Gi"), runtimeClassName=runtime_class)

    decided = decision(
        written, "pod: {memory: {limit: {max: 1Gi}}}", namespace=namespace, kind=DEPLOYMENT
    )

    assert broken(decided) == expected
