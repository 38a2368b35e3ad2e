"""The baseline, exceptions, and the preview of a candidate policy."""

from datetime import timedelta

import pytest

from tests.admission.test_operations import ask
from tests.capacity.clusters import (
    as_list,
    error_line,
    installation,
    namespace,
    node,
    on_saved,
    report,
    running,
    within,
    written,
)
from tests.support.objects import (
    STORAGE,
    container,
    deployment,
    patched,
    pod,
    policy_document,
    review,
)
from webhook.audit import as_json
from webhook.cluster.inventory.saved import SavedInventory
from webhook.engine.clock import today
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions

BAD = container(memory="1G/2G")
LABEL = "kubectl label --overwrite namespace {} plimsoll.dev/mode=enforce"


@pytest.fixture
def preview(tmp_path):
    def preview(objects, spec, *flags, run=report):
        return run(objects, "audit", "--policy", written(tmp_path, policy_document(spec)), *flags)

    return preview


def shop(*objects, spec=None, baseline=()):
    return [namespace("shop"), *installation(spec, baseline), *objects]


def test_without_an_installation_the_assumed_policy_is_named():
    objects = [running("a")]
    assert report(objects, "audit")["policy"]["source"] == "default"
    assert "Policy: the default preset, assumed" in on_saved(objects, "audit").stdout


def test_baseline_namespaces_are_audited_as_if_enforced():
    objects = [
        *installation(baseline=["ready", "broken", "idle", "done"]),
        *map(namespace, ["ready", "broken", "idle", "new"]),
        namespace("done", {"plimsoll.dev/mode": "enforce"}),
        running("a", container(memory="1G/1G", storage="/1G"), namespace="ready"),
        running("a", BAD, namespace="broken"),
    ]

    found, text = report(objects, "audit"), on_saved(objects, "audit").stdout

    assert [result["outcome"] for result in found["workloads"]] == ["denied", "patched"]
    assert {
        n["name"]: (n["ready"], n["command"]) for n in found["namespaces"] if n["baseline"]
    } == {name: (name != "broken", LABEL.format(name)) for name in ("broken", "idle", "ready")}
    assert f"Ready to be enforced:\n  {LABEL.format('ready')}\nEmpty just now" in text


def test_a_namespace_is_not_ready_if_its_label_would_tighten_a_warning():
    found = report(shop(running("a", BAD), spec={"mode": "warn"}, baseline=["shop"]), "audit")

    (result,) = found["workloads"]
    assert (result["outcome"], result["patches"], found["allowed"]) == ("warned", [], True)
    assert result["heldBack"]
    assert not found["namespaces"][0]["ready"]


def test_under_the_mode_warn_every_format_gives_the_state_and_the_label():
    objects = shop(running("a", BAD), spec={"mode": "warn"})

    (found,) = report(objects, "audit")["namespaces"]

    assert (found["baseline"], found["state"]) == (False, "not ready")
    assert found["command"] == LABEL.format("shop")
    assert f"and then:\n  {LABEL.format('shop')}\n" in on_saved(objects, "audit").stdout


def test_exceptions_that_have_expired_soon_will_or_match_nothing():
    def until(days, **match):
        return {"match": match, "rules": ["ratio"], "expires": today() + timedelta(days)}

    exceptions = [until(-2), until(29), until(40), until(40, containers=["gone"])]
    objects = shop(running("a"), running("b"), spec={"exceptions": exceptions})

    def states(*flags):
        found = report(objects, "audit", *flags)["exceptions"]
        return [(each["state"], each["workloads"]) for each in found]

    assert states() == [("expired", 2), ("expiring", 2), ("active", 2), ("unused", 0)]
    assert ("unused", 0) not in states("-n", "shop")
    assert "exceptions[3] matches nothing" in on_saved(objects, "audit").stdout


def test_a_candidate_is_compared_with_the_live_policy(preview):
    whole = {"cpu": "100m/", "storage": "1G/1G"}
    objects = shop(
        running("large", container(memory="3G/3G", **whole)),
        running("uneven", container(memory="1G/2G", **whole)),
        running("uncapped", container(memory="1G/1G", **whole), labels={"capped": "yes"}),
        running("bare"),
        running("same", container(memory="1G/1G", **whole)),
    )
    memory = {"requestEqualsLimit": False, "limit": {"default": "1Gi", "max": "2G"}}
    capped = {
        "match": {"podSelector": {"matchLabels": {"capped": "yes"}}},
        "containers": {"cpu": {"limit": {"presence": "required", "default": "1"}}},
    }
    spec = {"containers": {"memory": memory}, "overrides": [capped]}

    found, text = preview(objects, spec), preview(objects, spec, run=on_saved).stdout

    assert {result["name"]: result["change"] for result in found["workloads"]} == {
        "large": "newly denied",
        "uneven": "no longer denied",
        "uncapped": "newly patched",
        "bare": "patched differently",
        "same": None,
    }
    assert "+ app: limits.cpu=1\n" in text
    assert "Pod/same" not in text


def test_the_patches_add_to_reservations_and_overfill_nodes():
    objects = [
        node("small", memory="1Gi"),
        node("full", memory="1Gi"),
        node("large"),
        *(running(f"s{n}", on="small") for n in range(3)),
        running("f", container(cpu="1/", memory="2Gi/2Gi"), on="full"),
        running("l", on="large"),
        running("dns", container(memory="1Gi/"), on="large", namespace="kube-system"),
        running("waiting", on=None),
    ]

    found = report(objects, "audit")

    added = {resource: each["added"] for resource, each in found["reservations"].items()}
    assert added == {"cpu": "400m", "memory": "2Gi", STORAGE: "0"}
    memory = {"allocatable": "1Gi", "requested": "0", "added": "1536Mi", "after": "1536Mi"}
    assert found["overfullNodes"] == [{"name": "small", "resources": {"memory": memory}}]


def test_one_namespace_is_audited_but_every_pod_counts_on_its_node():
    objects = [
        node(memory="1Gi"),
        running("mine"),
        running("theirs", container(memory="768Mi/1Gi"), container("b"), namespace="other"),
    ]

    found = report(objects, "audit", "-n", "shop")

    assert (found["allowed"], [result["name"] for result in found["workloads"]]) == (True, ["mine"])
    assert found["overfullNodes"][0]["resources"]["memory"]["after"] == "1280Mi"
    assert error_line(on_saved(objects, "audit", "-n", "sop")).endswith('mean "shop"?')


def test_todays_defaults_do_not_pass_for_the_authors_values(preview):
    note = {"plimsoll.dev/patched": "app: requests.memory=512Mi, limits.memory=512Mi"}
    objects = shop(
        node(),
        running("a", container(memory="512Mi/512Mi"), meta={"annotations": note}),
        running("resized", container(memory="2Gi/2Gi"), meta={"annotations": note}),
    )

    found = preview(objects, {"containers": {"memory": {"limit": {"default": "256Mi"}}}})

    assert found["reservations"]["memory"]["added"] == "-256Mi"
    assert found["liveReservations"]["memory"]["added"] == "0"


def test_a_running_pod_of_twenty_containers_is_patched_differently(preview):
    bare = pod(*(container(f"c{n}") for n in range(20)))
    admitted = patched(bare, ask("mutate", review(bare)))
    stored = running("n20", *admitted["spec"]["containers"], meta=admitted["metadata"])
    lower = {"containers": {"memory": {"limit": {"default": "256Mi", "max": "256Mi"}}}}

    (result,) = preview(shop(stored), lower)["workloads"]

    assert (result["outcome"], result["change"]) == ("patched", "patched differently")


def test_an_audit_can_be_repeated_and_keeps_nothing(tmp_path):
    saved = written(tmp_path, as_list(shop(node(), *(running(name) for name in "abc"))))
    candidate = written(tmp_path, policy_document({"mode": "warn"}), "candidate.json")
    inventory = SavedInventory([str(saved)])

    first, other, again = (
        as_json.render(audit(inventory, AuditOptions(today(), policy_file)))
        for policy_file in (None, str(candidate), None)
    )

    assert (first["summary"]["patched"], other["summary"]["warned"]) == (3, 3)
    assert again == first


def test_a_resize_in_flight_is_not_attributed_to_the_policy():
    status = {"containerStatuses": [container(memory="2Gi/2Gi")]}
    found = report([node(), running("a", container(memory="1Gi/1Gi"), status=status)], "audit")
    assert found["reservations"]["memory"] | {"allocatable": ""} == {
        "allocatable": "",
        "requested": "2Gi",
        "added": "0",
        "after": "2Gi",
    }


def test_a_runtime_classes_overhead_counts_in_a_template():
    kata = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    kata["overhead"] = {"podFixed": {"memory": "256Mi"}}
    sandboxed = deployment(pod(container(memory="1Gi/1Gi"), runtimeClassName="kata"))
    objects = shop(within("shop", sandboxed), spec={"pod": {"memory": {"limit": {"max": "1Gi"}}}})

    assert report(objects, "audit")["summary"]["denied"] == 0
    assert report([*objects, kata], "audit")["summary"]["denied"] == 1


def switched_off(spec=None):
    """An installation whose webhook configuration has been deleted."""
    _, *config_maps = installation(spec, ["shop"])
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding"}
    binding |= {"metadata": {"name": "plimsoll"}, "subjects": [{"namespace": "guard"}]}
    replica = pod(container(args=["serve", "--exclude-namespace=guard"]), name="plimsoll")
    namespaces = map(namespace, ["shop", "guard"])
    return [*namespaces, *config_maps, binding, within("guard", deployment(replica))]


def test_the_live_policy_is_used_while_the_emergency_switch_is_on():
    objects = switched_off({"containers": {"memory": {"limit": {"max": "1G"}}}})
    objects.append(running("a", container(memory="2G/2G")))

    found = report(objects, "audit")

    assert (found["emergencySwitch"], found["policy"]["source"]) == (True, "live")
    assert (found["summary"]["denied"], found["excludedNamespaces"]) == (1, ["guard"])
    assert found["namespaces"][0]["baseline"]
    assert "the emergency switch is on" in on_saved(objects, "audit").stdout


@pytest.mark.parametrize(
    ("key", "value", "hint"),
    [
        ("plimsoll.dev/mode", "enforced", 'did you mean "enforce"?'),
        ("plimsoll.dev/mode", "Enforce", 'did you mean "enforce"?'),
        ("plimsoll.dev/mode", "on", "use enforce or warn"),
        ("plimsoll.io/mode", "enforce", 'did you mean "plimsoll.dev/mode"?'),
        ("plimsol.dev/mode", "enforce", 'did you mean "plimsoll.dev/mode"?'),
        ("plimsoll.dev/mode", "warn", None),
        ("istio.io/dataplane-mode", "ambient", None),
    ],
)
def test_a_mistyped_mode_label_is_named(key, value, hint):
    notes = report([namespace("shop", {key: value}), running("a")], "audit")["notes"]
    expected = f'the label "{key}={value}" on namespace "shop" has no effect; {hint}'
    assert [note for note in notes if "label" in note] == [expected] * bool(hint)
