import pytest

from tests.html.clusters import example, page_of


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must raise nothing, break none of its policy and fetch nothing."""
    page, faults, fetched = browser.new_page(), [], set()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: fetched.add(request.url))
    path = tmp_path / "audit.html"

    def show(html, encoding="utf-8"):
        path.write_text(html, encoding)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert (faults, fetched) == ([], {path.as_uri()})


@pytest.fixture
def page(show):
    return show(page_of(*example()))
