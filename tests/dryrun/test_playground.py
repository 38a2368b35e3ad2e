"""The playground in a real browser: what it shows, and how one moves about in it."""

import json

import pytest
from playwright.sync_api import expect

from tests.check.running import BARE, GOOD, ROOT, UNEQUAL
from tests.dryrun.page import box, button, cell, fill, selection, status
from tests.support.objects import container, pod

PHONE = {"width": 360, "height": 640}


def test_it_shows_the_violation_the_resources_and_the_qos(page):
    expect(page.locator("#results li").first).to_contain_text("differs from its limit 1Gi")
    expect(page.locator(".gutter .bad")).to_have_text("16")
    expect(page.get_by_role("heading", level=2)).to_contain_text("QoS Burstable")
    metrics = page.get_by_role("table", name="Container metrics")
    expect(metrics.get_by_role("row", name="memory")).to_contain_text("none → 512Mi")


def test_it_follows_the_typing(page):
    box(page).fill(GOOD)
    expect(status(page)).to_have_text("Allowed: 1 workload")

    box(page).press_sequentially("            limit: 1")

    expect(page.locator("#summary")).to_contain_text('did you mean "limits"?')
    expect(page.locator(".gutter .bad")).to_have_text("18")


def test_a_fault_in_the_policy_is_placed_in_the_policy(page):
    head = "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec:\n"
    box(page).fill(json.dumps(pod(container(memory="1G/2G")), indent=1))
    box(page, "Policy").fill(f"{head}  mod: warn")
    button(page, "policy line 4").click()
    assert selection(page, "Policy") == "mod"

    box(page, "Policy").fill(f"{head}  mode: warn")

    expect(status(page)).to_have_text("Allowed with violations: 1 workload")


def test_a_link_selects_whichever_is_wrong_of_a_key_and_its_value(page):
    for name, text, outcome, selected in [
        ("Manifest", GOOD.replace("limits", "limts"), "Could not check", "limts"),
        ("Manifest", GOOD.replace("memory", "memroy"), "Denied: 1 of 1 workload", "memroy"),
        ("Policy", "containers: {memory: {limit: {mx: 1Gi}}}", "Could not check", "mx"),
        ("Manifest", f"{GOOD}          memory: 1Gi", "Could not check", "memory"),
        ("Policy", "mode: wrn", "Could not check", "wrn"),
        ("Policy", "apiVersion: plimsoll.dev/v1alpha1\nknd: x", "Could not check", "knd"),
        ("Policy", "knd: ResourcePolicy\nspec: {}", "Could not check", "knd"),
    ]:
        fill(page, text if name == "Manifest" else GOOD, outcome, text if name == "Policy" else "")
        button(page, "line ").first.click()
        assert selection(page, name) == selected
    expect(page.locator("#summary")).to_contain_text('knd: unknown field; did you mean "kind"?')


def test_a_policy_is_checked_without_a_manifest(page):
    fill(page, "", "Could not check", policy="mod: warn")
    expect(page.locator("#brief li")).to_contain_text(['did you mean "mode"?'])

    fill(page, "", "The policy is valid. Paste a manifest to try it", policy="mode: warn")
    expect(page.locator("#brief li, article")).to_have_count(0)


def test_a_repair_is_shown_and_is_not_put_down_to_the_mode(page):
    page.get_by_label("Example").select_option("A controller's pod, repaired")
    expect(page.locator("#results")).to_contain_text("memory request raised from 256Mi to 1Gi")
    expect(cell(page, "memory").first).to_have_text("256Mi → 1Gi")

    page.get_by_label("Example").select_option("A workload that asks for repairs")
    expect(page.locator("#results")).to_contain_text("Allowed: its pods will be repaired.")

    fill(page, UNEQUAL, "Allowed with violations: 1 workload", policy="mode: warn")
    expect(page.locator("#results")).to_contain_text("Allowed only because the mode is warn.")


def test_what_was_not_checked_is_counted_in_the_summary(page):
    release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: db}"

    fill(page, f"{GOOD}---\n{release}", "Allowed: 1 workload, and 1 unchecked")

    expect(page.locator("#summary")).to_contain_class("warn")


def test_a_summary_link_brings_its_decision_into_view(page):
    manifests = [UNEQUAL.replace("api\n", f"api-{number}\n") for number in range(52)]
    fill(page, "---\n".join(manifests), "Denied: 52 of 52 workloads")
    button(page, "Fixed manifest").click()

    for size, name in (page.viewport_size, "default/api-51"), (PHONE, "default/api-20"):
        page.set_viewport_size(size)
        button(page, name).click()
        expect(page.get_by_role("heading", name=name)).to_be_in_viewport()


def test_each_example_gives_its_decision(page):
    decisions = [
        "Denied",
        "Allowed",
        "Denied",
        "Allowed",
        "Allowed",
        "Allowed",
        "Allowed with violations",
        "Allowed",
        "Allowed with violations",
        "Denied",
    ]
    expect(page.get_by_role("option")).to_have_count(len(decisions))
    for index, decision in enumerate(decisions, 1):
        page.get_by_label("Example").select_option(index=index)
        expect(status(page)).to_contain_text(f"{decision}:")


def test_the_keyboard_reaches_everything(page):
    form = "share", "OpenAPI", "example", "namespace", "clear", "manifest", "policy"
    output = "Deployment default/api", "show-results", "show-fix", "results", "line 16"
    for control in (*form, *output):
        page.keyboard.press("Tab")
        assert (
            page.evaluate("document.activeElement.id || document.activeElement.textContent")
            == control
        )

    page.keyboard.press("Enter")

    expect(box(page)).to_be_focused()
    assert selection(page) == "256Mi"


def test_markup_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"

    box(page).fill(UNEQUAL.replace("api\n", f"{markup}\n").replace("app\n", f"{markup}\n"))

    expect(page.get_by_role("heading", level=2)).to_contain_text(markup)
    expect(page.get_by_role("table", name=markup)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


def test_light_and_dark(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("dark") < 60 < 200 < brightness("light")


@pytest.mark.parametrize("typo", [("ResourcePolicy", "ResourcePolcy"), ("plimsoll.", "plimsol.")])
def test_a_policy_that_is_not_recognised_is_an_error(page, typo):
    strict = (ROOT / "deploy/policies/strict.yaml").read_text()
    fill(page, GOOD, "Allowed: 1 workload")
    expect(page.locator("#summary")).to_contain_text("Live policy")

    fill(page, GOOD, "Could not check", policy=strict.replace(*typo))
    expect(page.locator("#summary")).to_contain_text("but must be")

    fill(page, GOOD, "Denied: 1 of 1 workload", policy=strict)
    expect(page.locator("#summary")).to_contain_text("Your policy, extends guaranteed")


def test_a_table_shows_only_changes_that_happen(page):
    written = container(resources={"requests": {"cpu": 0.5}, "limits": {"cpu": "2000m"}})
    written["resources"]["limits"] |= {"memory": "1024Mi", "ephemeral-storage": "1GB"}

    fill(page, json.dumps(pod(written)), "Denied: 1 of 1 workload")

    expect(cell(page, "cpu")).to_have_text(["0.5", "2000m"])
    expect(cell(page, "memory")).to_have_text(["none → 1Giset by Kubernetes", "1024Mi"])
    expect(cell(page, "ephemeral-storage").last).to_have_text("1GB")


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_what_is_not_enforced_shows_what_it_would_get(page, mode):
    fill(page, BARE, "Allowed: 1 workload", policy=f"mode: {mode}")

    expect(cell(page, "memory")).to_have_text(["none512Mi if enforced"] * 2)


def test_an_exception_shows_its_reason_and_expiry(page):
    reason = "The JVM is still being sized, " * 4 + "by the shop team"
    match = {"match": {"containers": ["app"]}, "rules": ["request-equals-limit"]}
    policy = {"exceptions": [match | {"name": "jvm", "reason": reason, "expires": "2999-01-31"}]}

    fill(page, UNEQUAL, "Allowed with violations: 1 workload", policy=json.dumps(policy))

    expect(page.locator("#results")).to_contain_text(f'"jvm", until 2999-01-31: {reason}')


def test_a_warning_links_to_its_line(page):
    button(page, "line 18").click()

    assert selection(page) == "name: metrics"


def test_in_a_large_file_the_summary_stays_in_view_and_leads_to_the_value(page):
    far_right = UNEQUAL.replace("api\n", "last\n").replace("memory: 256", f"memory:{' ' * 200}256")
    fill(page, "---\n".join([GOOD] * 120 + [far_right]), "Denied: 1 of 121 workloads")

    button(page, "Show more").click()
    expect(page.get_by_role("heading", level=2)).to_have_count(100)
    expect(status(page)).to_be_in_viewport()
    button(page, "Deployment default/last").click()

    assert selection(page) == "256Mi"
    expect(page.locator(".gutter .bad")).to_be_in_viewport()
    assert box(page).evaluate("area => area.scrollLeft") > 500


def test_focus_outlasts_a_redraw(page):
    button(page, "line 16").focus()

    box(page).dispatch_event("input")

    expect(page.locator("#results")).not_to_contain_class("outdated")
    expect(button(page, "line 16")).to_be_focused()


def test_on_a_phone_the_outcome_is_in_sight_and_nothing_overflows(page):
    page.set_viewport_size(PHONE)

    fill(page, UNEQUAL.replace("256Mi", "123456789012345"), "Denied: 1 of 1 workload")

    expect(status(page)).to_be_in_viewport(ratio=1)
    page.get_by_role("table").scroll_into_view_if_needed()
    expect(status(page)).to_be_in_viewport(ratio=1)
    overflowing = "all => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, td, th").evaluate_all(overflowing) == 0
    button(page, "line 14").first.click()
    expect(page.locator(".gutter .bad")).to_be_in_viewport()


def test_an_empty_box_invites_a_paste(page):
    button(page, "Clear").click()

    expect(status(page)).to_have_text("Paste a manifest to check it")
    expect(page.locator("article, .bad")).to_have_count(0)
