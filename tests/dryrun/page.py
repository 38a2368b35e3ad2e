"""The parts of the playground's page, as a user would name them."""

from playwright.sync_api import expect


def status(page):
    return page.get_by_role("status")


def box(page, name="Manifest"):
    return page.get_by_role("textbox", name=name)


def button(page, name):
    return page.get_by_role("button", name=name)


def cell(page, resource):
    """The request and the limit of a resource."""
    return page.get_by_role("row", name=resource).get_by_role("cell")


def selection(page, name="Manifest"):
    return box(page, name).evaluate("a => a.value.slice(a.selectionStart, a.selectionEnd)")


def fill(page, manifest, outcome, policy=""):
    """Paste into both boxes, and wait for this outcome."""
    # In one step: given a pause between the two, the page would check the half-filled form.
    paste = """(_, pastes) => {
        for (const [area, text] of pastes) {
            area.value = text;
            area.dispatchEvent(new Event('input', {bubbles: true}));
        }
    }"""
    pastes = [
        [box(page, "Policy").element_handle(), policy],
        [box(page).element_handle(), manifest],
    ]
    box(page).focus()
    box(page).evaluate(paste, pastes)
    expect(status(page)).to_have_text(outcome)
