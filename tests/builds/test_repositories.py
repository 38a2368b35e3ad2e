"""Whole repositories: what is judged, what is counted, and what a fix must leave alone."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.builds.test_charts import SHOP
from tests.builds.test_discovery import outcomes
from tests.builds.test_overlays import BASE, DENIED_BASE, PATCHED, overlay
from tests.builds.trees import CHART, UNEQUAL, deployment, equal, git, limit, patch, template, text
from tests.check.running import check

SAMPLES = Path(__file__).with_name("repositories")
DENIED = deployment(app=UNEQUAL)


@pytest.fixture
def sample(tree):
    def copy(name):
        shutil.copytree(SAMPLES / name, tree.top, dirs_exist_ok=True)
        return tree

    return copy


@pytest.mark.parametrize(
    ("name", "expected", "unchecked"),
    [
        ("chained-overlay", {"staging": False, "prod": True}, []),
        (
            "env-values-silent",
            {"shop": True, "shop with values-prod.yaml": False},
            ["envs/eu.yaml"],
        ),
        ("flux-patch-silent", {"app for Kustomization api": False}, []),
        ("flux-substitution", {"app": True}, []),
        ("flux-target-namespace", {"app for Kustomization api": True}, []),
        ("helmrelease-green", {"release.yaml": False}, ["release.yaml"]),
        ("operator-cr-silent", {"api.yaml": True, "db.yaml": True}, []),
        ("non-kubernetes-files", {"ok.yaml": True}, ["helmfile.yaml"]),
    ],
)
def test_what_is_deployed_is_judged_and_the_rest_counted(sample, name, expected, unchecked):
    report = sample(name).report(".")

    assert outcomes(report) == expected
    assert [each["file"] for each in report["unchecked"]] == unchecked
    denies = not all(expected.values())
    assert check(".").exit_code == denies
    assert check(".", "--fail-unchecked").exit_code == bool(denies or unchecked)


@pytest.mark.parametrize(
    "name", ["chained-overlay", "env-values-silent", "flux-patch-silent", "helmrelease-green"]
)
def test_naming_every_file_gives_the_same_answer_and_a_fix_clears_it(sample, name):
    tree = sample(name)
    files = [file for file in tree.files() if not file.startswith(".git")]

    assert outcomes(tree.report(*files)) == outcomes(tree.report("."))
    assert tree.fix(".")[0].exit_code == 0


def test_an_operators_resources_get_a_warning_and_are_fixed_in_place(sample):
    tree = sample("operator-cr-silent")

    results = tree.report("db.yaml")["results"]
    assert [each["kind"] for each in results] == ["Cluster", "Prometheus", "KafkaNodePool"]
    for result in results:
        [violation] = result["violations"]
        assert (violation["effect"], violation["path"]) == ("warn", "spec.resources")
        assert "repaired" in " ".join(result["warnings"])

    before = tree.read("db.yaml")
    assert tree.fix(".")[0].exit_code == 0
    assert tree.read("db.yaml") == before.replace("1Gi", "4Gi")


@pytest.mark.parametrize(
    ("resources", "allowed"),
    [
        ({"requests": {"memory": "1Gi"}, "limits": {"memory": "8Gi"}}, [False]),
        ({"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}, [False]),
        ({"requests": {"memory": "1Gi"}}, [True]),
        ({"requests": {"memory": "1GB"}}, [False]),
        ({"requests": {"storage": "1Gi"}}, []),
        ({"limits": {"memory": "{{ .size }}"}}, []),
    ],
    ids=["past-repair", "invalid", "one-side", "typo", "volume", "template"],
)
def test_an_operators_resources_are_held_only_to_what_they_say(tree, resources, allowed):
    spec = {"resources": resources}
    tree.write({"db.yaml": {"apiVersion": "example.com/v1", "kind": "Db", "spec": spec}})

    assert [each["allowed"] for each in tree.report(".")["results"]] == allowed
    assert tree.fix(".", "--strict")[1] <= ({"db.yaml"} if allowed == [False] else set())


def test_no_fix_breaks_an_environment_with_values_in_a_folder(sample):
    tree = sample("fix-breaks-values-dir")

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())
    assert "because in shop with values/dev.yaml" in done.stdout


@pytest.mark.parametrize("path", [".", "charts/lib"])
def test_no_fix_breaks_a_chart_that_depends_on_this_one(sample, path):
    done, changed = sample("fix-breaks-file-dependency").fix(path)

    assert (done.exit_code, changed) == (1, set())
    assert "because in charts/um" in done.stdout


@pytest.mark.parametrize("path", [".", "app", "app/api.yaml"])
def test_no_fix_breaks_a_flux_patch(sample, path):
    done, changed = sample("fix-breaks-flux-patch").fix(path)

    assert (done.exit_code, changed) == (0, set())


@pytest.mark.parametrize("path", [".", "shop"])
def test_no_fix_breaks_an_applications_values(sample, path):
    tree = sample("fix-breaks-argo-values")

    done, changed = tree.fix(path, "--strict")

    assert (done.exit_code, changed) == (0, {"envs/prod.yaml"})
    assert tree.resources("shop", "--values=envs/prod.yaml")["api/app"]["limits"]["memory"] == "2Gi"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"envs/dev.yaml": {"resources": limit("256Mi")}}, "with ../envs/dev.yaml"),
        ({"helmfile.yaml": "releases:\n- chart: ./shop\n"}, "helmfile.yaml may deploy it"),
        ({"shop/values.yaml": "# DO NOT EDIT\n" + text({"resources": UNEQUAL})}, "generated"),
        ({".gitattributes": "shop/values.yaml linguist-generated\n"}, "generated"),
        ({".gitignore": "shop/\n"}, "Git ignores it"),
        ({"shop/values.yaml": {"resources": UNEQUAL, "sops": {"mac": "ENC[]"}}}, "SOPS"),
    ],
    ids=["stray-values", "helmfile", "header", "attribute", "ignored", "sops"],
)
def test_a_fix_leaves_what_it_cannot_answer_for(tree, files, words):
    tree.write(SHOP | files)

    done, changed = tree.fix("shop")

    assert (done.exit_code, changed) == (1, set())
    assert words in done.stdout


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize("name", ["shop/values.yaml", "api.yaml"])
def test_a_fix_follows_no_link_out_of_the_tree(tree, name, has_git):
    tree.write(SHOP | {"api.yaml": DENIED})
    outside = (tree.top / name).rename(tree.top.parent / "outside.yaml")
    (tree.top / name).symlink_to(outside)
    if not has_git:
        shutil.rmtree(".git")

    done, changed = tree.fix(".")

    assert (done.exit_code, name in changed) == (1, False)
    assert "it is outside the" in done.stdout


@pytest.mark.parametrize("source", ["fork", "artifact"])
@pytest.mark.parametrize("has_kustomization", [True, False])
def test_no_fix_breaks_a_patch_whose_source_may_be_this_repository(
    sample, source, has_kustomization
):
    tree = sample("fix-breaks-flux-patch")
    deployer = yaml.safe_load(tree.read("clusters/prod/api.yaml"))
    if source == "fork":
        git("remote", "add", "origin", "https://example.com/my-fork.git")
        url = {"metadata": {"name": "shop"}, "spec": {"url": "https://example.com/shop.git"}}
        tree.write(
            {
                "git.yaml": {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository"}
                | url
            }
        )
        deployer["spec"]["sourceRef"] = {"kind": "GitRepository", "name": "shop"}
    else:
        deployer["spec"] |= {"sourceRef": {"kind": "ExternalArtifact"}, "path": "./out/app"}
    tree.write({"clusters/prod/api.yaml": deployer})
    if not has_kustomization:
        Path("app/kustomization.yaml").unlink()

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())


def test_inline_values_that_a_parameter_overrides_are_only_counted(tree):
    parameters = [{"name": "resources.limits.memory", "value": "256Mi"}]
    source = {
        "chart": "a",
        "helm": {"parameters": parameters, "valuesObject": {"resources": UNEQUAL}},
    }
    application = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    tree.write({"a.yaml": application | {"spec": {"source": source}}})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed, "1 unchecked" in done.stdout) == (0, set(), True)


def test_an_excluded_base_is_edited_only_if_named(tree):
    tree.write(DENIED_BASE | overlay() | {".plimsoll.yaml": "exclude: [base]"})

    assert tree.fix(".")[1] == {"prod/kustomization.yaml"}
    assert tree.fix("base")[1] == {"base/api.yaml"}


def test_a_generated_base_is_fixed_by_a_patch(tree):
    tree.write(BASE | overlay() | {"base/api.yaml": "# Generated by x\n" + text(DENIED)})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"prod/kustomization.yaml"})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("during", ["os.fsync", "shutil.copyfile"], ids=["saving", "proving"])
def test_a_signal_leaves_all_files_changed_or_none_and_no_draft(tree, tmp_path, number, during):
    tree.write(DENIED_BASE | overlay("dev") | PATCHED["patches"])
    (scratch := tmp_path / "scratch").mkdir()
    before = tree.files()
    script = f"""
import os, shutil, signal
from webhook.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
real = {during}
{during} = lambda *arguments: (os.kill(os.getpid(), {int(number)}), real(*arguments))
main(["check", "--fix", "."])
"""

    environment = os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)

    changed = {name for name, data in tree.files().items() if before.get(name) != data}
    assert changed == ({"base/api.yaml", "prod/p.yaml"} if during == "os.fsync" else set())
    assert (done.returncode > 0, list(scratch.iterdir())) == (True, [])


def test_values_in_several_documents_are_merged(tree):
    first, second = text({"resources": equal("256Mi")}), text({"resources": limit("1Gi")})
    tree.write(SHOP | {"shop/values.yaml": f"{first}---\n{second}"})

    assert tree.findings(".") == [("shop/values.yaml", "memory: 1Gi")]
    assert tree.fix(".")[0].exit_code == 0
    assert tree.resources("shop") == {"api/app": equal("1Gi")}


def test_a_parents_null_leaves_a_subcharts_value(tree):
    tree.write({f"all/charts/{name}": content for name, content in SHOP.items()})
    values = {"shop": {"resources": {"limits": {"memory": None}}}}
    tree.write({"all/Chart.yaml": CHART.replace("shop", "all"), "all/values.yaml": values})

    assert tree.findings(".")[0][0] == "all/charts/shop/values.yaml"
    assert tree.fix(".")[0].exit_code == 0
    assert tree.resources("all") == {"api/app": equal("1Gi")}


def test_nothing_is_skipped_in_silence(tree, tmp_path):
    dependent = yaml.safe_load(CHART) | {"dependencies": [{"name": "db"}]}
    tree.write({"ok.yaml": deployment(app=equal("1Gi")), ".k8s/api.yaml": DENIED})
    tree.write({".gitignore": "out/", "out/api.yaml": DENIED, "umbrella/Chart.yaml": dependent})
    tree.write({"charts/kustomization.yaml": {"helmCharts": [{"name": "a"}]}})
    os.mkfifo("pipe.yaml")
    Path("module").mkdir()
    Path("empty").mkdir()
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    Path("linked").symlink_to(tmp_path)

    report = tree.report(".")

    assert outcomes(report) == {"ok.yaml": True}
    unchecked = {each["file"] for each in report["unchecked"]}
    assert unchecked == {".k8s/api.yaml", "umbrella", "charts", "pipe.yaml", "linked", "module"}
    assert any(note.startswith("out: left out") for note in report["notes"])
    assert "1 allowed and 6 unchecked" in check(".").stdout
    assert check("out").exit_code == 1


def test_a_chart_that_renders_with_none_of_its_values_is_an_error(tree):
    tree.write(SHOP | {"shop/values-prod.yaml": "a: 1", "shop/templates/a.yaml": "{{ end }}"})

    assert check(".").exit_code == 2


@pytest.mark.parametrize("expression", [".Values.env.NAME", "required `set host` .Values.host"])
def test_a_chart_whose_values_are_elsewhere_is_counted(tree, expression):
    tree.write(SHOP | {"shop/templates/a.yaml": f"# {{{{ {expression} }}}}"})

    report = tree.report(".")

    assert (report["errors"], [each["file"] for each in report["unchecked"]]) == ([], ["shop"])
    assert check("shop").exit_code == 2
    tree.write({".plimsoll.yaml": {"builds": [{"chart": "shop"}]}})
    assert check(".").exit_code == 2


def test_many_releases_share_one_note(tree):
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    tree.write({f"{n}.yaml": release | {"metadata": {"name": f"r{n}"}} for n in range(9)})

    report = tree.report(".")

    [note] = report["notes"]
    assert (len(report["unchecked"]), "and 6 more: not checked" in note) == (9, True)


def test_the_settings_name_a_policy_exclusions_and_builds(tree, monkeypatch):
    spec = {"containers": {"memory": {"limit": {"max": "1Gi"}}}}
    policy = {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": spec}
    builds = [
        {"chart": "shop", "values": ["envs/eu.yaml"], "namespace": "eu"},
        {"overlay": "inflated/*", "helmCharts": True},
    ]
    inflated = {"helmCharts": [{"name": "shop"}]}
    tree.write(SHOP | {"envs/eu.yaml": {"resources": equal("2Gi")}, "p/policy.yaml": policy})
    tree.write({f"inflated/a/charts/{name}": content for name, content in SHOP.items()})
    tree.write({"inflated/a/kustomization.yaml": inflated, "tests/bad.yaml": "apiVersion: ["})
    exclude = ["./tests/", "/inflated/*/charts"]
    tree.write(
        {".plimsoll.yaml": {"policy": "p/policy.yaml", "exclude": exclude, "builds": builds}}
    )

    assert check("tests").exit_code == 2
    monkeypatch.chdir("p")
    report = tree.report("..")
    assert outcomes(report) == {"../shop with envs/eu.yaml": False, "../inflated/a": False}
    assert (report["results"][1]["namespace"], report["unchecked"]) == ("eu", [])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("excludes: [a]", 'did you mean "exclude"'),
        ("exclude: a", "must be a list"),
        ("builds: [{overlay: base, enableExec: true}]", "enableExec: unknown field"),
        ("builds: [{overlay: gone}]", "no overlay at"),
        ("builds: [{chart: /base}]", "no chart at"),
        ('policy: "a\\0"', "NUL"),
        ("builds: [{values: [a]}]", "give `chart`"),
        ("[", "invalid YAML"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tree, settings, words):
    tree.write(BASE | {".plimsoll.yaml": settings})

    done = check(".")

    assert (done.exit_code, words in done.stderr) == (2, True), done.output


def test_an_excluded_overlay_hides_nothing_and_is_checked_if_named(tree):
    tree.write(DENIED_BASE | overlay("tests/a", "../../base") | {"loose.yaml": DENIED})
    tree.write(overlay("tests/b", "../../loose.yaml") | {".plimsoll.yaml": "exclude: [tests]"})

    assert outcomes(tree.report(".")) == {"base": False, "loose.yaml": False}
    assert [each["build"] for each in tree.report("tests")["results"]] == ["tests/a"]


GENERATOR = {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "name": "shop"}


@pytest.mark.parametrize(
    "fields",
    [
        {"helmCharts": [{"name": "shop"}], "helmGlobals": {"configHome": "home"}},
        {"generators": [text(GENERATOR | {"metadata": {"name": "a"}, "configHome": "home"})]},
        {"helmCharts": [{"name": "shop", "releaseName": "--post-renderer=./gone"}]},
        {
            "helmCharts": [{"name": "shop", "repo": "file:///gone"}],
            "helmGlobals": {"chartHome": "OUTSIDE"},
        },
    ],
    ids=["home", "generator", "flag", "unpacked-outside"],
)
def test_helm_charts_run_no_program_and_write_nothing_outside(tree, tmp_path, fields):
    tree.write({f"a/charts/{name}": content for name, content in SHOP.items()})
    tree.write({"a/kustomization.yaml": text(fields).replace("OUTSIDE", str(tmp_path / "out"))})
    tree.write({".plimsoll.yaml": {"builds": [{"overlay": "a", "helmCharts": True}]}})

    assert "could load a plugin" in tree.report(".")["unchecked"][0]["reason"]


def test_settings_with_the_other_extension_are_not_passed_over(tree):
    tree.write(BASE | {".plimsoll.yml": "policy: strict.yaml"})

    assert "rename it" in check(".").stderr


def test_a_flux_patch_counts_where_git_does_not_work(sample):
    tree = sample("flux-patch-silent")
    Path("app/kustomization.yaml").unlink()
    shutil.rmtree(".git")
    Path(".git").mkdir()

    assert outcomes(tree.report("app")) == {"app for Kustomization api": False}


def test_fluxs_values_files_take_the_place_of_the_charts_own(tree):
    source = {"kind": "GitRepository", "name": "flux-system"}
    chart = {"chart": "shop", "sourceRef": source, "valuesFiles": ["prod.yaml"]}
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    release |= {"metadata": {"name": "shop"}, "spec": {"chart": {"spec": chart}}}
    tree.write(SHOP | {"release.yaml": release, "prod.yaml": {"resources": limit("2Gi")}})

    assert outcomes(tree.report(".")) == {"shop for HelmRelease shop": True}
    assert tree.fix(".", "--strict")[1] == {"prod.yaml"}


def test_templates_and_an_operators_variables_are_counted(tree):
    resources = {"requests": {"memory": "8Gi"}, "limits": {"memory": "${SIZE}"}}
    db = {"apiVersion": "example.com/v1", "kind": "Db", "spec": {"resources": resources}}
    names = "a.yaml.j2", "b.yaml.gotmpl", "c.yml.erb", "d.yaml.jinja2", "e.yaml.envsubst"
    templates = dict.fromkeys(names, text(DENIED) + "{{ end }}")
    tree.write(templates | {"db.yaml": db})

    report = tree.report(".")

    assert {each["file"] for each in report["unchecked"]} == {*templates, "db.yaml"}
    assert check(".").exit_code == 0


@pytest.mark.parametrize(
    "content",
    ["# API\n  apiVersion: v1\n  kind: [", "kind: Deployment\n\nspec: {}\nmetadata: {name: a}"],
    ids=["indented", "no-api-version"],
)
def test_a_broken_manifest_is_not_taken_for_another_tools_file(tree, content):
    tree.write(BASE | {"api.yaml": content})

    assert check(".").exit_code == 2


def test_paths_for_github_start_at_the_top(tree, monkeypatch):
    tree.write({"apps/api.yaml": DENIED})
    monkeypatch.chdir("apps")

    assert "file=apps/api.yaml," in check(".", "--format=github").stdout
    assert tree.findings(tree.top / "apps")[0][0] == "apps/api.yaml"


OLD = {"old.yaml": "---\n".join(text(deployment(f"d{n}", app=UNEQUAL)) for n in range(300))}
WORSE = {"requests": {"memory": "256Mi"}, "limits": {"memory": "2Gi"}}


@pytest.mark.parametrize(
    ("change", "denied"),
    [
        ({"old.yaml": OLD["old.yaml"].replace("api:1", "api:2")}, []),
        ({"old.yaml": "", "moved.yaml": OLD["old.yaml"]}, []),
        ({"new.yaml": deployment("d1", app=UNEQUAL)}, ["new.yaml"]),
        ({"base/api.yaml": deployment(app=WORSE)}, ["base/api.yaml"]),
        (overlay("dev"), ["base/api.yaml"]),
        (overlay(patches=[{"patch": text(patch(more=UNEQUAL))}]), ["prod/kustomization.yaml"]),
    ],
    ids=["image", "moved", "copied", "worse", "new-environment", "new-container"],
)
def test_since_fails_only_on_what_is_new_or_worse(tree, change, denied):
    tree.write(OLD | DENIED_BASE | overlay())
    git("add", ".")
    git("commit", "-m", "old")
    tree.write(change)

    done = check(".", "--since=HEAD", "--format=json")

    violations = [
        v | {"in": r["file"]} for r in json.loads(done.stdout)["results"] for v in r["violations"]
    ]
    assert [v.get("file", v["in"]) for v in violations if v["effect"] == "deny"] == denied
    assert done.exit_code == bool(denied)


def test_since_from_a_folder_hides_old_violations_and_needs_a_revision(tree, monkeypatch):
    tree.write(SHOP | {"shop/values-prod.yaml": {"resources": WORSE}})
    job = template("test-{{ randNumeric 9 }}", app=json.dumps(UNEQUAL))
    tree.write(
        {"shop/templates/job.yaml": job.replace("apps/", "batch/").replace("Deployment", "Job")}
    )
    git("add", ".")
    git("commit", "-m", "old")
    monkeypatch.chdir("shop")

    for path in (".", tree.top):
        done = check(path, "--since=HEAD")
        assert (done.exit_code, "request-equals-limit" in done.stdout) == (0, False)
        assert "4 violations no worse than in HEAD" in done.stdout
    assert "cannot find" in check(".", "--since=--gone").stderr


@pytest.fixture
def with_submodules(tree, tmp_path):
    """A denied base in a submodule of a submodule, and an overlay of it."""
    tree.write({f"../inner/{name}": content for name, content in DENIED_BASE.items()})
    tree.write({"../outer/loose.yaml": deployment("loose", app=UNEQUAL)})
    tree.write(overlay("prod", "../outer/inner/base"))
    submodule = "-c", "protocol.file.allow=always", "submodule"
    for folder, inside in (("inner", None), ("outer", "inner"), ("repository", "outer")):
        git("init", tmp_path / folder)
        if inside:
            git("-C", tmp_path / folder, *submodule, "add", tmp_path / inside)
        git("-C", tmp_path / folder, "add", ".")
        git("-C", tmp_path / folder, "commit", "-m", "old")
    git(*submodule, "update", "--init", "--recursive")
    return tree


@pytest.mark.parametrize("is_in_hook", [False, True])
@pytest.mark.parametrize(("cwd", "path"), [(".", "."), (".", "prod"), ("outer", ".")])
def test_since_compares_a_submodule_with_its_earlier_commit(
    with_submodules, monkeypatch, cwd, path, is_in_hook
):
    monkeypatch.chdir(cwd)
    if is_in_hook:
        folder = subprocess.check_output(["git", "rev-parse", "--absolute-git-dir"], text=True)
        monkeypatch.setenv("GIT_DIR", folder.strip())

    assert (check(path).exit_code, check(path, "--since=HEAD").exit_code) == (1, 0)

    monkeypatch.delenv("GIT_DIR", raising=False)
    with_submodules.write({"outer/inner/base/api.yaml": deployment(app=WORSE)})
    git("-C", with_submodules.top / "outer/inner", "commit", "-am", "worse")
    assert check(path, "--since=HEAD").exit_code == 1


def test_since_names_a_submodule_whose_earlier_commit_is_not_fetched(with_submodules):
    git("update-index", "--cacheinfo", f"160000,{'1' * 40},outer")
    git("commit", "-m", "elsewhere")

    done = check(".", "--since=HEAD")

    assert done.exit_code == 1
    assert "outer: this submodule's commit in HEAD is not fetched" in done.stdout


def test_paths_for_github_in_a_submodule_start_at_the_top(with_submodules):
    files = {file for file, _ in with_submodules.findings(".")}

    assert files == {"outer/loose.yaml", "outer/inner/base/api.yaml"}


@pytest.mark.parametrize("ignored", ["charts/*/charts/", "*.tgz", ""])
@pytest.mark.parametrize("file", ["Chart.yaml", "Chart.lock"])
def test_since_never_takes_a_newer_dependency_for_the_earlier_one(tree, ignored, file):
    def depend_on(version):
        shop = {"name": "shop", "version": version, "repository": "https://example.com"}
        return yaml.safe_load(CHART) | {"name": "app", "dependencies": [shop]}

    tree.write({".gitignore": ignored, "charts/app/Chart.yaml": depend_on("1.x")})
    tree.write({f"charts/app/{file}": depend_on("1.0.0")})
    git("add", ".")
    git("commit", "-m", "old")
    tree.write({f"../{name}": content for name, content in SHOP.items()})
    subprocess.run(["helm", "package", "../shop", "-d", "charts/app/charts"], check=True)
    assert (check(".").exit_code, check(".", "--since=HEAD").exit_code) == (1, 0)

    tree.write({f"charts/app/{file}": depend_on("^1.0.0")})
    done = check(".", "--since=HEAD")

    assert done.exit_code == 1
    assert "charts/app: what this chart depended on in HEAD is not fetched" in done.stdout


@pytest.mark.parametrize(("resources", "exit_code"), [(equal("1Gi"), 0), (UNEQUAL, 1)])
def test_since_head_works_before_the_first_commit(tree, resources, exit_code):
    tree.write({"api.yaml": deployment(app=resources)})

    assert check(".", "--since=HEAD").exit_code == exit_code


def _with_dependency(tree, version, files, entry=None):
    """Has the chart `app` depend on `shop`, fetched as `helm dependency build` would."""
    shop = {"name": "shop", "version": version, "repository": "https://example.com"}
    app = {"name": "app", "dependencies": [shop | (entry or {})]}
    tree.write({"app/Chart.yaml": yaml.safe_load(CHART) | app})
    tree.write({f"../{name}": content for name, content in (SHOP | files).items()})
    shutil.rmtree("app/charts", ignore_errors=True)
    package = ["helm", "package", "../shop", "--version", version, "-d", "app/charts"]
    subprocess.run(package, check=True)


SOUND_SHOP = {"shop/values.yaml": {"resources": equal("1Gi")}}
OWN_TEMPLATE = {"app/templates/web.yaml": template("web", app=json.dumps(UNEQUAL))}


@pytest.mark.parametrize(
    ("files", "entry", "bumped", "denied"),
    [
        (OWN_TEMPLATE, {}, SOUND_SHOP, []),
        (OWN_TEMPLATE, {}, {}, ["api"]),
        ({"app/values.yaml": {"shop": {"resources": UNEQUAL}}}, {}, SOUND_SHOP, []),
        ({"app/values.yaml": {"db": {"resources": UNEQUAL}}}, {"alias": "db"}, SOUND_SHOP, []),
        ({"app/values.yaml": {"shop": {"resources": limit("1Gi")}}}, {}, {}, ["api"]),
    ],
    ids=["own-template", "new-default", "own-values", "alias", "half-from-a-new-default"],
)
def test_since_a_bump_of_a_dependency_leaves_the_repositorys_own_violations_old(
    tree, files, entry, bumped, denied
):
    tree.write({".gitignore": "*.tgz"} | files)
    _with_dependency(tree, "1.0.0", SOUND_SHOP, entry)
    git("add", ".")
    git("commit", "-m", "old")
    _with_dependency(tree, "2.0.0", bumped, entry)

    report = tree.report(".", "--since=HEAD")

    assert check(".").exit_code == 1
    assert [each["name"] for each in report["results"] if not each["allowed"]] == denied


def test_since_a_lock_that_git_does_not_hold_is_no_change(tree):
    tree.write({".gitignore": "*.tgz\nChart.lock\n"})
    _with_dependency(tree, "1.0.0", {}, {"version": "1.x"})
    tree.write({"app/Chart.lock": {"dependencies": [{"name": "shop", "version": "1.0.0"}]}})
    git("add", ".")
    git("commit", "-m", "old")

    assert (check(".").exit_code, check(".", "--since=HEAD").exit_code) == (1, 0)


def test_since_a_dependency_may_be_replaced_by_another(tree):
    tree.write({".gitignore": "*.tgz"} | OWN_TEMPLATE)
    _with_dependency(tree, "1.0.0", SOUND_SHOP, {"name": "gone"})
    git("add", ".")
    git("commit", "-m", "old")
    _with_dependency(tree, "1.0.0", SOUND_SHOP)

    assert (check(".").exit_code, check(".", "--since=HEAD").exit_code) == (1, 0)


def test_since_a_bump_of_a_library_may_bring_a_violation_into_any_template(tree):
    def library(resources):
        helper = f"{{{{ define `size` }}}}{json.dumps(resources)}{{{{ end }}}}"
        return {"shop/Chart.yaml": yaml.safe_load(CHART) | {"type": "library"}} | {
            "shop/templates/_size.tpl": helper
        }

    tree.write({".gitignore": "*.tgz"})
    tree.write({"app/templates/web.yaml": template("web", app="{{ include `size` . }}")})
    _with_dependency(tree, "1.0.0", library(equal("1Gi")))
    git("add", ".")
    git("commit", "-m", "old")
    _with_dependency(tree, "2.0.0", library(UNEQUAL))

    assert check(".", "--since=HEAD").exit_code == 1


def test_since_takes_no_other_ignored_folder_for_a_dependency(tree):
    tree.write({".gitignore": "charts/made/", "charts/made/api.yaml": DENIED})
    git("add", ".")
    git("commit", "-m", "old")

    assert check("charts/made", "--since=HEAD").exit_code == 1


def _application(name, source):
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    return kind | {"metadata": {"name": name}, "spec": {"source": source}}


def _flux_kustomization(name, **spec):
    kind = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
    source = {"sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    return kind | {"metadata": {"name": name}, "spec": source | spec}


def test_names_outside_ascii_mean_the_same_in_any_locale(tree):
    policy = {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": {}}
    builds = [{"chart": "é/shop", "values": ["é.yaml"]}, {"overlay": "bé"}]
    settings = {"policy": "pé.yaml", "exclude": ["cassé"], "builds": builds}
    helm = {"valueFiles": ["/é.yaml"], "parameters": [{"name": "owner", "value": "é"}]}
    dependencies = [{"name": "shop", "version": "1.0.0", "repository": "file://../é/shop"}]
    tree.write({".plimsoll.yaml": settings, "pé.yaml": policy, "cassé/a.yaml": "apiVersion: ["})
    tree.write({f"é/{name}": content for name, content in SHOP.items()})
    tree.write({"é/shop/templates/é.yaml": template("fixed", app=json.dumps(equal("1Gi")))})
    tree.write({"é.yaml": {"resources": WORSE}, "flé/é.yaml": DENIED, "bé/é.yaml": DENIED})
    tree.write({"bé/kustomization.yaml": {"resources": ["é.yaml"]}} | overlay("prod", "../bé"))
    tree.write({"all/Chart.yaml": yaml.safe_load(CHART) | {"dependencies": dependencies}})
    tree.write({"argo.yaml": _application("a", {"path": "é/shop", "helm": helm})})
    tree.write({"flux.yaml": _flux_kustomization("f", path="flé")})

    def outcome(**environment):
        script = "from webhook.cli.main import main; main()"
        command = [sys.executable, "-c", script, "check", ".", "--diff", "--format=json"]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        changes = [line for line in done.stdout.split(b"\n") if line.startswith((b"+ ", b"- "))]
        report = json.loads(done.stderr)
        counts = [len(report[key]) for key in ("results", "errors", "unchecked")]
        return done.returncode, counts, sorted(changes)

    in_utf8 = outcome(PYTHONUTF8="1")
    assert in_utf8[0] == 1
    assert outcome(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") == in_utf8


def test_a_deployed_kustomization_may_hold_any_character(tree):
    notes = {"rocket": "\U0001f680", "count": "3", "yes": "y", "number": "1e3"}
    kustomization = {"resources": ["api.yaml"], "commonAnnotations": notes}
    dumped = yaml.safe_dump(kustomization, default_style='"')
    tree.write({"app/api.yaml": DENIED, "app/kustomization.yaml": dumped})
    tree.write({"flux.yaml": _flux_kustomization("f", path="app", targetNamespace="shop")})

    assert outcomes(tree.report(".")) == {"app for Kustomization f": False}


def test_a_nul_in_an_argument_for_helm_is_an_error(tree):
    source = {"path": "shop", "helm": {"releaseName": "a\0"}}
    tree.write(SHOP | {"argo.yaml": _application("a", source)})

    done = check(".")

    assert (done.exit_code, "helm cannot be run" in done.output) == (2, True)


@pytest.mark.parametrize("folder", ["app/more", "all/charts", "shop"])
def test_a_folder_that_cannot_be_listed_is_an_error(tree, monkeypatch, folder):
    dependencies = [{"name": "shop", "version": "1.0.0", "repository": "file://../shop"}]
    tree.write(SHOP | {"all/Chart.yaml": yaml.safe_load(CHART) | {"dependencies": dependencies}})
    tree.write({"all/charts/.keep": "", "app/more/api.yaml": DENIED})
    tree.write({"flux.yaml": _flux_kustomization("f", path="app")})
    listdir = os.listdir

    def refuse(path):  # Permissions would not stop root.
        if Path(path) == tree.top / folder:
            raise PermissionError(errno.EACCES, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refuse)
    done = check(".")

    assert done.exit_code == 2
    assert f"{folder}: cannot be read: Permission denied" in done.output
