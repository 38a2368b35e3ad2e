"""What the mutating webhook writes in its annotation must be enough to undo its patch."""

import json
import random

import msgspec

from tests.support.generated import random_pod, random_policy
from tests.support.objects import SHOP, TODAY, decision, patched, review
from webhook.admission.operations import route
from webhook.admission.review import read_review
from webhook.audit.unpatch import unpatch
from webhook.capacity.objects import StoredPod
from webhook.engine.stage import Stage
from webhook.kube.defaulting import apply_defaults
from webhook.kube.outline import outline
from webhook.kube.sizes import read_sizes


def amounts(pod):
    sized = read_sizes(outline(pod))
    apply_defaults(sized)
    containers = [(each.requests, each.limits) for each in sized.containers]
    # Pod-level requests that Kubernetes derives from our limit are not ours, so they stay.
    budget = sized.budget and sized.budget.limits.get("memory")
    return containers, budget, [volume.size_limit for volume in sized.scratch]


def test_a_patched_pod_is_restored_to_what_its_author_wrote():
    rng, restored = random.Random(5), 0
    for _ in range(600):
        written, policy = random_pod(rng), random_policy(rng)
        if not decision(written, policy, stage=Stage.MUTATING).changes:
            continue
        request = read_review(json.dumps(review(written)).encode())
        reply = route(request, "mutate", policy).answer(SHOP, TODAY)
        answer = json.loads(reply.body(request.uid))["response"]
        stored = msgspec.convert(patched(written, answer), StoredPod)
        restored += bool(stored.annotations)

        unpatch(stored)

        assert amounts(stored) == amounts(msgspec.convert(written, StoredPod))
    assert restored > 200
