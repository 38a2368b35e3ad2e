"""Each file in tests/cases gives the outcome in its header."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from webhook.cli.main import main

CASES = Path(__file__).parent.parent / "cases"
DISK = "ephemeral-storage=0/1Gi"
BARE = f"cpu=100m/ {DISK} memory=512Mi/512Mi"

# For an allowed case, what each container runs with. For a denied one, what is said of which.
OUTCOMES = {
    "bare-numbers": {"api": f"cpu=500m/2 {DISK} memory=268435456/256Mi"},
    "debug-container": {"orders": "cpu=200m/ ephemeral-storage=100Mi/1Gi memory=256Mi/256Mi"},
    "empty-documents": {"store": BARE},
    "equal-in-other-units": {"ledger": "cpu=2/2 ephemeral-storage=2Gi/2Gi memory=3G/3G"},
    "exponent-notation": {"indexer": "cpu=100m/ ephemeral-storage=2e9/3G memory=250M/250M"},
    "pod-level-resources": {"app": DISK, "agent": DISK},
    "request-above-default-limit": {
        "cruncher": "cpu=1500m/ ephemeral-storage=6Gi/6Gi memory=3Gi/3Gi"
    },
    "sibling-not-overwritten": {
        "web": "cpu=750m/2 ephemeral-storage=300Mi/4Gi memory=2Gi/2Gi",
        "helper": BARE,
    },
    "zero-cpu-request": {"idler": f"cpu=0/ {DISK} memory=64Mi/64Mi"},
    "deployment-fails-early": [("checkout", "memory request 200Mi differs from its limit 600Mi")],
    "injected-sidecar-unequal": [("proxy", "memory request 96Mi differs from its limit 768Mi")],
    "list-of-objects": [("app", "memory request 64Mi differs from its limit 192Mi")],
    "memory-nearly-equal": [("worker", "memory request 512M differs from its limit 512Mi")],
    "request-above-limit": [("nightly", "cpu request 2 is above its limit 900m")],
    "zero-memory-limit": [
        ("greedy", "memory limit is 0, which means no limit"),
        ("greedy", "memory request and limit are 0, but must be above 0"),
    ],
    "zero-storage-limit": [
        ("logger", "ephemeral-storage limit is 0, which has the pod evicted at its first write")
    ],
}
UNPATCHED = {"debug-container", "equal-in-other-units"}


def running_with(container):
    requests, limits = container["requests"], container["limits"]
    return " ".join(f"{r}={requests[r]}/{limits.get(r, '')}" for r in sorted(requests))


@pytest.mark.parametrize("path", sorted(CASES.glob("*.yaml")), ids=lambda path: path.stem)
def test_case(path):
    allowed = path.read_text().startswith("# expect: allowed")

    done = CliRunner().invoke(main, ["check", "--format=json", str(path)])

    results = json.loads(done.stdout)["results"]
    assert done.exit_code == (0 if allowed else 1)
    if allowed:
        (result,) = results
        assert {c["name"]: running_with(c) for c in result["containers"]} == OUTCOMES[path.stem]
        assert bool(result["patch"]) == (path.stem not in UNPATCHED)
    else:
        said = [(v["container"], v["problem"]) for result in results for v in result["violations"]]
        assert said == OUTCOMES[path.stem]
