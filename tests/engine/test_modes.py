"""Modes, overrides, exceptions and the baseline."""

from datetime import date

import pytest

from tests.support.objects import amounts, broken, container, decision, pod, policy, warnings_of
from webhook.kube.namespace import Namespace

UNEVEN = pod(container(memory="1G/2G"), labels={"app": "billing"})
ENFORCE = {"plimsoll.dev/mode": "enforce"}


@pytest.mark.parametrize(
    ("mode", "effects", "patched", "warns"),
    [
        ("enforce", ["deny"], True, True),
        ("warn", ["warn"], False, True),
        ("audit", ["audit"], False, False),
        ("disabled", [], False, False),
    ],
)
def test_modes(mode, effects, patched, warns):
    decided = decision(UNEVEN, {"mode": mode})

    assert [violation.effect for violation in decided.violations] == effects
    assert (decided.mode, bool(decided.changes), bool(warnings_of(decided))) == (
        mode,
        patched,
        warns,
    )


def test_warn_describes_the_defaults_instead_of_calling_them_violations():
    decided = decision(pod(), "mode: warn")

    assert (decided.violations, amounts(decided), decided.qos) == ([], {}, "BestEffort")
    assert warnings_of(decided)[0].startswith('container "app" would get cpu request 100m, memory')


def test_no_mode_passes_what_the_api_server_refuses():
    assert not decision(pod(container(cpu="2/1")), "mode: warn").allowed


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ("{namespaces: [sh*]}", True),
        ("{namespaces: [sh]}", False),
        ("{containers: [other, app]}", True),
        ("{images: ['app:*'], roles: [app]}", True),
        ("{images: ['app:*'], roles: [init, sidecar]}", False),
        ("{podSelector: {matchLabels: {app: billing}}}", True),
        (
            "{podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [billing]}]}}",
            False,
        ),
        ("{podSelector: {matchExpressions: [{key: team, operator: DoesNotExist}]}}", True),
        ("{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}", True),
        ("{namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}}", False),
    ],
)
def test_matching(match, matches):
    spec = f"overrides: [{{match: {match}, containers: {{memory: {{requestEqualsLimit: false}}}}}}]"

    assert decision(UNEVEN, spec).allowed == matches


def test_overrides_apply_in_order_field_by_field_and_null_unsets():
    spec = """
    containers: {memory: {limit: {max: 1Gi, default: 1Gi}}}
    overrides:
      - {containers: {memory: {limit: {max: 2Gi}}, cpu: {request: {default: 1}}}}
      - {match: {containers: [big]}, containers: {memory: {limit: {max: null}}}}
    """

    decided = decision(
        pod(container(), container("big", memory="/8Gi"), container("c", memory="/3Gi")), spec
    )

    assert [violation.container for violation in decided.violations] == ["c"]
    assert amounts(decided) == {"cpu": "1/", "memory": "1Gi/1Gi", "storage": "0/1Gi"}


def test_one_containers_mode_does_not_free_its_neighbours_or_the_pod():
    spec = "{qos: [Guaranteed], overrides: [{match: {containers: [proxy]}, mode: disabled}]}"

    decided = decision(pod(container(memory="1G/2G"), container("proxy", memory="1G/2G")), spec)

    assert [(v.container, v.rule) for v in decided.denials] == [
        ("app", "request-equals-limit"),
        (None, "qos"),
    ]


@pytest.mark.parametrize(("day", "allowed"), [(30, True), (31, False)])
def test_an_exception_lasts_to_the_end_of_its_day(day, allowed):
    spec = "exceptions: [{rules: [request-equals-limit], reason: JVM, expires: 2027-03-30}]"

    decided = decision(UNEVEN, spec, today=date(2027, 3, day))

    assert decided.allowed == allowed
    assert warnings_of(decided)[0].startswith("excepted until 2027-03-30 (JVM): ") == allowed
    assert decided.changes


def test_an_exception_with_no_rules_waives_all_and_patches_nothing():
    decided = decision(UNEVEN, "exceptions: [{match: {namespaces: [shop]}}]")

    assert (decided.allowed, decided.changes) == (True, [])
    assert "request-equals-limit" in broken(decided)


def test_the_baseline_only_warns_and_says_how_to_leave_it():
    decided = decision(UNEVEN, namespace=Namespace.named("old", baseline=True))

    assert (decided.allowed, decided.changes) == (True, [])
    assert "namespace old plimsoll.dev/mode=enforce" in warnings_of(decided)[0]


@pytest.mark.parametrize(
    ("spec", "namespace", "mode"),
    [
        ("{}", Namespace.named("a", ENFORCE, baseline=True), "enforce"),
        ("{}", Namespace.named("a", {"plimsoll.dev/mode": "disabled"}), "enforce"),
        ("{}", Namespace.named("a", {"plimsoll.dev/mode": "warn"}), "enforce"),
        ("{}", Namespace.named("kube-system", ENFORCE), "disabled"),
        ("mode: warn", Namespace.named("a", ENFORCE), "enforce"),
        ("mode: audit", Namespace.named("a", baseline=True), "audit"),
        ("mode: disabled", Namespace.named("a", ENFORCE), "disabled"),
        (
            "overrides: [{match: {namespaces: [a]}, mode: enforce}]",
            Namespace.named("a", baseline=True),
            "warn",
        ),
        (
            "overrides: [{match: {images: ['*']}, mode: warn}]",
            Namespace.named("a", ENFORCE),
            "warn",
        ),
    ],
)
def test_the_label_only_tightens(spec, namespace, mode):
    assert decision(UNEVEN, spec, namespace=namespace).mode == mode


def test_a_namespace_counts_as_enforced_if_any_pod_in_it_could_be():
    governing = policy(
        "{mode: warn, overrides: [{match: {namespaces: [a], roles: [init]}, mode: enforce}]}"
    )

    assert [governing.enforces(Namespace.named(name)) for name in "ab"] == [True, False]


def test_a_disabled_container_is_not_evaluated_beside_one_that_only_warns():
    spec = "{mode: warn, overrides: [{match: {containers: [db]}, mode: disabled}]}"

    assert not decision(pod(container(), container("db", memory="1G/2G")), spec).violations
