"""What must hold for every pod and policy, tried on thousands of seeded ones."""

import random
from datetime import date

import jsonpatch
import pytest

from tests.support.generated import LIMIT_RANGES, random_pod, random_policy
from tests.support.objects import SHOP, amounts, decision, namespace_with
from webhook.engine import decide
from webhook.engine.stage import Stage
from webhook.kube.edit import json_patch
from webhook.kube.namespace import Namespace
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
    return {each.name: amounts(decided, each.name) for each in decided.pod.stanzas()}


def enforced(decided):
    return all(s.mode == "enforce" and not s.waivers for s in decided.draft.settings)


def test_the_trials_cover_each_outcome(trials):
    outcomes = [(decided.allowed, bool(decided.changes)) for *_, decided in trials]

    assert min(outcomes.count((a, c)) for a in (True, False) for c in (True, False)) > 200


def test_patching_twice_changes_nothing(trials):
    for written, governing, namespace, first in trials:
        if first.allowed:
            once = patch(written, first)
            second = decision(once, governing, namespace=namespace)

            assert patch(once, second) == once, (written, governing.written)
            assert sizes(second) == sizes(first), (written, governing.written)


def test_defaults_change_no_value_that_the_author_wrote(trials):
    for written, governing, _, decided in trials:
        if all(settings.patch != "fix" for settings in decided.draft.settings):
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


def test_the_validator_gives_the_patched_pod_the_predicted_verdict(trials):
    for written, governing, namespace, predicted in trials:
        if namespace is SHOP:
            stored = decision(patch(written, predicted), governing, stage=Stage.VALIDATING)

            if not any(violation.weight != "policy" for violation in predicted.violations):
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
        assert not decision(
            patch(bare, first), {"extends": preset}, stage=Stage.VALIDATING
        ).violations


def test_mending_leaves_nothing_more_to_mend(trials):
    for written, governing, namespace, _ in trials:
        once = patch(
            written, decision(written, governing, namespace=namespace, stage=Stage.MENDING)
        )
        again = decision(once, governing, namespace=namespace, stage=Stage.MENDING)

        assert patch(once, again) == once, (written, governing.written, namespace)


def test_no_cache_changes_an_answer(monkeypatch):
    """Few pods under many policies, dates, stages and namespaces, so that keys nearly collide."""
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
    questions = [
        (
            rng.choice(pods),
            rng.choice(policies),
            rng.choice(namespaces),
            rng.choice(list(Stage)),
            date(2027, 1, rng.choice([14, 15])),
        )
        for _ in range(3000)
    ]

    def answer(written, governing, namespace, stage, today):
        found = decision(written, governing, namespace=namespace, stage=stage, today=today)
        return found.violations, found.warnings, found.edits, sizes(found), found.mode

    cached = [answer(*question) for question in questions]
    assert len({id(violations) for violations, *_ in cached}) < len(cached) - 100

    monkeypatch.setattr(decide, "_remembered", decide._decide)
    for (written, governing, *rest), expected in zip(questions, cached, strict=True):
        assert answer(written, read_policy(governing.document, "fresh"), *rest) == expected
