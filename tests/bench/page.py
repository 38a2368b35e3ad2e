"""What the audit's page costs to make and to use, at 50 and 5,000 workloads and as many nodes."""

import shutil
import subprocess

from playwright.sync_api import sync_playwright

from tests.bench.cluster import Cluster, served
from tests.bench.files import cost
from tests.support.served import PLIMSOLL

SIZES = {50: 390, 5_000: 39_000}
"""Nodes, and the pods that make about as many workloads."""

_ACTIONS = {
    "First search": lambda page: page.get_by_label("Search workloads").fill("service-0001"),
    "Later search": lambda page: page.get_by_label("Search workloads").fill("memory"),
    "Filter": lambda page: page.locator(".filters button").nth(1).dispatch_event("click"),
    "Search of nodes": lambda page: page.get_by_label("Search nodes").fill("node-00"),
}


def page_timings(directory):
    """`{nodes: {what: figure}}`."""
    timings = {}
    for nodes, pods in SIZES.items():
        cluster, path = Cluster(pods), directory / "audit.html"
        cluster.nodes = nodes
        with served(cluster, directory) as kubeconfig:
            as_text = [PLIMSOLL, "audit", "--kubeconfig", kubeconfig]
            as_html = [*as_text, "--format=html"]
            text, html = cost(as_text, runs=1), cost(as_html, runs=1)
            path.write_bytes(subprocess.run(as_html, capture_output=True, check=False).stdout)
        timings[nodes] = {
            "Making it, CPU against text": f"{html.seconds / text.seconds:.2f}x",
            "Making it, MiB more than text": f"{html.mebibytes - text.mebibytes:.0f}",
            "File, MB": f"{path.stat().st_size / 10**6:.1f}",
            **_in_chromium(path, len(cluster.workloads)),
        }
    return timings


def _in_chromium(path, workloads):
    """The CPU time of the page's main thread, layout included."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def seconds():
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        page.goto(path.as_uri())  # It sets the time back to 0.
        timings = {"Load, CPU ms": f"{seconds() * 1000:.0f}"}
        assert page.locator("#workloads footer p").inner_text().startswith(f"{workloads:,} ")
        for name, act in _ACTIONS.items():
            before = seconds()
            act(page)
            timings[f"{name}, CPU ms"] = f"{(seconds() - before) * 1000:.0f}"
        return timings
