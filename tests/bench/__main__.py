"""`make bench`: prints the tables of docs/performance.md. Name sections to run only those."""

import shutil
import sys
from itertools import tee
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench import (
    builds,
    cluster,
    continuous,
    creation,
    files,
    page,
    recommend,
    reviews,
    sizes,
)
from tests.support.served import Served

HOW = (
    "opa, conftest, etcd, kustomize, kubernetes-helm, kubernetes-server and kubernetes-client "
    "are in conda-forge, and wrk, prometheus and chromium are in Debian"
)


def table(headings, rows):
    print("|", " | ".join(headings), "|")
    print("|---" + "|--:" * (len(headings) - 1) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def _review_row(name, ours, theirs):
    if theirs is None:
        return name, f"{ours.micros:,.0f}", "", "", f"{ours.p99_ms:.1f}", "", ""
    cpu = f"{ours.micros:,.0f}", f"{theirs.micros:,.0f}", f"{theirs.micros / ours.micros:.1f}x"
    p99 = f"{ours.p99_ms:.1f}", f"{theirs.p99_ms:.1f}", f"{theirs.p99_ms / ours.p99_ms:.1f}x"
    return name, *cpu, *p99


def bench_reviews(directory):
    headings = ("Review", "CPU µs", "OPA's", "Ratio", "p99 ms", "OPA's", "Ratio")
    table(headings, (_review_row(*each) for each in reviews.beside_opa(directory)))


def bench_policy(directory):
    plain, busy = (each.micros for each in reviews.with_busy_policy(directory))
    rows = [
        ("Plain, one namespace", plain),
        ("200 overrides and exceptions, 5,000 namespaces", busy),
    ]
    table(("Policy", "CPU µs", "Ratio"), [(n, f"{us:.0f}", f"{us / plain:.2f}x") for n, us in rows])


def bench_creation(directory):
    times = creation.creation_times(directory)
    rows = []
    for (guard, pod), wait in times.items():
        unguarded, idle = times["No webhook", pod], times["Two webhooks that do nothing", pod]
        added = (
            f"{(wait - unguarded) * 1000:.2f}",
            f"{(wait - unguarded) / (idle - unguarded):.2f}x",
        )
        rows.append((f"{guard}, {pod} pod", f"{wait * 1000:.2f}", *added))
    table(("Guard", "Median ms", "Added", "Against idle webhooks"), rows)


def bench_memory(directory):
    samples = list(reviews.memory_over(directory))
    shown = (samples[0], samples[len(samples) // 2], samples[-1])
    table(("Reviews", "Resident MiB"), [(f"{done:,}", f"{mib:.0f}") for done, mib in shown])


def bench_check(_):
    rows = [
        (
            name,
            f"{a.wall_seconds:.3f}",
            f"{b.wall_seconds:.3f}",
            f"{b.wall_seconds / a.wall_seconds:.2f}x",
            f"{a.seconds:.3f}",
            f"{b.seconds:.3f}",
            f"{a.mebibytes:.0f}",
            f"{b.mebibytes:.0f}",
        )
        for name, (a, b) in files.check_timings(reviews.POLICY, reviews.REGO).items()
    ]
    theirs = "conftest's"
    table(("Input", "Wall s", theirs, "Ratio", "CPU s", theirs, "MiB", theirs), rows)
    _costs("Deployments", files.fix_timings())


def bench_builds(directory):
    (timed := directory / "timed").mkdir()
    times = builds.check_timings(timed)
    alone = next(iter(times.values()))
    rows = [(name, f"{wait:.2f}", f"{wait / alone:.2f}x") for name, wait in times.items()]
    table(("50 overlays and 10 charts", "Wall s", "Ratio"), rows)
    counts = builds.fix_renders(directory)
    rows = [(str(n), str(each["kustomize"]), str(each["helm"])) for n, each in counts.items()]
    table(("Containers", "`--fix`: runs of kustomize", "Of helm"), rows)


def bench_dry_run(directory):
    with Served(directory / "free") as served:
        timings = files.dry_run_timings(served.urls["dry_run"])
    table(("Deployments", "`/dry-run` s"), [(f"{n:,}", f"{s:.3f}") for n, s in timings.items()])
    with Served(directory / "flooded") as served:
        quiet, flooded = files.flood_timings(served)
    rows = [("Quiet", f"{quiet * 1000:.2f}"), ("Flooded with the largest", f"{flooded * 1000:.2f}")]
    table(("Dry runs", "Admission's p99 ms"), rows)


def bench_cluster(_):
    _costs("Pods", cluster.cluster_timings())


def bench_page(directory):
    timings = page.page_timings(directory)
    rows = [(what, *(each[what] for each in timings.values())) for what in timings[min(timings)]]
    table(("Workloads, and as many nodes", *(f"{count:,}" for count in timings)), rows)


def bench_recommend(_):
    bare, ours = recommend.beside_bare_queries()
    row = "97 Deployments, a week of 30 s samples", f"{ours:.2f}", f"{bare:.2f}"
    headings = ("History", "`recommend` s", "Four bare queries", "Ratio")
    table(headings, [(*row, f"{ours / bare:.1f}x")])
    _costs("workloads", recommend.recommend_timings())


def _pass_row(pods, number, each):
    times = f"{each.seconds:.1f}", str(each.wall_seconds)
    memory = f"{each.mebibytes:.0f}", f"{each.peak_mebibytes:.0f}"
    counts = *(each.requests[kind] for kind in continuous.REQUESTS), each.unread_nodes
    return f"{pods:,}", str(number), *times, *memory, *(f"{count:,}" for count in counts)


def _waits(what, seconds):
    row = what, str(len(seconds)), f"{median(seconds):.2f}", f"{max(seconds):.2f}"
    table(("From a kill", "Kills", "Median s", "Longest s"), [row])


def bench_continuous(directory):
    costs = "CPU s", "Wall s", "MiB", "Peak MiB"
    headings = "Pods", "Pass", *costs, *continuous.REQUESTS, "Unread kubelets"
    largest = continuous.largest_cluster()
    passes, shown = tee(continuous.passes_over(largest, 4, directory, with_kills=True))
    table(headings, (_pass_row(cluster.LIMIT, n, each) for n, each in enumerate(shown, 1)))
    entries = [each for store in largest.stored() for each in store.workloads.values()]
    lengths = [len(each) for each in largest.stores.values()]
    counts = len(largest.workloads), len(entries), sum(bool(e.sizes) for e in entries), len(lengths)
    row = *(f"{n:,}" for n in counts), f"{sum(lengths) / 1e6:.1f}", f"{max(lengths) / 1e3:.0f}"
    table(("Workloads", "In the store", "With a size", "ConfigMaps", "MB", "Largest kB"), [row])
    _waits("To the store, during a pass", largest.seconds_to_answer)
    small = continuous.small_cluster(directory)
    table(headings, (_pass_row(continuous.SMALL, n, small[n - 1]) for n in (1, 10, len(small))))
    assert not largest.unanswered, largest.unanswered
    assert max(each.peak_mebibytes for each in passes) < continuous.memory_limit()


def bench_sizes(directory):
    rows = [
        (name, *(f"{rate:,.0f}" for rate in rates))
        for name, rates in sizes.writes_per_hour(directory).items()
    ]
    what = "Store writes an hour for 1,000 namespaces, on a simulated clock"
    table((what, "Days 1 to 3", "Day 5"), rows)
    with sizes.installed(directory) as (site, replica):
        _waits("To a replica's patch, on a real API server", sizes.seconds_to_patch(site))
        rows = [
            (f"`/{webhook}`", f"{empty:.0f}", f"{full:.0f}", f"{full / empty:.2f}x")
            for webhook, (empty, full) in sizes.review_micros(site, replica).items()
        ]
    table(("CPU µs for a review", "No sizes", "20,000 sizes", "Ratio"), rows)


def _costs(unit, timings):
    cases = list(dict.fromkeys(case for each in timings.values() for case in each))
    rows = [
        (
            f"`{case}`",
            *(
                f"{t[case].seconds:.2f} / {t[case].mebibytes:.0f}" if case in t else ""
                for t in timings.values()
            ),
        )
        for case in cases
    ]
    table((f"CPU s / MiB, by {unit}", *(f"{count:,}" for count in timings)), rows)


SECTIONS = {
    "reviews": (bench_reviews, ("wrk", "opa")),
    "policy": (bench_policy, ("wrk",)),
    "creation": (bench_creation, ("etcd", "kube-apiserver", "kubectl")),
    "memory": (bench_memory, ("wrk",)),
    "check": (bench_check, ("conftest",)),
    "builds": (bench_builds, ("kustomize", "helm")),
    "dry-run": (bench_dry_run, ()),
    "cluster": (bench_cluster, ()),
    "continuous": (bench_continuous, ("helm",)),
    "sizes": (bench_sizes, ("wrk", "helm", "etcd", "kube-apiserver", "kubectl")),
    "page": (bench_page, ("chromium",)),
    "recommend": (bench_recommend, ("prometheus", "promtool")),
}


def main(names):
    if not set(names) <= SECTIONS.keys():
        sys.exit(f"the sections are: {' '.join(SECTIONS)}")
    if missing := sorted({p for name in names for p in SECTIONS[name][1] if not shutil.which(p)}):
        sys.exit(f"not on PATH: {' '.join(missing)}; {HOW}")
    for name in names:
        with TemporaryDirectory() as directory:
            SECTIONS[name][0](Path(directory))


main(sys.argv[1:] or list(SECTIONS))
