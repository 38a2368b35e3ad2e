"""The containers that stock injectors add, with the values in each project's source."""

import pytest

from tests.support.objects import amounts, broken, container, decision, pod
from webhook.policy.load import load_policy

KNATIVE = "gcr.io/knative-releases/knative.dev/serving/cmd/queue@sha256:0"
STOCK = [
    ("istio-proxy", "docker.io/istio/proxyv2:1.27.1", "128Mi", "1Gi"),
    ("istio-proxy", "gcr.io/istio-release/proxyv2:1.27.1-distroless", "128Mi", "1Gi"),
    ("istio-proxy", "auto", "128Mi", "1Gi"),
    ("istio-init", "registry.istio.io/release/proxyv2@sha256:0", "128Mi", "1Gi"),
    ("istio-validation", "mirror.example/proxyv2:1.27.1", "128Mi", "1Gi"),
    ("linkerd-proxy", "cr.l5d.io/linkerd/proxy:edge", "20Mi", "250Mi"),
    ("linkerd-init", "cr.l5d.io/linkerd/proxy-init:v2", "20Mi", "250Mi"),
    ("vault-agent", "hashicorp/vault:2.0.4", "64Mi", "128Mi"),
    ("vault-agent-init", "hashicorp/vault:2.0.4", "64Mi", "128Mi"),
    ("daprd", "ghcr.io/dapr/daprd:1.16.0", "250Mi", "1000Mi"),
    ("queue-proxy", KNATIVE, "400Mi", "800Mi"),
]


def injected(name, image, memory):
    return pod(container(), container(name, image=image, memory=memory))


@pytest.mark.parametrize(("name", "image", "asked", "limit"), STOCK)
def test_a_stock_container_runs_and_still_gets_limits(name, image, asked, limit):
    for memory, expected in (
        (f"{asked}/{limit}", f"{asked}/{limit}"),
        (f"{asked}/", f"{asked}/{limit}"),
        (None, "512Mi/512Mi"),
    ):
        decided = decision(injected(name, image, memory))

        assert decided.allowed
        assert amounts(decided, name)["memory"] == expected
        assert amounts(decided, name)["storage"] == "0/1Gi"


@pytest.mark.parametrize(
    ("name", "image", "memory", "spec"),
    [
        pytest.param("istio-proxy", "auto", "128Mi/1025Mi", None, id="above-its-own-limit"),
        pytest.param("vault-agent", "hashicorp/vault:2", "64Mi/1Gi", None, id="anothers-limit"),
        pytest.param("istio-proxy", "nginx", "128Mi/1Gi", None, id="only-the-name"),
        pytest.param("web", "istio/proxyv2:1", "128Mi/1Gi", None, id="only-the-image"),
        pytest.param("istio-proxy", "auto", "128Mi/1Gi", "extends: guaranteed", id="guaranteed"),
        pytest.param(
            "istio-proxy",
            "auto",
            "128Mi/1Gi",
            "overrides: [{containers: {memory: {allowUnequalUpTo: null}}}]",
            id="switched-off",
        ),
    ],
)
def test_otherwise_the_usual_rule_holds(name, image, memory, spec):
    assert broken(decision(injected(name, image, memory), spec)) == ["request-equals-limit"]


def test_a_larger_request_is_copied_as_usual():
    decided = decision(injected("istio-proxy", "auto", "2Gi/"))

    assert amounts(decided, "istio-proxy")["memory"] == "2Gi/2Gi"


def test_the_example_for_a_larger_proxy_allows_one():
    written = injected("istio-proxy", "auto", "128Mi/2Gi")

    assert decision(written, load_policy("deploy/policies/mesh.yaml")).allowed
