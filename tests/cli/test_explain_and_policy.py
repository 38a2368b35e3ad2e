import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support.objects import container, pod
from webhook import __version__
from webhook.cli.main import COMMANDS, main

POLICY = str(Path(__file__).parent.parent / "policy" / "v1alpha1.yaml")
HEADER = "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec:\n"


def plimsoll(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_version():
    assert plimsoll("--version").stdout == f"plimsoll {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("plimsoll ", COMMANDS),
        ("plimsoll explain req", ["required"]),
        ("plimsoll check --f", ["--fix"]),
    ],
)
def test_completion(typed, offered):
    shell = {
        "_PLIMSOLL_COMPLETE": "bash_complete",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(typed.count(" ")),
    }

    assert {f"plain,{word}" for word in offered} <= set(plimsoll(env=shell).stdout.split())


def test_a_rule_is_explained_as_text_or_json():
    assert "Memory cannot be taken back" in plimsoll("explain", "request-equals-limit").stdout
    assert "request-equals-limit" in plimsoll("explain").stdout
    assert (
        json.loads(plimsoll("explain", "qos", "--format=json").stdout)["policy"]
        == "qos: [Guaranteed]\n"
    )


def test_a_misspelt_rule_gets_a_suggestion():
    done = plimsoll("explain", "maximun")

    assert (done.exit_code, done.stderr) == (
        2,
        'error: "maximun" is neither a rule nor a file; did you mean "maximum"?\n',
    )


def test_each_setting_is_traced_to_its_layer():
    meshed = pod(
        container(), container("istio-proxy", image="mesh/proxyv2:1"), labels={"app": "billing"}
    )
    arguments = ("explain", "-", "--policy", POLICY, "-n", "legacy-a")

    (result,) = json.loads(plimsoll(*arguments, "--format=json", input=json.dumps(meshed)).stdout)[
        "results"
    ]

    app, proxy = (
        {s["field"]: (s["value"], s["source"]) for s in c["settings"]} for c in result["containers"]
    )
    assert app["containers.memory.requestEqualsLimit"] == (True, "policy")
    assert proxy["containers.memory.requestEqualsLimit"] == (False, "overrides[0] (mesh-proxy)")
    assert proxy["containers.ephemeral-storage.limit.default"] == ("1Gi", "preset default")
    assert (
        "exceptions[0] (billing) for request-equals-limit"
        in plimsoll(*arguments, input=json.dumps(meshed)).stdout
    )


def test_validate_exits_with_2_and_gives_each_problem():
    wrong = f"{HEADER}  mode: on\n  pach: fix\n"

    as_text, as_json = (
        plimsoll("policy", "validate", "-", f"--format={f}", input=wrong) for f in ("text", "json")
    )

    assert plimsoll("policy", "validate", POLICY).exit_code == 0
    assert (as_text.exit_code, as_json.exit_code, as_text.stderr.count("error: ")) == (2, 2, 2)
    assert [error["line"] for error in json.loads(as_json.stdout)["errors"]] == [4, 5]


def test_validate_warns_of_an_expired_exception():
    done = plimsoll(
        "policy",
        "validate",
        "-",
        input=f"{HEADER}  exceptions: [{{rules: [qos], expires: 2020-01-01}}]",
    )

    assert (done.exit_code, done.stderr) == (0, "warning: exceptions[0] expired on 2020-01-01\n")


def test_show_prints_the_defaults_adjusted_to_the_maximum():
    shown = plimsoll(
        "policy", "show", "-", input=f"{HEADER}  containers: {{memory: {{limit: {{max: 256Mi}}}}}}"
    ).stdout

    assert yaml.safe_load(shown)["spec"]["containers"]["memory"]["limit"] == {
        "presence": "required",
        "default": "256Mi",
        "growUpTo": "4Gi",
        "max": "256Mi",
    }
    assert plimsoll("policy", "validate", "-", input=shown).exit_code == 0


def test_schema():
    assert (
        "requestEqualsLimit"
        in json.loads(plimsoll("policy", "schema").stdout)["$defs"]["ResourceFields"]["properties"]
    )
