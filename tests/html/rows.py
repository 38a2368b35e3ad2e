"""Finds and opens the rows of a page."""

from playwright.sync_api import expect


def names(page):
    return page.locator("#workloads .name b")


def opened(page, section, name):
    row = page.locator(f"#{section} details").filter(has=page.get_by_text(name, exact=True))
    row.locator("summary").click()
    expect(row.locator(".contents")).to_be_visible()
    return row


def open_all(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    expect(page.locator(".contents")).to_have_count(page.locator("details").count())
