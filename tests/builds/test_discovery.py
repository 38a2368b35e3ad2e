"""Which builds a path stands for, and what happens when one cannot be rendered."""

import shutil
import subprocess
import sys

import pytest
import yaml

from tests.builds.trees import (
    CHART,
    UNEQUAL,
    deployment,
    equal,
    from_values,
    git,
    limit,
    patch,
    template,
    text,
)
from tests.check.running import ROOT, check
from tests.support.programs import require
from webhook.builds import programs

REPOSITORY = {
    "base/kustomization.yaml": {"resources": ["api.yaml"]},
    "base/api.yaml": deployment(app=equal("256Mi")),
    "parts/big/kustomization.yaml": {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "patches": [{"path": "size.yaml"}],
    },
    "parts/big/size.yaml": patch(app=limit("2Gi")),
    "dev/Kustomization": {"resources": ["../base"]},
    "prod/kustomization.yml": {"resources": ["../base"], "components": ["../parts/big"]},
    "chart/Chart.yaml": CHART,
    "chart/values.yaml": {"resources": equal("1Gi")},
    "chart/values-prod.yaml": {"resources": limit("2Gi")},
    "chart/templates/web.yaml": template("web", app=from_values("resources")),
    "chart/templates/_helpers.tpl": "{{- define `x` }}{{ end }}",
    "chart/examples/client.yaml": deployment("client", app=equal("1Gi")),
    "loose.yaml": deployment("loose", app=equal("1Gi")),
}


CHARTS = {"chart": True, "chart with values-prod.yaml": False}


def outcomes(report):
    assert report["errors"] == []
    return {each.get("build") or each["file"]: each["allowed"] for each in report["results"]}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (
            ".",
            {"dev": True, "prod": False, **CHARTS}
            | {"loose.yaml": True, "chart/examples/client.yaml": True},
        ),
        ("prod", {"prod": False}),
        ("base", {"base": True}),
        ("base/api.yaml", {"dev": True, "prod": False}),
        ("base/kustomization.yaml", {"dev": True, "prod": False}),
        ("parts/big", {"prod": False}),
        ("parts/big/size.yaml", {"prod": False}),
        ("chart/values.yaml", CHARTS),
        ("chart/templates/_helpers.tpl", CHARTS),
        ("chart/values-prod.yaml", {"chart with values-prod.yaml": False}),
    ],
)
def test_a_path_stands_for_the_builds_that_it_feeds(tree, path, expected):
    tree.write(REPOSITORY)

    assert outcomes(tree.report(path)) == expected


def test_overlays_are_found_from_inside_a_base_without_git(tree, monkeypatch):
    tree.write(REPOSITORY)
    shutil.rmtree(".git")
    monkeypatch.chdir("base")

    assert outcomes(tree.report("api.yaml")) == {"../dev": True, "../prod": False}


FLUX = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}


def flux(path, **spec):
    source = {"kind": "GitRepository", "name": "flux-system"}
    return FLUX | {"metadata": {"name": "a"}, "spec": {"path": path, "sourceRef": source} | spec}


@pytest.fixture
def loose(tree, tmp_path, monkeypatch):
    """A denied overlay in no repository, and not under the working directory."""
    tree.write({"x/app/kustomization.yaml": {"resources": ["api.yaml"]}})
    tree.write({"x/app/api.yaml": deployment(app=UNEQUAL)})
    shutil.rmtree(".git")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return tree.top / "x/app"


@pytest.mark.parametrize("is_in_home", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        {"other/sync.yaml": flux("./", targetNamespace="kube-system")},
        {"other/helmfile.yaml": "releases:\n- chart: ./app\n"},
        {"other/kustomization.yaml": {"resources": ["a.yaml"]}, "other/a.yaml": flux("./")},
    ],
    ids=["flux", "helmfile", "overlay"],
)
def test_without_git_unrelated_folders_change_nothing(tree, loose, monkeypatch, files, is_in_home):
    tree.write(files)
    if is_in_home:
        monkeypatch.setenv("HOME", str(tree.top))
        monkeypatch.chdir(tree.top)

    assert outcomes(tree.report(str(loose))) == {str(loose): False}
    done, changed = tree.fix(str(loose))
    assert (done.exit_code, changed) == (0, {"x/app/api.yaml"})


def test_a_file_in_the_home_folder_is_checked_alone(tree, loose, monkeypatch):
    tree.write({"sync.yaml": flux("./")})
    monkeypatch.setenv("HOME", str(tree.top))

    report = tree.report(str(tree.top / "sync.yaml"))

    assert (outcomes(report), len(report["unchecked"])) == ({}, 1)


SOUND = deployment(app=equal("1Gi"))
SHRINKS = {"patches": [{"patch": text(patch(app=limit("256Mi")))}]}


@pytest.mark.parametrize(
    "files",
    [
        {"clusters/eu/prod/kustomization.yaml": {"resources": ["../../../x/app"]} | SHRINKS},
        {"clusters/eu/prod/app.yaml": flux("./x/app", **SHRINKS)},
    ],
    ids=["overlay", "flux"],
)
def test_without_git_no_fix_breaks_what_builds_on_the_path(tree, loose, files):
    tree.write(files)

    done, changed = tree.fix(str(loose))

    assert (done.exit_code, changed) == (1, set())
    assert "clusters/eu/prod" in done.stdout


def test_the_pre_commit_hook_gives_the_answer_that_ci_does(tree):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())

    assert (hook["entry"], hook["pass_filenames"]) == ("plimsoll check .", False)
    assert hook["always_run"]


@pytest.mark.parametrize(
    ("untracked", "exit_code"),
    [
        ({"scratch.yaml": deployment(app=UNEQUAL)}, 0),
        ({"new/kustomization.yaml": {"resources": ["../base"]} | SHRINKS}, 0),
        ({"base/kustomization.yaml": {"resources": ["web.yaml"]}, "base/web.yaml": SOUND}, 2),
    ],
    ids=["file", "overlay", "forgotten"],
)
def test_in_a_hook_only_what_is_in_the_commit_counts(tree, monkeypatch, untracked, exit_code):
    tree.write({"base/kustomization.yaml": {"resources": ["api.yaml"]}})
    tree.write({"base/api.yaml": SOUND})
    git("add", ".")
    tree.write(untracked)
    outside_hook = check(".").exit_code
    monkeypatch.setenv("PRE_COMMIT", "1")

    assert check(".").exit_code == exit_code != outside_hook


@pytest.mark.parametrize("folder", ["base", "."])
def test_in_a_hook_an_untracked_overlay_hides_nothing(tree, monkeypatch, folder):
    tree.write({f"{folder}/api.yaml": deployment(app=UNEQUAL)})
    tree.write({"base/kustomization.yaml": {"resources": ["api.yaml"]}} if folder != "." else {})
    git("add", ".")
    cured = {"patches": [{"patch": text(patch(app=equal("1Gi")))}]}
    tree.write({"kustomization.yaml": {"resources": [folder.replace(".", "api.yaml")]} | cured})
    assert check(".").exit_code == 0
    monkeypatch.setenv("PRE_COMMIT", "1")

    assert check(".").exit_code == 1


def test_values_namespace_and_release_reach_helm(tree):
    name = "{{ .Release.Name }}-{{ .Release.Namespace }}"
    tree.write(REPOSITORY | {"a,b.yaml": {"resources": equal("2Gi")}})
    tree.write({"chart/templates/web.yaml": template(name, app=from_values("resources"))})
    values = "--values=chart/values-prod.yaml", "--values=a,b.yaml"

    [result] = tree.report("chart/templates", *values, "-n", "shop", "--release=blue")["results"]

    assert (result["name"], result["namespace"], result["allowed"]) == ("blue-shop", "shop", True)


def test_each_overlay_keeps_its_own_namespace_settings(tree):
    limits = [{"type": "Container", "max": {"memory": "128Mi"}}]
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}}
    tree.write(
        {
            "base/kustomization.yaml": {"resources": ["api.yaml"]},
            "base/api.yaml": deployment(app=equal("1Gi")),
            "dev/kustomization.yaml": {"resources": ["../base", "range.yaml"]},
            "dev/range.yaml": limit_range | {"spec": {"limits": limits}},
            "prod/kustomization.yaml": {"resources": ["../base"]},
        }
    )
    assert outcomes(tree.report(".")) == {"dev": False, "prod": True}

    tree.write({"dev/kustomization.yaml": {"resources": ["range.yaml"]}})
    assert outcomes(tree.report(".")) == {"prod": False}


def test_a_linked_template_belongs_to_its_chart(tree):
    tree.write(REPOSITORY | {"shared/web.txt": REPOSITORY["chart/templates/web.yaml"]})
    (tree.top / "chart/templates/web.yaml").unlink()
    (tree.top / "chart/templates/web.yaml").symlink_to("../../shared/web.txt")

    assert outcomes(tree.report("chart/templates")) == CHARTS


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x/kustomization.yaml": {"resources": ["gone.yaml"]}}, "gone.yaml"),
        (
            {"x/kustomization.yaml": "patches: [", "x/p.yaml": patch(app=UNEQUAL)},
            "kustomize failed",
        ),
        ({"x/kustomization.yaml": {"resources": ["."]}}, "cycle"),
        ({"x/kustomization.yaml": {"resources": ["../loose.yaml"]}}, "under `builds`"),
        ({"x/kustomization.yaml": {"helmCharts": [{"name": "a"}]}}, "under `builds`"),
        (
            {"x/Chart.yaml": CHART, "x/templates/a.yaml": "{{ required `set host` .Values.h }}"},
            "set host",
        ),
        (
            {"x/Chart.yaml": yaml.safe_load(CHART) | {"dependencies": [{"name": "db"}]}},
            "run `helm dependency build`",
        ),
    ],
)
def test_a_build_that_fails_is_an_error_and_the_rest_is_reported(tree, files, words):
    tree.write(REPOSITORY | files)

    report = tree.report("x", "prod")

    [error] = report["errors"]
    assert (error["file"], words in error["cause"]) == ("x", True), error
    assert [each["build"] for each in report["results"]] == ["prod"]
    assert check("x", "prod").exit_code == 2


def test_exec_plugins_stay_off(tree):
    function = {"config.kubernetes.io/function": "exec: {path: ./plugin}"}
    tree.write(
        {
            "kustomization.yaml": {"generators": ["plugin.yaml"]},
            "plugin.yaml": {"apiVersion": "example.com/v1", "kind": "Plugin"}
            | {"metadata": {"name": "a", "annotations": function}},
            "plugin": f"#!/bin/sh\ntouch {tree.top}/ran\n",
        }
    )
    (tree.top / "plugin").chmod(0o755)

    assert (check(".").exit_code, (tree.top / "ran").exists()) == (2, False)


def test_kubectl_stands_in_for_kustomize_and_a_missing_helm_is_named(tree):
    require("kubectl", "conda-forge has it as kubernetes-client")
    tree.write(REPOSITORY)
    tree.only_programs(kubectl='exec "$REAL" "$@"')

    report = tree.report("prod", "chart/templates")

    assert [each["build"] for each in report["results"]] == ["prod"]
    assert "helm is not on PATH" in report["errors"][0]["cause"]


def test_without_its_program_no_file_of_an_overlay_is_fixed(tree):
    tree.write(REPOSITORY)
    tree.only_programs()

    done, changed = tree.fix("base", "parts", "prod", "--strict")

    assert (done.exit_code, changed) == (2, set())
    assert "neither kustomize nor kubectl is on PATH" in done.stdout


def test_a_render_has_a_time_limit(tree, monkeypatch):
    tree.write(REPOSITORY)
    tree.only_programs(kustomize="exec sleep 30")
    monkeypatch.setattr(programs, "MAX_SECONDS", 0.1)

    assert "did not finish" in tree.report("prod")["errors"][0]["cause"]


def test_what_is_not_checked_is_named(tree):
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    application = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    tree.write(REPOSITORY)
    tree.write(
        {
            "prod/kustomization.yml": {"resources": ["../base", "release.yaml"]},
            "prod/release.yaml": release | {"metadata": {"name": "db"}},
            "prod/old-size.yaml": patch(app=UNEQUAL),
            "application.yaml": application | {"metadata": {"name": "db"}},
            "library/Chart.yaml": yaml.safe_load(CHART) | {"type": "library"},
        }
    )

    report = tree.report(".")

    assert report["errors"] == []
    assert any(note.startswith("library: nothing to check") for note in report["notes"])
    assert {each["file"] for each in report["unchecked"]} == {
        *("prod/release.yaml", "prod/old-size.yaml", "application.yaml"),
        "parts/big/kustomization.yaml",
    }


def test_plain_files_import_no_renderer(tree):
    tree.write({"api.yaml": text(deployment(app=UNEQUAL))})
    command = [sys.executable, "-X", "importtime", "-c", "from webhook.cli.main import *; main()"]

    done = subprocess.run([*command, "check", "."], capture_output=True, text=True)

    assert "1 denied" in done.stdout
    assert "builds.programs" not in done.stderr
