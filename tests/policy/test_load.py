import random
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fuzzing import damaged
from tests.support.generated import random_pod, random_policy
from tests.support.objects import amounts, decision, pod, policy, policy_document
from webhook.engine.expand import expanded_policy
from webhook.engine.rules import RULES
from webhook.errors import InputError
from webhook.policy.document import RuleName
from webhook.policy.load import load_policy, parse_policy, read_policy
from webhook.policy.schema import policy_schema

HEADER = "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec:\n"
EVERY_FIELD = Path(__file__).with_name("v1alpha1.yaml")


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("contaners: {}", 'spec.contaners: unknown field; did you mean "containers"?'),
        (
            "containers: {cpu: {limits: {}}}",
            'spec.containers.cpu.limits: unknown field; did you mean "limit"?',
        ),
        ("containers: {memroy: {limit: {max: 1G}}}", 'did you mean "memory"?'),
        ("mode: enforcing", 'did you mean "enforce"?'),
        ("mode: off", 'is "False", but must be enforce, warn, audit or disabled'),
        ("containers: {memory: {limit: {max: 8GB}}}", "write 8Gi or 8G"),
        ("containers: {memory: {limit: {default: 512m}}}", "too little to run in"),
        ("containers: {memory: {limit: {default: 0}}}", "no limit can be"),
        ("containers: {cpu: {request: {min: -1}}}", "negative"),
        ("containers: {cpu: {request: {min: 2, max: 1}}}", "min 2 is above max 1"),
        ("containers: {cpu: {request: {default: 2, max: 1}}}", "default: 2 is above max 1"),
        ("containers: {cpu: {request: {min: 2}, limit: {max: 1}}}", "cannot fit under"),
        ("containers: {cpu: {maxRatio: 0.5}}", "below 1"),
        ("containers: {cpu: {request: {max: 1}, limit: {min: 4}, maxRatio: 2}}", "break maxRatio"),
        ("containers: {memory: {request: {default: 1G}, limit: {default: 2G}}}", "cannot equal"),
        ("containers: {memory: {limit: {presence: forbidden}}}", "requestEqualsLimit to false"),
        ("containers: {example.com/gpu: {limit: {default: 0.5}}}", "whole number"),
        ("containers:", "spec.containers: is empty"),
        (
            "{containers: {memory: {limit: {min: 2G}}}, pod: {memory: {limit: {max: 1G}}}}",
            "allows the pod 1G",
        ),
        ("pod: {cpu: {limit: {default: 1}}}", "unknown field"),
        ("qos: [BestEffort]", "lists no class"),
        ("qos: []", "spec.qos: is empty"),
        ("qos: Guaranteed", "must be a list"),
        ("emptyDir: {sizeLimit: {default: 2Gi, max: 1Gi}}", "2Gi is above max 1Gi"),
        ("overrides: [{match: {namespaces: []}}]", "spec.overrides[0].match.namespaces: is empty"),
        ("overrides: [{match: {namespaces: }}]", "is empty"),
        ("overrides: [{match: {podSelector: {matchLabels: {a: true}}}}]", "text, in quotes"),
        (
            "overrides: [{match: {podSelector: {matchExpressions: [{key: a, operator: In}]}}}]",
            "needs values",
        ),
        (
            "overrides: [{containers: {memory: {limit: {min: 2G, max: 1G}}}}]",
            "spec.overrides[0].containers.memory.limit",
        ),
        ("exceptions: [{rules: [maximun]}]", 'did you mean "maximum"?'),
        ("exceptions: [{rules: [qos], expires: 30/06/2027}]", "a date such as"),
        ("exceptions: [{reason: why not}]", "switch the whole policy off"),
        (
            "workloads: [{group: a.io, kind: A, template: spec}]",
            "spec.workloads[0].resource: is missing",
        ),
        ("workloads: [{group: a.io, kind: A, resource: '*', template: spec}]", "must match"),
    ],
)
def test_a_wrong_policy_is_refused_with_file_line_path_and_cause(spec, said):
    with pytest.raises(InputError) as refused:
        parse_policy(f"{HEADER}  {spec}\n".encode(), "policy.yaml")

    assert str(refused.value).startswith("policy.yaml:4: spec.")
    assert said in str(refused.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds 0 documents"),
        (f"{HEADER}---\n{HEADER}", "holds 2 documents"),
        ("mode: warn", "is not a ResourcePolicy"),
        ("knd: ResourcePolicy", 'knd: unknown field; did you mean "kind"'),
        (HEADER.replace("v1alpha1", "v2"), "must be plimsoll.dev/v1alpha1"),
        (f"{HEADER}  mode: warn\n  mode: enforce\n", "mode"),
        (HEADER.replace(": ", ":\xa0", 1), "policy.yaml:1: a no-break space"),
        (f"```yaml\n{HEADER}```\n", "policy.yaml:1: this is a Markdown fence"),
        ("#" * (2 << 20), "at most 1 MiB"),
    ],
    ids=[
        "empty",
        "two",
        "bare-spec",
        "misspelt-kind",
        "version",
        "duplicate-key",
        "no-break-space",
        "fence",
        "too-large",
    ],
)
def test_a_file_that_is_no_policy_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        parse_policy(text.encode(), "policy.yaml")


def test_every_problem_is_told_at_once():
    with pytest.raises(InputError) as refused:
        parse_policy(f"{HEADER}  mode: on\n  pach: fix\n".encode(), "p")

    assert [line[:4] for line in str(refused.value).splitlines()] == ["p:4:", "p:5:"]


def test_an_override_may_rely_on_an_earlier_one_that_always_applies_with_it():
    spec = """
    containers: {memory: {limit: {max: 1Gi}}}
    overrides:
      - {match: {namespaces: [s*]}, containers: {memory: {limit: {max: 8Gi}}}}
      - {match: {namespaces: [shop]}, containers: {memory: {limit: {default: 4Gi}}}}
    """

    assert amounts(decision(pod(), spec))["memory"] == "4Gi/4Gi"
    with pytest.raises(InputError, match="4Gi is above max 1Gi"):
        policy(spec.replace("[shop]", "[other]"))


def test_a_stored_v1alpha1_policy_opens_whole():
    """The sample never changes: users have stored policies like it."""
    loaded = load_policy(str(EVERY_FIELD))

    assert loaded.document == policy_document(yaml.safe_load(EVERY_FIELD.read_text())["spec"])
    assert amounts(decision(pod(), loaded)) == {
        "cpu": "200m/",
        "memory": "256Mi/256Mi",
        "storage": "0/1Gi",
    }
    assert loaded.workloads["argoproj.io", "Rollout"].template_path == ("spec", "template")


def test_the_rules_that_an_exception_can_name_are_the_engines():
    assert set(get_args(RuleName)) == {rule.name for rule in RULES}


def test_the_schema_takes_valid_policies_and_refuses_unknown_fields():
    validator = jsonschema.Draft202012Validator(policy_schema())
    validator.check_schema(policy_schema())

    validator.validate(load_policy(str(EVERY_FIELD)).document)
    for seed in range(50):
        validator.validate(random_policy(random.Random(seed)).document)
    assert not validator.is_valid(policy_document("containers: {cpu: {limits: {}}}"))


def test_a_policy_written_out_loads_and_gives_the_same_defaults():
    for seed in range(300):
        original = policy(random_policy(random.Random(seed)).written | {"overrides": []})

        again = read_policy(expanded_policy(original), "shown")

        assert decision(pod(), again).changes == decision(pod(), original).changes, original.written


@given(damaged(load_policy(str(EVERY_FIELD)).document), st.randoms(use_true_random=True))
def test_a_damaged_policy_is_refused_or_works(document, rng):
    try:
        loaded = read_policy(document, "policy.yaml")
    except InputError as error:
        assert all(line.startswith("policy.yaml") for line in str(error).splitlines())
    else:
        assert decision(random_pod(rng), loaded).mode
