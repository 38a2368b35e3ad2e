import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.check.running import GOOD
from tests.support.served import Served

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    paths = [str(Path(__file__).with_name("usual_priority")), os.environ.get("PYTHONPATH")]
    prefix = "env", f"PYTHONPATH={os.pathsep.join(filter(None, paths))}"
    with Served(tmp_path_factory.mktemp("served"), prefix=prefix) as server:
        yield server


@pytest.fixture
def dry_run(served):
    url = f"{served.urls['dry_run']}/dry-run"
    return lambda body, **options: served.http.post(url, content=body, **options)


@pytest.fixture
def page(browser, served, dry_run):
    """The first example, shown. The page must raise nothing and fetch nothing from elsewhere."""
    # The page gives up after 10 s, which a busy machine could spend on starting the dry run.
    dry_run(GOOD).raise_for_status()
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults, fetched = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(served.urls["dry_run"])
    expect(page.get_by_role("status")).to_have_text("Denied: 1 of 1 workload")
    yield page
    context.close()
    assert faults == []
    assert all(url.removeprefix("blob:").startswith(served.urls["dry_run"]) for url in fetched)
