import json
import random
import subprocess

import pytest
import yaml

from tests.check.running import BARE, FOLDERS, GOOD, SHOP, UNEQUAL, check, copy_of, json_report
from tests.support.generated import random_pod
from tests.support.objects import container, pod, policy_document
from tests.support.programs import require
from webhook.kube.quantity import Quantity

FIXED = UNEQUAL.replace("256Mi", "1Gi")
SHARED = """\
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
    - name: app
      resources: &both
        requests: {memory: 1Gi}
        limits: {memory: 2Gi}
    - name: legacy
      resources: *both
"""


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def without_resources(value):
    if isinstance(value, dict):
        return {key: without_resources(v) for key, v in value.items() if key != "resources"}
    return list(map(without_resources, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_only_resources_change_and_only_once(folder, tmp_path):
    before = contents(copy_of(folder, tmp_path))
    assert check(tmp_path).exit_code == 1

    assert check(tmp_path, "--fix", "--strict").exit_code == 0

    after = contents(tmp_path)
    for name in before:
        old, new = (list(yaml.safe_load_all(each[name])) for each in (before, after))
        assert old != new
        assert without_resources(old) == without_resources(new)
        assert before[name].count(b"#") == after[name].count(b"#")
    assert check(tmp_path, "--strict").exit_code == 0
    assert "Fixed" not in check(tmp_path, "--fix").stdout
    assert contents(tmp_path) == after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_other_byte_stays(write, encoding, line_end):
    file = write("api.yaml", UNEQUAL.replace("\n", line_end).encode(encoding))

    done = check(file, "--fix")

    assert file.read_bytes() == FIXED.replace("\n", line_end).encode(encoding)
    assert "Fixed 1 file." in done.stdout.splitlines()


def test_a_diff_writes_nothing_and_applies_as_the_fix_would(write, tmp_path):
    before = contents(copy_of(SHOP, tmp_path))

    done = check(".", "--diff")

    assert (done.exit_code, contents(tmp_path)) == (1, before)
    assert "denied" in done.stderr
    git = require("git", "install it")
    subprocess.run([git, "apply", "-p0"], input=done.stdout_bytes, check=True)
    fixed = {name: check("-", "--fix", input=data).stdout_bytes for name, data in before.items()}
    assert contents(tmp_path) == fixed


@pytest.mark.parametrize(("text", "printed"), [(UNEQUAL, FIXED), (GOOD, GOOD), ("a: [", "a: [")])
def test_standard_input_is_filtered(text, printed):
    assert check("-", "--fix", input=text).stdout == printed


def test_an_edit_does_not_leak_into_an_excepted_container(write):
    exception = {"match": {"containers": ["legacy"]}, "reason": "sized by hand"}
    write("policy", json.dumps(policy_document({"exceptions": [exception]})))
    file, other = write("a.yaml", f"{BARE}---\n{SHARED}"), write("b.yaml", UNEQUAL)

    done = check(".", "--fix", "--policy=policy")

    assert done.exit_code == 1
    assert "not fixed: a.yaml:19: " in done.stdout
    assert "shares its YAML anchor" in done.stdout
    assert (file.read_text(), other.read_text()) == (f"{BARE}---\n{SHARED}", FIXED)


def test_a_file_with_an_error_is_left_alone(write):
    file = write("a.yaml", text := f"{UNEQUAL}---\n{UNEQUAL.replace('limits', 'limit')}")

    done = check(file, "--fix")

    assert (done.exit_code, file.read_text()) == (2, text)
    assert "not fixed" in done.stdout


def test_what_cannot_be_fixed_stays_denied(write):
    write("policy", json.dumps(policy_document("containers: {memory: {limit: {max: 512Mi}}}")))
    file = write("a.yaml", UNEQUAL)

    done = check(file, "--fix", "--policy=policy")

    assert done.exit_code == 1
    assert "memory: 256Mi" in file.read_text()


def test_a_volume_gets_its_size_limit(write):
    write("policy", json.dumps(policy_document("emptyDir: {sizeLimit: {default: 1Gi}}")))
    written = pod(container(), volumes=[{"name": "a", "emptyDir": {}}, {"name": "b"}])

    fixed = check("-", "--fix", "--strict", "--policy=policy", input=yaml.safe_dump(written)).stdout

    volumes = yaml.safe_load(fixed)["spec"]["volumes"]
    assert [volume["emptyDir"] for volume in volumes] == [{"sizeLimit": "1Gi"}] * 2


@pytest.mark.parametrize("flow", [False, None, True], ids=["block", "mixed", "flow"])
def test_generated_pods_need_nothing_more_once_fixed(flow):
    rng = random.Random(4)
    pods = json.loads(json.dumps([random_pod(rng) for _ in range(150)]))
    text = "".join(f"---\n{yaml.safe_dump(each, default_flow_style=flow)}" for each in pods)

    done = check("-", "--fix", "--strict", input=text)

    assert "not fixed" not in done.stderr
    assert [each["patch"] for each in json_report(done.stdout)["results"]] == [[]] * len(pods)
    assert check("-", "--fix", "--strict", input=done.stdout).stdout == done.stdout


def test_defaults_are_left_to_the_webhook(write):
    file = write("a.yaml", BARE)

    assert "`plimsoll check --fix`" not in check(file).stdout
    assert "check --fix --strict` writes guessed defaults" in check(file, "--strict").stdout
    assert (check(file, "--fix").exit_code, file.read_text()) == (0, BARE)


@pytest.mark.parametrize("option", ["--fix", "--diff"])
@pytest.mark.parametrize("form", ["text", "json", "sarif", "github"])
def test_each_guessed_limit_has_a_warning(write, option, form):
    output = check(write("a.yaml", BARE), option, "--strict", f"--format={form}").output

    # JSON has each in `warnings`, and again with its line in `warningDetails`.
    assert output.count("which is a guess") == (4 if form == "json" else 2)
    assert "memory limit 512Mi, which is a guess" in output


def test_defaults_are_written_where_the_webhook_adds_none(write):
    write("policy", json.dumps(policy_document({"patch": "none"})))
    file = write("a.yaml", BARE)

    done = check(file, "--fix", "--policy=policy")

    assert (done.exit_code, done.stdout.count("which is a guess")) == (0, 2)
    assert "memory: 512Mi" in file.read_text()


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_corrections_are_written_in_every_mode(write, mode):
    write("policy", json.dumps(policy_document({"mode": mode})))

    assert check("-", "--fix", "--policy=policy", input=UNEQUAL).stdout == FIXED


@pytest.mark.parametrize("spec", [{}, "containers: {memory: {request: {min: 128Mi}}}"])
@pytest.mark.parametrize(
    "defaults", [{}, {"default": {"memory": "1Gi"}}, {"defaultRequest": {"memory": "64Mi"}}]
)
def test_no_limit_is_lower_after_a_fix(write, spec, defaults):
    """The LimitRange is in the cluster, and `--fix` may or may not know of it."""
    write("policy", json.dumps(policy_document(spec)))
    limits = {"limits": [{"type": "Container", **defaults}]}
    write("range", json.dumps({"apiVersion": "v1", "kind": "LimitRange", "spec": limits}))
    rng = random.Random(7)
    pods = [pod(), pod(container(memory="0/")), *(random_pod(rng) for _ in range(150))]
    text = "\n".join(map(json.dumps, pods))

    def admitted(manifests):
        results = json_report(manifests, "range", "--policy=policy")["results"]
        return [each for result in results for each in result["containers"]]

    for known in ([], ["range"]):
        fixed = check("-", *known, "--fix", "--policy=policy", input=text).stdout
        assert fixed != text
        for before, after in zip(admitted(text), admitted(fixed), strict=True):
            for resource, limit in after["limits"].items():
                assert Quantity.parse(limit) >= Quantity.parse(before["limits"].get(resource))


@pytest.mark.parametrize("written", ["2e9", "2.0e+9", "2000000000.0"])
@pytest.mark.parametrize("is_json", [False, True])
def test_a_number_is_not_written_back_as_a_float(written, is_json):
    text = json.dumps(yaml.safe_load(UNEQUAL)) if is_json else UNEQUAL

    fixed = check("-", "--fix", input=text.replace('"1Gi"' if is_json else "1Gi", written)).stdout

    (app,) = yaml.safe_load(fixed)["spec"]["template"]["spec"]["containers"]
    assert str(app["resources"]["requests"]["memory"]) in ("2000000000", "2e9", "2.0e+9")
