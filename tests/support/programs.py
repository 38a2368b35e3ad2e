"""Finding the programs that some suites need."""

import os
import shutil

import pytest


def require(program, how):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    path = shutil.which(program)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{program} is not on PATH; {how}")
    return path
