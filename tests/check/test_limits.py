"""Input past a documented limit gets a clear error, even with little memory and CPU time."""

import json
import resource
import subprocess

import pytest

from tests.check.running import GOOD
from tests.support.objects import container, pod
from tests.support.served import PLIMSOLL

BILLION_LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))
OVER_LIMIT = {
    "flow nesting": (lambda: "a: " + "[" * 5_000_000, "more than 200 levels"),
    "block nesting": (lambda: "- " * 5_000_000, "more than 200 levels"),
    "just too deep": (lambda: "a: " + "[" * 200 + "]" * 200, "more than 200 levels"),
    "JSON nesting": (lambda: '{"a":' * 2_000_000, "more than 200 levels"),
    "JSON just too deep": (lambda: '{"a":' * 201 + "1" + "}" * 201, "more than 200 levels"),
    "nesting by alias": (lambda: CHAIN, "more than 200 levels"),
    "aliases": (lambda: BILLION_LAUGHS, "aliases add over 400,000"),
    "merges": (lambda: MERGES, "aliases add over 400,000"),
    "one long alias": (lambda: f"a: &a {'x' * 64_000}\nb: [{'*a, ' * 300}]", "over 100 times"),
    "errors": (lambda: "a: [\n---\n" * 500_000, "too many errors"),
    "containers": (lambda: json.dumps(pod(*[container()] * 1001)), "at most 1,000 containers"),
}


def check_with_rlimits(*arguments, text=None):
    def set_rlimits():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    command = [PLIMSOLL, "check", *arguments]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, preexec_fn=set_rlimits
    )


@pytest.mark.parametrize("case", OVER_LIMIT)
def test_refused(case):
    make, cause = OVER_LIMIT[case]

    done = check_with_rlimits("-", text=make())

    assert (done.returncode, done.stderr) == (2, "")
    assert cause in done.stdout


def test_a_file_without_end():
    done = check_with_rlimits("/dev/zero")

    assert (done.returncode, done.stderr) == (2, "")
    assert "larger than the limit of 128 MiB" in done.stdout


@pytest.mark.parametrize(
    "beside",
    [
        "a: " + "[" * 199 + "]" * 199,
        "a: " + "9" * 1_000_000,
        "a: b" + "\n" * 3_000_000,
        "a: 1" + " " * 1_000_000 + "x",
    ],
    ids=["nesting", "digits", "blank lines", "spaces"],
)
def test_read_up_to_the_limits(beside):
    assert check_with_rlimits("-", text=f"{GOOD}---\n{beside}").returncode == 0


def test_many_violations_in_one_mapping():
    done = check_with_rlimits(
        "-", text=GOOD + "".join(f"              k{n}: 1\n" for n in range(10_000))
    )

    assert (done.returncode, done.stdout.count("error[valid-quantity]")) == (1, 10_000)
