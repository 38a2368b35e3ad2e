"""What the page says of room, learned sizes and the next step."""

import re
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.audit.test_rollout import switched_off
from tests.audit.test_workloads import GOOD, workload
from tests.bench.cluster import Cluster, served
from tests.capacity.clusters import installation, namespace, node, plimsoll, report, running, within
from tests.html.clusters import after_learning, kubelets, page_of, reading, store
from tests.html.rows import names, opened
from tests.support.objects import container, quota


@pytest.fixture
def page(show):
    return show(page_of(*after_learning()))


def test_sizes_that_the_nodes_cannot_hold_say_so_beside_their_button(show):
    pods = [running(name, container()) for name in "abc"]
    objects, readings = [node(memory="4Gi"), *pods], [reading(p, memory=1024) for p in pods]
    with kubelets(readings):
        memory = report(objects, "recommend")["totals"]["memory"]
    assert (memory["withDefaults"], memory["recommended"]) == ("1536Mi", "6Gi")

    page = show(page_of(objects, readings))

    stages = ["now 0 (0%)", "once enforced 1.5Gi (37%)", "as recommended 6Gi (150%), over"]
    expect(page.locator(".total").first.locator(".gauge")).to_have_text(stages)
    expect(page.get_by_label("Summary")).to_contain_text("150% of the nodes' memory")
    advice = opened(page, "workloads", "a").locator(".recommendation")
    expect(advice.locator(".bad")).to_contain_text("Add nodes first")


def test_a_quota_is_shown_with_what_the_recommended_sizes_need(show):
    pods = [running(name, container()) for name in "ab"]
    used = {"status": {"used": {"limits.memory": "100Mi"}}}
    objects = [node(), *pods, within("shop", quota("{limits.memory: 2Gi}")) | used]
    readings = [reading(pod, memory=1024) for pod in pods]
    with kubelets(readings):
        assert "raise the quota to 4Gi" in " ".join(report(objects, "recommend")["notes"])

    page = show(page_of(objects, readings))

    stages = ["now 100Mi (4%)", "once enforced 1Gi (50%)", "as recommended 4Gi (200%), over"]
    expect(page.locator("#quotas .gauge")).to_have_text(stages)
    expect(page.get_by_label("Summary")).to_contain_text("a larger quota in 1 namespace")
    advice = opened(page, "workloads", "a").locator(".recommendation")
    expect(advice.locator(".bad")).to_contain_text("has to allow 4Gi of limits.memory, not 2Gi")


def test_room_that_is_short_anyway_is_not_put_down_to_the_recommended_sizes(show):
    pods = [running(name, GOOD) for name in "ab"]
    objects = [node(memory="1Mi"), *pods, within("shop", quota("{pods: 1}"))]
    assert not re.search("quota|add nodes", " ".join(report(objects, "recommend")["notes"]))

    page = show(page_of(objects))

    expect(page.locator("#quotas")).to_contain_text("too small")
    expect(page.get_by_label("Summary")).not_to_contain_text("recommended sizes")


def test_a_namespace_that_is_only_warned_is_not_called_enforced(show):
    pod = running("a", container(memory="1Gi/1Gi", storage="1Gi/1Gi"))
    page = show(page_of([node(), namespace("shop"), *installation({"mode": "warn"}), pod]))
    row = opened(page, "namespaces", "shop")
    expect(row.locator("summary")).to_contain_text("Label it, to enforce the policy")
    expect(row).to_contain_text("namespace shop plimsoll.dev/mode=enforce")
    expect(page.locator("body")).not_to_contain_text("leave out the patches")


def test_warnings_that_no_label_ends_are_a_step(show):
    policy = {"overrides": [{"match": {"containers": ["app"]}, "mode": "warn"}]}
    pod = running("a", container(memory="1Gi/1Gi", storage="1Gi/1Gi"))
    page = show(page_of([node(), namespace("shop"), *installation(policy), pod]))
    expect(page.locator("#namespaces")).to_contain_text("Review 1 workload with warnings")


def test_each_limit_says_where_it_came_from(page):
    origins = {
        "search": "learned on 2026-12-09 at 12:00 UTC, from a peak over 3 days",
        "storefront": "the policy's default",
        "cart": "its manifest or a LimitRange",
    }
    for name, origin in origins.items():
        memory = opened(page, "workloads", name).get_by_role("row", name="memory")
        expect(memory).to_contain_text(f"Limit: {origin}")


@pytest.mark.parametrize("mode", ["enforce", "warn"])
def test_a_copied_request_is_not_called_a_default(show, mode):
    waiting = [namespace("shop"), *installation({"mode": mode}, ["shop"])]
    page = show(page_of([*waiting, running("a", container(memory="300Mi/"))]))
    expect(opened(page, "workloads", "a")).to_contain_text("Limit: copied from its request")


def test_a_repaired_limit_says_what_it_was(show):
    defaults = {"limits": [{"type": "Container", "default": {"memory": "256Mi"}}]}
    meta = {"name": "small", "namespace": "shop"}
    small = {"apiVersion": "v1", "kind": "LimitRange", "metadata": meta, "spec": defaults}
    api = workload("Deployment", "api", container(memory="1Gi/"))
    page = show(page_of([namespace("shop"), *installation(), small, api]))
    memory = opened(page, "workloads", "api").get_by_role("row", name="memory")
    expect(memory).to_contain_text("Limit: repaired by Plimsoll, from 256Mi")


def test_what_was_healed_and_withheld_is_shown(page):
    page.get_by_role("button", name="healed 1").click()
    expect(names(page)).to_have_text(["invoices"])
    row = opened(page, "workloads", "invoices")
    expect(row).to_contain_text("for a memory limit of 512Mi, on 2026-12-09 at 12:10 UTC")
    expect(row).to_contain_text("no more memory, as no node has room for more")


def test_a_time_past_any_calendar_costs_no_page(show):
    healed = store("shop", "api", memory={"healed": "resized", "healed_at": 1 << 60})
    objects = [*installation(), namespace("shop"), workload("Deployment", "api", container())]
    expect(opened(show(page_of([*objects, healed])), "workloads", "api")).to_contain_text("resized")


def test_each_namespace_has_its_own_next_step(page):
    steps = {
        "analytics": "Wait 24 hours for measurements",
        "payments": "Raise the limits of 1 workload being killed",
        "blog": "Check that the nodes have room",
        "monitoring": "Nothing to do",
        "ci": "Ask what will run here",
    }
    for name, step in steps.items():
        expect(opened(page, "namespaces", name).locator("summary")).to_contain_text(step)
    expect(page.locator("#namespaces")).to_contain_text(re.compile(r"after this report, on 20\d\d"))


def test_the_remedy_stands_beside_the_problem(show):
    pod = running("a", container())
    page = show(page_of([node(), pod, running("b", container())], [reading(pod, memory=700)]))
    expect(opened(page, "workloads", "a")).to_contain_text("It would be killed")
    expect(opened(page, "workloads", "b")).to_contain_text("audit.kubelets.insecureTLS")


def test_the_cluster_is_named(page):
    expect(page).to_have_title(re.compile("Plimsoll audit of the cluster saved in .*std"))
    expect(page.get_by_role("banner")).to_contain_text("the cluster saved in")


def test_a_live_cluster_is_named_by_its_context(show, tmp_path):
    with served(Cluster(8), tmp_path) as kubeconfig:
        html = plimsoll("audit", "--format=html", "--kubeconfig", kubeconfig).stdout
        context = yaml.safe_load(Path(kubeconfig).read_text())["current-context"]
    expect(show(html)).to_have_title(f"Plimsoll audit of {context}")


def test_the_emergency_switch_is_not_hidden_behind_a_ready_namespace(show):
    page = show(page_of([*switched_off(), node(), running("a", GOOD)]))
    expect(opened(page, "namespaces", "shop")).to_contain_text("nothing is enforced now")
