"""`make bench`: prints the tables of docs/performance.md. Name sections to run only those."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench import builds, cluster, continuous, creation, files, page, recommend, reviews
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


def bench_continuous(empty_dirs):
    def row(pods, number, each):
        memory = f"{each.mebibytes:.0f}", f"{each.peak_mebibytes:.0f}"
        requests = (f"{each.requests[kind]:,}" for kind in continuous.REQUESTS)
        return f"{pods:,}", str(number), f"{each.seconds:.1f}", *memory, *requests

    largest = continuous.largest_cluster(empty_dirs)
    small = continuous.small_cluster(empty_dirs)
    rows = [row(cluster.LIMIT, number, each) for number, each in enumerate(largest, 1)]
    rows += [row(continuous.SMALL, n, small[n - 1]) for n in (1, 10, 50, continuous.PASSES)]
    table(("Pods", "Pass", "CPU s", "MiB", "Peak MiB", *continuous.REQUESTS), rows)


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
