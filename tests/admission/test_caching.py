"""What is kept from one review to the next: never a wrong response, and never much."""

import gc
import json
import random
import tracemalloc

import pytest
from msgspec.structs import replace

from tests.admission.test_repair import sized, web
from tests.support.objects import SHOP, TODAY, owned, pod, policy, review, with_repair
from webhook.admission.operations import route
from webhook.admission.response import validating_response
from webhook.admission.review import read_review
from webhook.engine.annotation import PATCHED, parse_annotation
from webhook.engine.cache import DecisionCache
from webhook.kube.namespace import LearnedSizes, Namespace
from webhook.kube.owners import WorkloadRef


def routed(body, governing, webhook="validate"):
    return route(read_review(json.dumps(body).encode()), webhook, governing)


def with_template_fields(workload, **fields):
    workload["spec"]["template"]["spec"] |= fields
    return workload


@pytest.mark.parametrize("spec", [None, "patch: defaults", "mode: warn"])
def test_an_update_gets_its_own_response_among_updates_that_are_nearly_the_same(spec):
    versions = [
        version
        for memory in ("1Gi/2Gi", "1Gi/3Gi", "1Gi/6Gi")
        for version in (
            web(memory),
            owned(web(memory)),
            with_repair(web(memory)),
            with_template_fields(web(memory), hostname="a-field-that-is-not-decoded"),
        )
    ]
    updates = [review(new, old, name=name) for new in versions for old in versions for name in "ab"]
    pods = [sized(memory) for memory in ("1Gi/2Gi", "1Gi/3Gi")]
    updates += [review(new, old, sub_resource="resize") for new in pods for old in pods]
    governing, cache, responses = policy(spec), DecisionCache(), []

    for body in random.Random(0).sample(updates * 3, len(updates) * 3):
        update = routed(body, governing)
        responses.append(update.respond(SHOP, TODAY, cache))
        assert responses[-1] == validating_response(update.decide(update.pod, SHOP, TODAY))

    assert len(set(map(id, responses))) <= len(updates) * 2


def with_our_annotation(text):
    return review(pod() | {"metadata": {"annotations": {PATCHED: text}}})


def kept_bytes(use):
    """After 20 different texts of 100 kB, each used three times."""
    use("app: limits.memory=1Gi")
    tracemalloc.start()
    try:
        for number in range(60):
            use(f"app-{number // 3}: limits.memory=1Gi; {'x' * 100_000}")
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("webhook", "make"),
    [
        pytest.param("mutate", with_our_annotation, id="annotation"),
        pytest.param("validate", lambda text: review(pod(), namespace=text), id="namespace"),
        pytest.param("validate", lambda text: review(web("1Gi/3Gi"), web(), name=text), id="name"),
    ],
)
def test_a_long_text_in_a_review_is_not_kept(webhook, make):
    governing, cache = policy(), DecisionCache()

    def respond(text):
        asked = routed(make(text), governing, webhook)
        name = asked.request.namespace
        asked.respond(SHOP if name == SHOP.name else Namespace.named(name), TODAY, cache)

    assert kept_bytes(respond) < 200_000


def test_a_long_annotation_on_a_running_pod_is_not_kept():
    assert kept_bytes(parse_annotation) < 200_000


def test_the_earlier_states_of_a_namespace_are_not_kept():
    governing, cache = policy(), DecisionCache()

    def respond(text):
        sizes = {WorkloadRef("shop", "Deployment", text, "apps"): ()}
        namespace = replace(SHOP, learned=LearnedSizes(sizes))
        routed(review(pod()), governing, "mutate").respond(namespace, TODAY, cache)

    assert kept_bytes(respond) < 200_000
