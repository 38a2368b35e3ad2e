"""The playground of a replica that follows a real API server."""

from playwright.sync_api import expect

from tests.check.running import BARE, UNEQUAL
from tests.dryrun.page import box, button, cell, fill, status
from tests.support.apiserver import eventually
from tests.support.objects import limit_range

POLICY = {"containers": {"cpu": {"request": {"default": "70m"}}}}
SELECTOR = (
    "  selector: {matchLabels: {app: api}}\n  template:\n    metadata: {labels: {app: api}}\n"
)


def test_the_page_follows_the_live_policy_the_baseline_and_a_limit_range(browser, site):
    old = site.api.make_namespace()
    replica = site.install({"policy": POLICY})
    defaults = limit_range("default: {memory: 64Mi}")
    site.api.kubectl("create", "-n", site.shop, "-f", "-", input=defaults)
    page = browser.new_page()
    page.goto(replica.logged(message="serving")[0]["dry_run"])

    page.get_by_label("Namespace").fill(old)
    fill(page, UNEQUAL, "Allowed with violations: 1 workload")
    expect(page.locator("#results")).to_contain_text("this namespace is in the baseline")

    def shows_the_limit_range():
        fill(page, BARE, "Allowed: 1 workload")
        return cell(page, "memory").last.text_content() == "none → 64Mifrom a LimitRange"

    page.get_by_label("Namespace").fill(site.shop)
    eventually(shows_the_limit_range)
    expect(cell(page, "cpu").first).to_have_text("none → 70m")
    expect(page.locator("#summary")).to_contain_text("Live policy")

    def is_created():
        manifest = box(page).input_value()
        flags = "-n", site.shop, "-f", "-"
        return site.api.kubectl("create", *flags, input=manifest, check=False).returncode == 0

    fill(page, UNEQUAL.replace("  template:\n", SELECTOR), "Denied: 1 of 1 workload")
    assert not is_created()
    button(page, "Fixed manifest").click()
    button(page, "Use in the editor").click()
    expect(status(page)).to_have_text("Allowed: 1 workload")
    assert is_created()
