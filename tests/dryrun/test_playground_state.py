"""In a real browser: the outcome always belongs to the form, and the work is never lost."""

import pytest
from playwright.sync_api import Route, expect

from tests.check.running import BARE, GOOD, UNEQUAL, check
from tests.dryrun.page import box, button, fill, status
from tests.support.apiserver import eventually

ALLOWED, DENIED = "Allowed: 1 workload", "Denied: 1 of 1 workload"
DRY_RUN = "**/dry-run*"
LINK_OF_0_2_0 = (
    "#work=eJxtkD1OBDEMha9ihRYEgwRFaiQqWqo0VsaAxdgxSQY0QjTcgoqac3AhjkCyK4ZlhTt_z37-eXaCyjdUqvPu"
    "AD4_4Ov97TUoGl9TLpzUA5qV48ch6D3r6OGCbEqLkNagQhVHrOiDAigK9WoOWozihlUSm7DSJgFYeY-YtCJrG7MigK"
    "PVxn4hAAvebs39sMszlTTnSLsWW_4wt6P2cRtqs4fTsxPZF4Qk5aVr51f8V5xY-B-rn47hstW7Q2dp4ri0P0oa265P"
    "mDvt5xTDSE0od8ncyzfkom6G"
)


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def work(page):
    return page.locator("#input :is(textarea, input)").evaluate_all(
        "([namespace, manifest, policy]) => [manifest.value, policy.value, namespace.value]"
    )


def intercept_next(page, handle):
    """Unlike `times=1`, it leaves interception on, so that no request races with its removal."""
    handlers = iter([handle])
    page.route(DRY_RUN, lambda route: next(handlers, Route.continue_)(route))


def test_while_the_server_hangs_it_is_checking_and_then_gives_up(page):
    fill(page, GOOD, ALLOWED)
    page.clock.install()
    held = []
    page.route(DRY_RUN, lambda route: held.append(route))

    with page.expect_request(DRY_RUN):
        fill(page, UNEQUAL, "Checking…")
    expect(page.locator("#results")).to_contain_class("outdated")
    page.clock.fast_forward(11_000)

    expect(page.locator("#summary")).to_contain_text("did not respond within 10 s")
    expect(page.locator("article")).to_have_count(0)
    held[0].abort()


@pytest.mark.parametrize(
    "response",
    [
        {"status": 502, "body": "<h1>Bad Gateway</h1>"},
        {"status": 502, "json": {"message": "no upstream"}},
        {"status": 200, "body": "null"},
        None,
    ],
)
def test_a_failure_replaces_the_outcome_and_can_be_retried(page, response):
    fill(page, GOOD, ALLOWED)
    intercept_next(page, lambda route: route.fulfill(**response) if response else route.abort())

    fill(page, UNEQUAL, "Could not check")
    expect(page.locator("article")).to_have_count(0)
    button(page, "Try again").click()

    expect(status(page)).to_have_text(DENIED)


def test_a_request_for_older_text_is_cancelled(page):
    held = []
    intercept_next(page, held.append)
    with page.expect_request(DRY_RUN):
        fill(page, GOOD, "Checking…")

    with page.expect_event("requestfailed"):
        fill(page, UNEQUAL, DENIED)

    held[0].abort()


def test_the_work_and_its_outcome_outlast_a_reload_and_back(page):
    page.get_by_label("Namespace").fill("shop")
    fill(page, GOOD, ALLOWED, policy="patch: none\nextends: none")

    for leave_and_return in (page.reload, lambda: (page.click("text=OpenAPI"), page.go_back())):
        leave_and_return()
        expect(status(page)).to_have_text(ALLOWED)
        expect(box(page)).to_have_value(GOOD)
        expect(page.locator("#summary")).to_contain_text("Your policy")
        expect(page.get_by_role("heading", level=2)).to_contain_text("shop/api")


def test_browsing_the_examples_is_undone_in_one_step_even_after_a_reload(page):
    fill(page, GOOD, ALLOWED, policy="mode: warn")
    for _ in range(3):
        page.get_by_label("Example").press("ArrowDown")
    expect(box(page)).not_to_have_value(GOOD)
    page.reload()

    button(page, "Undo example").click()

    expect(box(page)).to_have_value(GOOD)
    expect(box(page, "Policy")).to_have_value("mode: warn")


def test_work_that_cannot_be_kept_says_so(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")

    fill(page, GOOD, ALLOWED)

    expect(page.get_by_text("a reload would lose it")).to_be_visible()


def test_a_link_is_made_only_when_asked_and_carries_the_work(page):
    manifest = f"# é 🙂\n{UNEQUAL}"
    fill(page, manifest, ALLOWED, policy="extends: none")
    button(page, "Copy link").click()
    expect(page.get_by_text("secrets included")).to_be_visible()
    link, other = clipboard(page), page.context.new_page()

    other.goto(link)

    expect(box(other)).to_have_value(manifest)
    expect(status(other)).to_have_text(ALLOWED)
    assert link.startswith(f"{page.url}#")
    assert "#" not in page.url + other.url


def test_a_link_made_by_0_2_0_opens_whole(page):
    page.goto(page.url + LINK_OF_0_2_0)

    expect(status(page)).to_have_text("Allowed with violations: 1 workload")
    assert work(page) == [f"# é 🙂\n{UNEQUAL}", "mode: warn", "shop"]


def test_a_damaged_link_leaves_a_lasting_message_and_no_verdict(page):
    fill(page, GOOD, ALLOWED)
    new_tab = page.context.new_page()
    page.clock.install()

    for tab, manifest in (new_tab, ""), (page, GOOD):
        tab.goto(page.url + LINK_OF_0_2_0[:-20])
        expect(status(tab)).to_have_text("That link is damaged or cut short")
        tab.clock.fast_forward(60_000)
        expect(status(tab)).to_have_text("That link is damaged or cut short")
        expect(tab.locator("article")).to_have_count(0)
        expect(box(tab)).to_have_value(manifest)

    button(page, "Check what was already in the editor").click()
    expect(status(page)).to_have_text(ALLOWED)


def test_the_keys_and_the_buttons_share_one_history_that_loses_nothing(page):
    box(page).fill(UNEQUAL)
    states = [work(page)]
    button(page, "Fixed manifest").click()
    button(page, "Use in the editor").click()
    states.append(work(page))
    for name, text in ("Manifest", "# 🙂"), ("Policy", "mode: warn"), ("Namespace", "shop"):
        box(page, name).focus()
        page.keyboard.insert_text(text)
        states.append(work(page))

    def visits(move, expected):
        for state in expected:
            move()
            assert work(page) == state

    visits(lambda: page.keyboard.press("Control+z"), states[-2::-1])
    visits(lambda: page.keyboard.press("Control+Shift+z"), states[1:])
    visits(button(page, "Undo").click, states[-2::-1])
    page.reload()
    visits(button(page, "Redo").click, states[1:2])

    box(page, "Policy").fill("patch: fix")
    visits(button(page, "Undo").click, [states[1], *reversed(states)])


def test_a_run_of_typing_is_one_step_and_undo_leaves_the_caret_there(page):
    box(page, "Policy").fill("mode: \npatch: fix")
    box(page, "Policy").evaluate("area => area.setSelectionRange(6, 6)")
    page.keyboard.type("audit")

    page.keyboard.press("Control+z")
    page.keyboard.type("warn")

    expect(box(page, "Policy")).to_have_value("mode: warn\npatch: fix")


def test_the_fix_can_be_copied_downloaded_used_and_undone(page):
    fixed = check("-", "--fix", input=UNEQUAL).stdout
    fill(page, UNEQUAL, DENIED)
    button(page, "Fixed manifest").click()
    expect(page.get_by_label("Diff").locator(".good")).to_have_text("+ memory: 1Gi")

    page.get_by_role("button", name="Copy", exact=True).click()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_text() == fixed
    eventually(lambda: clipboard(page) == fixed)

    button(page, "Use in the editor").click()
    expect(status(page)).to_have_text(ALLOWED)
    expect(box(page)).to_have_value(fixed)
    button(page, "Undo fix").click()
    expect(box(page)).to_have_value(UNEQUAL)


def test_defaults_are_written_on_request_and_an_old_fix_cannot_be_taken(page):
    fill(page, BARE, ALLOWED)
    button(page, "Fixed manifest").click()
    expect(page.locator("#fix")).to_contain_text("Nothing to fix")
    expect(page.locator("#fix-report")).to_contain_text('tick "Write the defaults too"')

    page.get_by_label("Write the defaults too").check()
    expect(page.locator("#fix")).to_contain_text("memory limit 512Mi, which is a guess")
    expect(button(page, "Download")).to_be_enabled()

    page.route(DRY_RUN, lambda route: route.abort())
    fill(page, UNEQUAL, "Could not check")
    expect(button(page, "Download")).to_be_disabled()
    expect(page.get_by_label("Diff")).to_have_count(0)
