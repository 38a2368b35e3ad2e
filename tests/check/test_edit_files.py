"""Editing files with edits that do not come from the policy."""

from tests.check.running import GOOD, UNEQUAL
from webhook.check.edited_files import edit_files
from webhook.check.files import ManifestFiles
from webhook.check.fix import fix_and_check
from webhook.kube.edit import Edit
from webhook.policy.load import default_policy

REQUESTS = ("spec", "template", "spec", "containers", 0, "resources", "requests")


def test_edits_may_come_in_any_order(write):
    write("a.yaml", f"{GOOD}---\n{GOOD}")
    write("b.yaml", GOOD)
    files = ManifestFiles(["."])
    first, second, other = (each.source for each in files.load(default_policy(), "shop").workloads)
    cpu, memory = Edit((*REQUESTS, "cpu"), "750m"), Edit((*REQUESTS, "memory"), "2Gi")

    [edited], errors = edit_files(
        files.contents, [(second, [cpu]), (other, []), (first, [cpu]), (second, [memory])]
    )

    more_cpu = GOOD.replace("250m", "750m")
    assert (edited.name, errors) == ("a.yaml", [])
    assert edited.after.decode() == f"{more_cpu}---\n{more_cpu.replace('1Gi', '2Gi', 1)}"
    assert edited.diff().count("+              cpu: 750m\n") == 2


def test_bytes_are_fixed_in_memory_and_checked_again():
    files = ManifestFiles.from_bytes(UNEQUAL.encode())
    inputs = files.load(default_policy(), "shop")

    def plan(report):
        assert not report.allowed
        return [(report.results[0].workload.source, [Edit((*REQUESTS, "memory"), "1Gi")])]

    report, [edited] = fix_and_check(files, inputs, {}, plan, strict=False, write=True)

    assert (report.allowed, report.results[0].workload.namespace) == (True, "shop")
    assert edited.after.decode() == UNEQUAL.replace("256Mi", "1Gi")
