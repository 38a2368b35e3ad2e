"""A view of the page in a link, on paper and on a phone."""

from playwright.sync_api import expect

from tests.audit.test_workloads import GOOD
from tests.capacity.clusters import node, running
from tests.html.clusters import after_learning, page_of
from tests.html.rows import names, open_all, opened

BROKEN_WORDS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[^\s\/-]+/g)) {
      if (texts.currentNode.parentElement.closest("script, .resource, thead, .unseen")) break;
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word);
    }
  }
  return broken;
}"""


def menu(page):
    return page.get_by_label("Namespace", exact=True)


def test_a_view_survives_a_reload_and_a_link_to_a_section(page):
    menu(page).select_option("shop")
    page.get_by_role("button", name="patched 3").click()
    page.get_by_label("Search workloads").fill("needs")
    opened(page, "workloads", "search")
    page.get_by_role("link", name="Nodes").click()
    assert page.url.endswith(
        "#namespace=shop&filter=patched&search=needs&open=shop/Deployment/search"
    )

    page.reload()

    expect(menu(page)).to_have_value("shop")
    expect(page.get_by_role("button", pressed=True)).to_have_text("patched 1")
    expect(page.get_by_label("Search workloads")).to_have_value("needs")
    expect(names(page)).to_have_text(["search"])
    expect(page.get_by_role("table")).to_be_visible()


def test_back_undoes_one_choice_or_one_whole_search(page):
    menu(page).select_option("shop")
    page.get_by_label("Search workloads").press_sequentially("cart")
    page.go_back()
    expect(names(page)).to_have_count(4)
    page.go_back()
    expect(menu(page)).to_have_value("")
    expect(names(page)).to_have_count(10)
    page.go_forward()
    expect(names(page)).to_have_count(4)


def test_the_menu_and_the_list_agree_after_a_visit_elsewhere(page):
    menu(page).select_option("payments")
    page.goto("about:blank")
    page.go_back()
    expect(menu(page)).to_have_value("payments")
    expect(names(page)).to_have_text(["invoices", "gateway"])


def test_a_row_past_the_first_page_can_be_linked_and_printed(show):
    page = show(page_of([node(), *(running(f"pod-{index:02}", GOOD) for index in range(40))]))
    link = f"{page.url}#open=shop/Pod/pod-30"
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#workloads [open]")).to_be_in_viewport()
    expect(page.locator("#workloads [open] .name b")).to_have_text("pod-30")

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(names(page)).to_have_count(40)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(names(page)).to_have_count(31)


def test_an_empty_result_says_what_hides_the_rest(page):
    menu(page).select_option("blog")
    page.get_by_label("Search workloads").fill("cart")
    expect(page.get_by_role("button", pressed=True)).to_have_text("all 0")
    expect(page.locator("#workloads")).to_contain_text('The namespace "blog" hides 1 workload.')

    page.get_by_role("button", name="Clear it: The namespace").click()

    expect(names(page)).to_have_text(["cart"])


def test_a_link_to_what_is_gone_says_so(page):
    page.goto(f"{page.url}#namespace=<b>gone%&open=nothing")
    expect(page.locator("#workloads")).to_contain_text('"<b>gone%" hides 10 workloads')


def test_paper_is_light_and_has_no_controls(page):
    page.emulate_media(media="print", color_scheme="dark")
    open_all(page)
    expect(page.locator("#workloads")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator("nav:visible, input:visible, button:visible")).to_have_text(["all 10"])


def test_no_word_is_broken_on_a_phone(show):
    page = show(page_of(*after_learning()))
    page.set_viewport_size({"width": 320, "height": 700})
    open_all(page)
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320
