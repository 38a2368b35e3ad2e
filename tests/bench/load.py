"""What a loopback server spends on each review, with wrk on one core and the server on another."""

import os
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))
PINNED = ("taskset", "-c", str(CORES[0]))
FIRST = 10_000
"""Where the counter for @N@ starts."""


class Load(NamedTuple):
    micros: float
    """Of CPU, for each review."""
    p99_ms: float
    reviews: int


def load(pid, url, review, *, seconds=3, first=FIRST, cycle=800_000):
    assert url.startswith("https://127.0.0.1:")
    with NamedTemporaryFile("w") as file:
        file.write(review)
        file.flush()
        script = Path(__file__).with_suffix(".lua")
        command = ["taskset", "-c", str(CORES[-1]), "wrk", "-t1", "-c16", f"-d{seconds}s"]
        settings = {"REVIEW": file.name, "CYCLE": str(cycle), "FIRST": str(first)}
        before = _cpu_seconds(pid)
        printed = subprocess.check_output(
            [*command, "--timeout=10s", f"--script={script}", url], env=os.environ | settings
        )
        spent = _cpu_seconds(pid) - before
    reviews, p99, errors = map(float, printed.splitlines()[-1].split())
    assert not errors, printed
    return Load(spent / reviews * 1e6, p99 / 1000, int(reviews))


def resident_mib(pid):
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    )


def _cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
