"""What `check` prints, in each format."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest
from sarif_pydantic import Sarif

from tests.check.running import BARE, GOOD, ROOT, SHOP, UNEQUAL, check, json_report
from tests.support.apiserver import run
from tests.support.objects import container, pod, policy_document
from tests.support.programs import require
from tests.support.served import PLIMSOLL
from webhook.reports import progress

MARKUP = "[red]<b>%0A\x1b[2J\n::error::x"


def test_text(write):
    write("api.yaml", UNEQUAL)

    done = check("api.yaml")

    assert done.exit_code == 1
    assert done.stdout.split("\n") == [
        'error[request-equals-limit]: container "app": '
        "memory request 256Mi differs from its limit 1Gi",
        "    --> api.yaml:14 in Deployment api",
        "   12 | requests:",
        "   14 |   memory: 256Mi",
        "      |   ^^^^^^^^^^^^^",
        "   15 | limits:",
        "   16 |   memory: 1Gi",
        "      |   ^^^^^^^^^^^",
        "      = help: set both to 1Gi, or to what it needs at its peak",
        "",
        'warning: container "app" gets ephemeral-storage limit 1Gi by default; '
        "set one of your own if it needs more",
        "    --> api.yaml:11 in Deployment api",
        "",
        "Checked 1 workload among 1 object in 1 file: 1 denied.",
        "`plimsoll check --fix` writes corrections; `--diff` shows them.",
        "",
    ]


def test_a_clean_run_prints_only_the_summary():
    done = check("-", input=GOOD)

    assert done.exit_code == 0
    assert done.stdout == (
        "While Plimsoll is down, 1 of 1 allowed workload could start pods.\n"
        "Checked 1 workload among 1 object in 1 file: 1 allowed.\n"
    )


def test_one_default_for_many_containers_is_reported_once():
    printed = check("-", input="---\n".join([BARE] * 10)).stdout

    assert printed.count("warning:") == 1
    assert "and 7 more like it" in printed


def test_denials_are_counted_by_rule():
    printed = check("-", input="---\n".join([UNEQUAL, UNEQUAL, GOOD.replace("250m", "1GB")])).stdout

    assert "Denied for: 2 request-equals-limit, 1 valid-quantity.\n" in printed


def test_a_minified_line_is_not_echoed():
    secret = {"env": [{"name": "TOKEN", "value": "hunter2" * 60}]}

    printed = check("-", input=json.dumps(pod(container(memory="1G/2G", **secret)))).stdout

    assert "<stdin>:1 in Pod app" in printed
    assert "hunter2" not in printed


def test_json(write):
    write("api.yaml", UNEQUAL)

    [result] = json.loads(check("api.yaml", "--format=json", "-n", "shop").stdout)["results"]

    resources = "/spec/template/spec/containers/0/resources"
    assert result == {
        "duringOutage": {"starts": False, "remedy": "fix what is denied"},
        "kind": "Deployment",
        "namespace": "shop",
        "name": "api",
        "file": "api.yaml",
        "line": 1,
        "allowed": False,
        "mode": "enforce",
        "qos": "Burstable",
        "violations": [
            {
                "rule": "request-equals-limit",
                "effect": "deny",
                "container": "app",
                "resource": "memory",
                "path": "spec.template.spec.containers[0].resources",
                "line": 14,
                "problem": "memory request 256Mi differs from its limit 1Gi",
                "remedy": "set both to 1Gi, or to what it needs at its peak",
            }
        ],
        "warnings": [
            'container "app" gets ephemeral-storage limit 1Gi by default; '
            "set one of your own if it needs more"
        ],
        "warningDetails": [
            {"type": "patch", "text": result["warnings"][0], "line": 11, "rule": None}
        ],
        "unenforcedPatch": [],
        "patch": [
            {"op": "add", "path": f"{resources}/requests/ephemeral-storage", "value": "0"},
            {"op": "add", "path": f"{resources}/limits/ephemeral-storage", "value": "1Gi"},
        ],
        "containers": [
            {
                "name": "app",
                "role": "app",
                "requests": {"cpu": "250m", "memory": "256Mi", "ephemeral-storage": "0"},
                "limits": {"memory": "1Gi", "ephemeral-storage": "1Gi"},
                "written": {
                    "requests": {"cpu": "250m", "memory": "256Mi"},
                    "limits": {"memory": "1Gi"},
                },
                "changes": [
                    {"resource": "ephemeral-storage", "side": side, "value": value}
                    | {"by": "plimsoll", "applied": True}
                    for side, value in (("request", "0"), ("limit", "1Gi"))
                ],
            }
        ],
    }


def test_sarif(write):
    write("my app/api.yaml", UNEQUAL)
    write("my app/bad.yaml", "apiVersion:\n\tb: 1")

    [only] = Sarif.model_validate_json(check("my app", "--format=sarif").stdout).runs

    location = only.results[0].locations[0].physical_location
    assert (location.artifact_location.uri, location.region.start_line) == ("my%20app/api.yaml", 14)
    assert [each.level.value for each in only.results] == ["error", "warning"]
    assert {each.rule_id for each in only.results} < {rule.id for rule in only.tool.driver.rules}
    assert not only.invocations[0].execution_successful


def test_github(write):
    write("a,b:c.yaml", UNEQUAL)
    write("bad.yaml", "apiVersion:\n\tb: 1")

    denial, warning, error, *_ = check(".", "--format=github").stdout.split("\n")

    assert denial.startswith(
        "::error title=plimsoll request-equals-limit,file=a%2Cb%3Ac.yaml,line=14::"
        'Deployment api: container "app": memory request 256Mi differs'
    )
    assert warning.startswith("::warning title=plimsoll,file=a%2Cb%3Ac.yaml,line=11::")
    assert error.startswith("::error title=plimsoll%3A not checked,file=bad.yaml,line=2::")


@pytest.mark.parametrize("format_", ["text", "github"])
def test_markup_stays_text(write, format_):
    written = pod(container(MARKUP, memory="1G/2G"), name=MARKUP, labels={"a": MARKUP})
    write(f"{MARKUP}.json", json.dumps(written, indent=1))

    printed = check(".", f"--format={format_}").stdout

    assert "[red]<b>%" in printed
    assert "\x1b" not in printed
    assert "\n::error::x" not in printed
    assert format_ == "text" or "%0A" not in printed


@pytest.mark.parametrize("format_", ["text", "json", "sarif", "github"])
def test_names_that_are_not_unicode(write, format_):
    write(os.fsdecode(b"caf\xe9.yaml"), UNEQUAL)
    write("b.json", json.dumps(pod(container("\ud800", memory="1G/2G"), name="\udc00")))

    assert check(".", f"--format={format_}").exit_code == 1


def test_strict_counts_a_default_as_a_violation():
    assert check("-", input=BARE).exit_code == 0
    assert check("-", "--strict", input=GOOD).exit_code == 0
    assert check("-", "--strict", input=BARE).exit_code == 1
    [result] = json_report(BARE, "--strict")["results"]
    assert [each["rule"] for each in result["violations"]] == ["required"] * 5


@pytest.mark.parametrize(
    ("mode", "heading"),
    [("warn", "warning[request-equals-limit]: would be refused: "), ("audit", "note[request-eq")],
)
def test_other_modes_allow(write, mode, heading):
    write("policy.json", json.dumps(policy_document({"mode": mode})))

    done = check("-", "--policy=policy.json", input=UNEQUAL)

    assert (done.exit_code, done.stdout.count("differs")) == (0, 1)
    assert done.stdout.startswith(heading)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    reader, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color}
    with subprocess.Popen([PLIMSOLL, "check", SHOP / "web.yaml"], stdout=terminal, env=environment):
        printed = os.read(reader, 1 << 16)
    os.close(reader)
    os.close(terminal)

    assert (b"\x1b[1;31merror" in printed) == coloured


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_run_shows_progress_on_a_terminal_only(monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")

    with progress.Progress("Reading", 4) as bar:
        bar.advance()

    assert ("1/4" in capsys.readouterr().err) == terminal


def test_a_short_run_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", PLIMSOLL, "check", SHOP]

    imports = subprocess.run(command, capture_output=True, text=True, check=False).stderr

    loaded = {line.rpartition("|")[2].strip() for line in imports.split("\n")}
    assert "msgspec" in loaded
    assert not loaded & {"rich", "fastapi", "kubernetes", "cryptography", "asyncio"}
    assert not loaded & {"urllib3", "webhook.cluster"}


def test_the_manual_shows_what_is_printed(write):
    write("api.yaml", UNEQUAL)
    manual = (ROOT / "docs/check.md").read_text()

    examples = re.findall(r"```console\n\$ plimsoll check (.*)\n((?s:.*?))```", manual)

    assert len(examples) == 2
    for arguments, printed in examples:
        assert check(*arguments.split()).stdout == printed


def test_the_recipes(write):
    write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
    write("chart/templates/api.yaml", UNEQUAL.replace("name: api", "name: {{ .Release.Name }}"))
    write("overlays/prod/kustomization.yaml", "resources: [api.yaml]")
    write("overlays/prod/api.yaml", UNEQUAL)
    recipes = re.findall(
        r"^(\w.*) \| plimsoll check (.*)", (ROOT / "docs/check.md").read_text(), re.M
    )

    assert len(recipes) == 2
    for render, arguments in recipes:
        require(render.split()[0], "conda-forge has it")
        assert "1 denied" in check(*arguments.split(), input=run(*render.split()).stdout).stdout


@pytest.mark.parametrize("length", [1, 70_000])
def test_a_lone_cr_is_no_line_in_a_text_with_an_lf_however_long(length):
    text = f"#{'x' * length}\n" + UNEQUAL.replace("\n", "\r")

    assert "<stdin>:2 in Deployment api" in check("-", input=text).output


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_an_error_and_no_denial():
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run([PLIMSOLL, "check", SHOP], stdout=full, stderr=subprocess.PIPE)

    assert (done.returncode, done.stderr) == (2, b"error: [Errno 28] No space left on device\n")
