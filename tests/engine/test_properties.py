"""What must hold for every pod and policy, tried on thousands of seeded ones."""

import random
import sys
from datetime import date

import jsonpatch
import pytest

from tests.support.generated import LIMIT_RANGES, random_match, random_pod, random_policy
from tests.support.objects import (
    DEPLOYMENT,
    SHOP,
    amounts,
    container,
    decision,
    fixed,
    in_context,
    namespace_with,
    pod,
    policy,
)
from webhook.engine.cache import DecisionCache
from webhook.engine.decide import decide
from webhook.kube.edit import json_patch
from webhook.kube.namespace import Namespace
from webhook.kube.workloads import POD
from webhook.policy.load import read_policy

POLICIES, PODS_EACH = 400, 10
NAMESPACES = [SHOP] * 10 + [namespace_with(limit_range) for limit_range in LIMIT_RANGES]


@pytest.fixture(scope="module")
def trials():
    found = []
    for seed in range(POLICIES):
        rng = random.Random(seed)
        governing = random_policy(rng)
        for _ in range(PODS_EACH):
            written, namespace = random_pod(rng), rng.choice(NAMESPACES)
            found.append(
                (written, governing, namespace, decision(written, governing, namespace=namespace))
            )
    return found


def patch(written, decided):
    return jsonpatch.apply_patch(written, json_patch(decided.edits))


def sizes(decided):
    return {each.name: amounts(decided, each.name) for each in decided.pod.all_requirements()}


def enforced(decided):
    return all(s.mode == "enforce" and not s.exceptions for s in decided.context.policies)


def test_the_trials_cover_each_outcome(trials):
    outcomes = [(decided.allowed, bool(decided.changes)) for *_, decided in trials]

    assert min(outcomes.count((a, c)) for a in (True, False) for c in (True, False)) > 200


def test_nothing_holds_a_pod_after_its_decision(trials):
    """A reference cycle would keep a review of many MiB in memory beside the next."""
    for written, governing, namespace, _ in trials[:500]:
        read, context = in_context(written, governing, namespace=namespace)
        before = sys.getrefcount(read)

        decide(read, context)

        assert sys.getrefcount(read) == before


def test_patching_twice_changes_nothing(trials):
    for written, governing, namespace, first in trials:
        if first.allowed:
            once = patch(written, first)
            second = decision(once, governing, namespace=namespace)

            assert patch(once, second) == once, (written, governing.written)
            assert sizes(second) == sizes(first), (written, governing.written)


def test_defaults_change_no_value_that_the_author_wrote(trials):
    for written, governing, namespace, decided in trials:
        correcting = ("fix", "controllers") if namespace.limit_ranges else ("fix",)
        if all(settings.patch not in correcting for settings in decided.context.policies):
            operations = jsonpatch.make_patch(written, patch(written, decided))

            assert {operation["op"] for operation in operations} <= {"add"}, (
                written,
                governing.written,
            )


def test_fixes_never_lower_a_value(trials):
    rewrites = [
        c for *_, decided in trials for c in decided.changes if None not in (c.was, c.value)
    ]

    assert len(rewrites) > 100
    assert all(change.value > change.was for change in rewrites)


def test_the_validator_gives_the_patched_pod_the_predicted_decision(trials):
    for written, governing, namespace, predicted in trials:
        if namespace is SHOP:
            stored = decision(patch(written, predicted), governing, webhook="validate")

            if not any(violation.severity != "policy" for violation in predicted.violations):
                assert list(map(str, stored.violations)) == list(map(str, predicted.violations)), (
                    written,
                    governing.written,
                )
                assert stored.allowed == predicted.allowed


def test_a_pod_that_needed_only_defaults_passes_once_patched(trials):
    """Container by container: no bound is broken by a pair of values that were both ours."""
    checked = 0
    for _, governing, namespace, decided in trials:
        if namespace is not SHOP or len(governing.overrides) > 1 or not enforced(decided):
            continue
        added = {
            (c.name, c.resource) for c in decided.changes if c.side == "request" and c.was is None
        }
        checked += len(added)
        for violation in decided.violations:
            if violation.rule != "required":
                assert (violation.container, violation.resource) not in added, (
                    str(violation),
                    governing.written,
                )
    assert checked > 1000


@pytest.mark.parametrize("preset", ["default", "guaranteed", "none"])
def test_under_a_preset_a_pod_without_values_always_passes(preset):
    for seed in range(300):
        bare = random_pod(random.Random(seed))
        for each in (bare["spec"], *bare["spec"]["containers"], *bare["spec"]["initContainers"]):
            each.pop("resources", None)
        first = decision(bare, {"extends": preset})

        assert first.allowed
        assert not decision(patch(bare, first), {"extends": preset}, webhook="validate").violations


def test_fixing_leaves_nothing_more_to_fix(trials):
    for written, governing, namespace, _ in trials:
        once = fixed(written, governing, namespace=namespace)

        assert fixed(once, governing, namespace=namespace) == once, (written, governing.written)


def everything(decided):
    return decided.violations, decided.warnings, decided.edits, sizes(decided), decided.mode


def test_an_override_that_sets_nothing_changes_nothing(trials):
    rng = random.Random(0)
    # Only `app` has a request to copy into a limit, and that limit would cap `web` too.
    uneven = pod(container(storage="1Gi/"), container("web"))
    excepted = policy(
        "{extends: none, containers: {ephemeral-storage: {requestEqualsLimit: true}},"
        " exceptions: [{rules: [required]}]}"
    )
    cases = [(uneven, excepted, SHOP, {"containers": ["web"]})]
    cases += [(*trial[:3], random_match(rng)) for trial in trials[::4]]
    for written, governing, namespace, match in cases:
        overrides = [*governing.written.get("overrides", ()), {"match": match}]
        with_override = policy(governing.written | {"overrides": overrides})

        assert everything(decision(written, with_override, namespace=namespace)) == everything(
            decision(written, governing, namespace=namespace)
        ), (written, governing.written)


def test_no_cache_changes_a_decision():
    """Few pods under many policies, dates, kinds and namespaces, so that keys nearly collide."""
    rng = random.Random(0)
    pods = [random_pod(rng) for _ in range(5)]
    pods += [each | {"metadata": {"labels": {"tier": "batch"}}} for each in pods]
    policies = [random_policy(rng) for _ in range(60)]
    policies = [each for each in policies if each.overrides and each.exceptions]
    namespaces = [
        *NAMESPACES[9:12],
        Namespace.named("other"),
        *(Namespace.named(n, baseline=True) for n in ("shop", "old")),
    ]
    cache, cached = DecisionCache(), []
    for _ in range(3000):
        written, governing = rng.choice(pods), rng.choice(policies)
        options = {
            "namespace": rng.choice(namespaces),
            "kind": rng.choice([POD, DEPLOYMENT]),
            "webhook": rng.choice([None, "mutate", "validate"]),
            "today": date(2027, 1, rng.choice([14, 15])),
        }
        cached.append(cache.get(*in_context(written, governing, **options), everything))
        fresh_policy = read_policy(governing.document, "fresh")

        assert cached[-1] == everything(decision(written, fresh_policy, **options))
    assert len(set(map(id, cached))) < len(cached) - 100
