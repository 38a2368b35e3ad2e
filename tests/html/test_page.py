"""The audit's page in a real browser, opened as a file."""

import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from playwright.sync_api import expect

from tests.audit.test_workloads import GOOD, workload
from tests.capacity.clusters import (
    installation,
    namespace,
    node,
    on_saved,
    owned_by,
    report,
    running,
    within,
    written,
)
from tests.html.clusters import example, kubelets, page_of, reading, store
from tests.html.rows import names, open_all, opened
from tests.support.objects import container, policy_document
from webhook.cluster.inventory.saved import SavedInventory
from webhook.kube.autoscalers import AutoscalerIndex

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>$script'\"&amp;"


def test_namespaces_come_worst_first_with_what_to_do(page):
    expect(page.get_by_label("Summary")).to_contain_text("2 of 6 namespaces not ready, 2 unknown")
    expect(page.get_by_label("Summary")).to_contain_text("real peaks may be higher")
    states = ["not ready", "not ready", "unknown", "unknown", "ready", "empty"]
    expect(page.locator("#namespaces .badge")).to_have_text(states)
    expect(opened(page, "namespaces", "analytics")).to_contain_text("Deployment/importer")
    expect(opened(page, "namespaces", "payments").locator("pre")).to_have_count(0)
    shop = opened(page, "namespaces", "shop")
    expect(shop.locator("pre")).to_contain_text("namespace shop plimsoll.dev/mode=enforce")

    shop.get_by_role("button", name="Show its 4 workloads").click()

    expect(names(page)).to_have_text(["api", "search", "cart", "storefront"])


def test_use_is_drawn_to_scale_and_said_in_words(page):
    memory = opened(page, "workloads", "api").locator(".gauge").first
    use, request, limit = (
        memory.locator(f".{part}").bounding_box()["width"] for part in ("use", "request", "limit")
    )

    assert [use / limit, request / limit] == pytest.approx([830 / 6144, 1 / 6], abs=0.01)
    expect(memory).to_have_text("memory 830Mi of 6Gi")
    expect(opened(page, "workloads", "search")).to_contain_text("702Mi of 512Mi, needs 1404Mi")
    expect(opened(page, "workloads", "invoices")).to_contain_text("OOMKilled in pod invoices-1")


def test_a_row_shows_the_container_that_is_nearest_to_its_limit(show):
    pod = running("a", container(memory="1Gi/1Gi"), container("proxy", memory="64Mi/64Mi"))
    page = show(page_of([pod, node()], [reading(pod, memory=60)]))
    expect(page.locator("#workloads .gauge").first).to_have_text("memory 60Mi of 64Mi, tight")


def test_the_sizes_to_copy_are_those_of_recommend(page):
    objects, readings = example()
    with kubelets(readings):
        recommended = report(objects, "recommend")["workloads"]
    expected = {
        each["name"]: {side: amounts for side, amounts in app["recommended"].items() if amounts}
        for each in recommended
        for app in each["containers"]
        if app["recommended"] != app["current"]
    }
    open_all(page)

    specs = map(yaml.safe_load, page.locator("#workloads pre").all_inner_texts())

    assert {c["name"]: c["resources"] for spec in specs for c in spec["containers"]} == expected
    assert {"api", "search", "invoices"} <= expected.keys()


def test_a_workload_with_the_copied_sizes_is_no_longer_at_risk(show):
    sidecar = container("n", restartPolicy="Always")
    volumes = [{"name": "1e3", "emptyDir": {"sizeLimit": "100Mi"}}]
    pod = running("a", container(), initContainers=[sidecar], volumes=volumes)
    used = reading(running("a", container(), sidecar, volumes=volumes), memory=700, storage=95)
    page = show(page_of([node(), pod], [used]))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    opened(page, "workloads", "a").get_by_role("button", name="Copy the recommended").click()

    expect(page.locator("#announcement")).to_have_text("Copied the recommended sizes of a")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.findall("name: (.*)", copied) == ["app", "'n'", "'1e3'"]
    for field, [item] in yaml.safe_load(copied).items():
        pod["spec"][field][0] |= item
    with kubelets([used]):
        assert report([node(), pod], "audit")["workloads"][0]["risks"] == []


def test_what_was_not_measured_or_read_is_not_shown_as_fine(show):
    page = show(page_of([workload("Deployment", "api", container())]))

    expect(page.locator("#summary.warn")).to_contain_text("Readiness unknown in 1 of 1 namespace")
    expect(page.locator("#notes")).to_be_visible()
    expect(page.locator("#nodes")).to_contain_text("The nodes were not read.")
    expect(page.locator("#totals .bar, #workloads .bar .use, .good")).to_have_count(0)
    expect(opened(page, "namespaces", "shop")).to_contain_text("No installation was read")
    api = opened(page, "workloads", "api")
    expect(api.locator(".gauge").first).to_have_text("memory unmeasured, limit 512Mi")
    expect(api).to_contain_text("Too little was measured to recommend a change.")


def test_a_workload_that_cannot_be_read_says_why(show):
    broken = workload("Deployment", "api", container())
    broken["spec"]["template"]["spec"]["containers"] = "none"
    api = opened(show(page_of([broken])), "workloads", "api")
    expect(api.locator(".badge")).to_have_text("unjudged")
    expect(api).to_contain_text("None, since it could not be checked.")


def test_nothing_is_recommended_if_the_autoscalers_may_not_be_read(show, monkeypatch):
    def refuse(inventory, _):
        inventory.refused.add("horizontalpodautoscalers.autoscaling")
        return AutoscalerIndex([])

    monkeypatch.setattr("webhook.cluster.inventory.base.Inventory.autoscalers", refuse)
    page = show(page_of(*example()))

    expect(page.locator("#notes")).to_contain_text("may not list HorizontalPodAutoscalers")
    expect(opened(page, "workloads", "search").locator("pre")).to_have_count(0)


def test_a_refused_list_keeps_the_namespaces_unknown(show, monkeypatch):
    monkeypatch.setattr(SavedInventory, "refused_for_admission", ["limitranges"])
    page = show(page_of([node(), running("a", GOOD)]))
    expect(opened(page, "namespaces", "shop")).to_contain_text("may not read: limitranges")
    expect(page.locator("#namespaces .badge")).to_have_text("unknown")


def test_what_only_the_label_would_deny_is_marked(show):
    waiting = [namespace("shop"), *installation({"mode": "warn"}, ["shop"])]
    page = show(page_of([*waiting, running("a", container(memory="1G/2G"))]))
    expect(page.locator("#namespaces summary")).to_contain_text("1 denied if enforced")
    expect(page.locator("#workloads .badge").first).to_have_text("denied if enforced")


def test_nodes_show_requests_before_and_after(page):
    fullest = page.locator("#nodes li").first
    expect(fullest).to_contain_text("node-coverfullmemory 71% → 114% of 3.5Gi, over")

    page.get_by_label("Search nodes").fill("node-b")

    expect(page.locator("#nodes li > b")).to_have_text(["node-b"])


def test_filters_and_search_combine(page):
    page.get_by_role("button", name="patched 8").click()
    page.get_by_label("Namespace", exact=True).select_option("shop")
    expect(page.get_by_role("button", pressed=True)).to_have_text("patched 3")
    expect(names(page)).to_have_text(["search", "cart", "storefront"])

    page.get_by_label("Search workloads").fill("NEEDS  deployment/")

    expect(names(page)).to_have_text(["search"])
    expect(page.locator("#workloads").get_by_role("status")).to_have_text("1 of 10 workloads")


def test_a_candidate_policy_can_be_filtered_by_what_it_changes(show, tmp_path):
    candidate = policy_document({"containers": {"memory": {"limit": {"max": "3Gi"}}}})
    page = show(page_of(*example(), "--policy", written(tmp_path, candidate)))
    page.get_by_role("button", name="newly denied").click()
    expect(names(page)).to_have_text(["metrics"])
    page.get_by_role("button", name="patched differently").click()
    expect(opened(page, "workloads", "gateway")).to_contain_text("requests.memory=1Gi (was 512Mi)")


def test_the_keyboard_is_enough(page):
    page.keyboard.press("/")
    page.keyboard.type("shop/search")
    expect(names(page)).to_have_text(["search"])
    for _ in range(page.locator(".filters button").count() + 2):
        page.keyboard.press("Tab")

    page.keyboard.press("Enter")
    expect(page.get_by_role("table", name="Sizes of its next pod")).to_be_visible()
    page.keyboard.press("Tab")

    expect(page.get_by_label("Copy the recommended sizes of search")).to_be_focused()


def test_every_control_has_a_name(page):
    open_all(page)
    tree = page.locator("body").aria_snapshot()
    controls = re.findall(r"- '?(?:button|searchbox|combobox|link|region|table)\b(.*)", tree)
    assert len(controls) > 30
    assert all(each.startswith(' "') for each in controls)


@pytest.mark.parametrize("width", [320, 700, 1000])
def test_nothing_is_wider_than_the_screen(show, width):
    objects, readings = example()
    long = running("a" * 253, container("b" * 63, memory="1e30/1e30"), namespace="c" * 63)
    page = show(page_of([*objects, namespace("c" * 63), node("d" * 253), long], readings))
    page.set_viewport_size({"width": width, "height": 700})
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_it_follows_dark_mode(page):
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 249)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 25)")


def test_it_says_how_old_it_is(page):
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=5, minutes=1))
    page.reload()
    expect(page.locator("#made")).to_contain_text("UTC, 5 hours ago")


def test_names_stay_text(show):
    exception = {"match": {"namespaces": ["x"]}, "rules": ["required"], "reason": MARKUP}
    labels = {"plimsoll.dev/mode": MARKUP}
    spec = {"volumes": [{"name": MARKUP, "emptyDir": {"sizeLimit": "1Mi", "medium": MARKUP}}]}
    place = {"on": MARKUP, "namespace": MARKUP, "meta": owned_by(MARKUP, f"{MARKUP}\u202e")}
    pod = running(MARKUP, container(MARKUP), **place, **spec)
    invalid = within(MARKUP, workload("Deployment", "b", container(resources={"limits": labels})))
    objects = [*installation({"exceptions": [exception]}), namespace(MARKUP, labels), node(MARKUP)]
    page = show(page_of([*objects, store("x", "a"), pod, invalid], [reading(pod, memory=700)]))

    open_all(page)

    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)
    expect(names(page).filter(has_text="script")).to_have_text(f"{MARKUP}\\u202e")
    for part in ("#namespaces summary b", "#nodes li > b", "option:last-child"):
        expect(page.locator(part)).to_have_text(MARKUP)
    snippet = yaml.safe_load(page.locator("#workloads pre").inner_text())
    assert snippet["containers"][0]["name"] == snippet["volumes"][0]["name"] == MARKUP


def test_its_policy_forbids_other_scripts_and_any_request(browser):
    page = browser.new_page()
    page.set_content(page_of(*example()).replace("</main>", "</main><script>ran = 1</script>"))
    expect(names(page)).to_have_count(10)
    assert page.evaluate("window.ran") is None
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    page.close()


def test_it_works_as_windows_powershell_saves_it(show):
    saved = page_of(*example()).encode().decode("cp437").replace("\n", "\r\n")
    expect(names(show(saved, "utf-16"))).to_have_count(10)


def test_it_holds_no_environment_value_command_or_annotation():
    environment = [{"name": "JAVA_OPTS", "value": "-Dpassword=hunter2 -Xmx2g"}]
    app = container(memory="1Gi/1Gi", env=environment, command=["hunter2"], args=["hunter2"])
    pod = running("a", app, meta={"annotations": {"note": "hunter2"}})
    html = page_of([node(), pod], [reading(pod)])
    assert '"name":"a"' in html
    assert "hunter2" not in html


def test_an_amount_too_large_for_a_browser_is_still_drawn(show):
    pod = running("a", container(memory="1e400/1e400"))
    page = show(page_of([node(), pod], [reading(pod)]))
    expect(page.locator("#nodes li")).to_contain_text("999999% → 999999% of 4Gi, over")


def test_only_a_page_of_rows_is_drawn_but_all_are_searched(show):
    pods = [running(f"pod-{index:03}", GOOD) for index in range(200)]
    page = show(page_of([node(), *pods]))
    expect(names(page)).to_have_count(25)

    page.get_by_role("button", name="Show more workloads").click()

    expect(names(page)).to_have_count(125)
    expect(page.locator("#workloads summary").nth(25)).to_be_focused()
    page.get_by_label("Search workloads").fill("pod-199")
    expect(names(page)).to_have_text(["pod-199"])


@pytest.mark.parametrize(("memory", "code"), [("1G/1G", 0), ("1G/2G", 1)])
def test_the_exit_code_is_the_audits(memory, code):
    objects = [running("a", container(memory=memory))]
    assert on_saved(objects, "audit", "--format=html").exit_code == code
