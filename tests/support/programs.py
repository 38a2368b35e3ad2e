"""Finding the programs that some suites need, and saying which were missing."""

import os
import re
import shutil
from collections import defaultdict

import pytest

_MISSING = re.compile(r"(\S+) is not on PATH; ([^\n]+)")


def require(program, how):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    return require_all({program: how})[0]


def require_all(programs):
    """As `require`, for a map of programs to how to get each. It names all that are missing."""
    paths = [shutil.which(program) for program in programs]
    missing = [
        f"{program} is not on PATH; {how}"
        for (program, how), path in zip(programs.items(), paths, strict=True)
        if path is None
    ]
    if missing:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("\n".join(missing))
    return paths


def summarize_skips(reports):
    """A line for each missing program, and for each other reason to skip."""
    skipped, advice = defaultdict(list), {}
    for report in reports:
        reason = report.longrepr[2].removeprefix("Skipped: ")
        suite = report.nodeid.removeprefix("tests/").partition("::")[0].partition("/")[0]
        for program, how in _MISSING.findall(reason) or [(None, None)]:
            cause = f"{program} is not on PATH" if program else reason
            skipped[cause].append(suite)
            advice.setdefault(cause, f"; {how}" if how else "")
    return [
        f"{len(suites)} skipped in {', '.join(sorted(set(suites)))}: {cause}{advice[cause]}"
        for cause, suites in sorted(skipped.items())
    ]
