"""The playground in a real browser."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.check.running import GOOD, UNEQUAL
from tests.support.objects import container, pod
from tests.support.programs import require

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium", "install your system's package of that name")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, served):
    """The first example, shown. The page must raise nothing and fetch nothing from elsewhere."""
    page, faults, fetched = browser.new_page(), [], []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(served.urls["dry_run"])
    expect(page.get_by_role("status")).to_have_text("Denied: 1 of 1 workload")
    yield page
    page.close()
    assert faults == []
    assert all(url.startswith(served.urls["dry_run"]) for url in fetched)


def test_it_shows_the_violation_the_resources_and_the_qos(page):
    expect(page.get_by_role("listitem").first).to_contain_text("differs from its limit 1Gi")
    expect(page.locator(".gutter .bad")).to_have_text("16")
    expect(page.get_by_role("heading", level=2)).to_contain_text("QoS Burstable")
    metrics = page.get_by_role("table", name="Container metrics")
    expect(metrics.get_by_role("row", name="memory")).to_contain_text("none → 512Mi")


def test_it_follows_the_typing(page):
    page.get_by_label("Manifest").fill(GOOD)
    expect(page.get_by_role("status")).to_have_text("Allowed: 1 workload")

    page.get_by_label("Manifest").press_sequentially("            limit: 1")

    expect(page.get_by_label("Result")).to_contain_text('did you mean "limits"?')
    expect(page.locator(".gutter .bad")).to_have_text("18")


def test_a_fault_in_the_policy_is_placed_in_the_policy(page):
    head = "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec:\n"
    page.get_by_label("Manifest").fill(json.dumps(pod(container(memory="1G/2G")), indent=1))
    page.get_by_role("textbox", name="Policy").fill(f"{head}  mod: warn")
    expect(page.get_by_role("button")).to_have_text("policy line 4")

    page.get_by_role("textbox", name="Policy").fill(f"{head}  mode: warn")

    expect(page.get_by_role("status")).to_have_text("Allowed with violations: 1 workload")


def test_each_example_gives_its_decision(page):
    decisions = ["Denied", "Allowed", "Denied", "Allowed", "Denied", "Allowed", "Denied"]
    expect(page.get_by_role("option")).to_have_count(len(decisions))
    for index, decision in list(enumerate(decisions))[1:]:
        page.get_by_label("Example").select_option(index=index)
        expect(page.get_by_role("status")).to_contain_text(f"{decision}:")


def test_the_keyboard_reaches_everything(page):
    for control in ("OpenAPI", "example", "namespace", "manifest", "policy", "output", "line 16"):
        page.keyboard.press("Tab")
        assert (
            page.evaluate("document.activeElement.id || document.activeElement.textContent")
            == control
        )

    page.keyboard.press("Enter")

    selected = "area => area.value.slice(area.selectionStart, area.selectionEnd)"
    expect(page.get_by_label("Manifest")).to_be_focused()
    assert "memory: 256Mi" in page.get_by_label("Manifest").evaluate(selected)


def test_markup_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"

    page.get_by_label("Manifest").fill(
        UNEQUAL.replace("api\n", f"{markup}\n").replace("app\n", f"{markup}\n")
    )

    expect(page.get_by_role("heading", level=2)).to_contain_text(markup)
    expect(page.get_by_role("table", name=markup)).to_be_visible()
    expect(page.locator("#output img")).to_have_count(0)


def test_light_and_dark(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("dark") < 60 < 200 < brightness("light")


def test_a_server_that_is_down_is_reported(page):
    page.route("**/dry-run*", lambda route: route.abort())

    page.get_by_label("Manifest").fill(GOOD)

    expect(page.get_by_label("Result")).to_contain_text("does not respond")
