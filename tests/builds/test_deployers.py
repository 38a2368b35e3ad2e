"""Following Flux and Argo CD to the sources in a repository."""

import subprocess

import pytest
import yaml

from tests.builds.test_charts import SHOP
from tests.builds.test_discovery import outcomes
from tests.builds.test_overlays import BASE, overlay
from tests.builds.trees import UNEQUAL, deployment, equal, git, limit, patch, text
from tests.support.programs import require
from webhook.check.files import ManifestFiles
from webhook.policy.load import load_policy

SOURCE = {"kind": "GitRepository", "name": "flux-system"}
BIGGER = {"resources": limit("2Gi")}


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def flux(name, path, **spec):
    spec = {"interval": "1h", "prune": True, "path": path, "sourceRef": SOURCE, **spec}
    return named("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec=spec)


def release(**spec):
    chart = {"spec": {"chart": "./shop", "sourceRef": SOURCE}}
    return named("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", spec={"chart": chart, **spec})


def application(path, **source):
    source = {"repoURL": "https://example.com/team/shop.git", "path": path, **source}
    spec = {"source": source, "destination": {"namespace": "shop"}}
    return named("argoproj.io/v1alpha1", "Application", "a", spec=spec)


def sized(amount):
    return deployment(app=equal(amount))


FLUX_CASES = {
    "overlay": (
        BASE | overlay(namePrefix="old-", namespace="old"),
        flux("a", "./prod", targetNamespace="shop", namePrefix="new-", components=["../big"]),
    ),
    "no-kustomization": (
        {"prod/web.yaml": deployment("web", app=UNEQUAL), "prod/deep/db.yml": deployment("db")}
        | {f"prod/{name}": content for name, content in BASE.items()},
        flux("a", "./prod", patches=[{"patch": text(patch(app=limit("3Gi")))}]),
    ),
    "variables": (
        {"prod/a.yaml": deployment("${NAME}", a=equal("${SIZE:=1Gi}"), b=equal("${MORE:=2Gi}"))},
        flux("a", "./prod", postBuild={"substitute": {"NAME": "api", "SIZE": "3Gi"}}),
    ),
}


@pytest.mark.parametrize(("files", "deployer"), FLUX_CASES.values(), ids=FLUX_CASES)
def test_a_kustomization_is_built_as_flux_builds_it(tree, files, deployer):
    require("flux", "conda-forge has it")
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    component["patches"] = [{"patch": text(patch(app=limit("2Gi")))}]
    tree.write(files | {"flux.yaml": deployer, "big/kustomization.yaml": component})
    command = "flux build kustomization a --dry-run --path=prod --kustomization-file=flux.yaml"

    renderings = ManifestFiles(["flux.yaml"]).load(load_policy(None), "default").renderings
    theirs = list(filter(None, yaml.safe_load_all(subprocess.check_output(command.split()))))

    [ours] = renderings.values()
    for each in (*theirs, *(each.value for each in ours.objects.values())):
        each["metadata"].pop("labels", None)  # Flux adds the Kustomization's name.
    assert [each.value for each in ours.objects.values()] == theirs


DEPLOYED = {
    "flux-patch": BASE
    | {"a.yaml": flux("a", "base", patches=[{"patch": text(patch(app=limit("2Gi")))}])},
    "release-values": SHOP | {"a.yaml": release(values=BIGGER)},
    "application-object": SHOP | {"a.yaml": application("shop", helm={"valuesObject": BIGGER})},
    "application-text": SHOP | {"a.yaml": application("shop", helm={"values": text(BIGGER)})},
    "application-patch": BASE
    | {
        "a.yaml": application(
            "base", kustomize={"patches": [{"patch": text(patch(app=limit("2Gi")))}]}
        )
    },
    "remote-text": {
        "a.yaml": application("", chart="db", helm={"values": text({"resources": UNEQUAL})})
    },
}


@pytest.mark.parametrize("is_emitted", [False, True], ids=["loose", "from-an-overlay"])
@pytest.mark.parametrize("files", DEPLOYED.values(), ids=DEPLOYED)
def test_a_deployers_own_values_are_found_and_fixed(tree, files, is_emitted):
    tree.write({name.replace("a.yaml", "apps/a.yaml"): each for name, each in files.items()})
    if is_emitted:
        tree.write({"apps/kustomization.yaml": {"resources": ["a.yaml"]}} | overlay(base="../apps"))

    [(file, _)] = tree.findings(".")
    done, changed = tree.fix(".")

    assert file == "apps/a.yaml"
    assert (done.exit_code, changed) == (0, {"apps/a.yaml"}), done.stdout


def test_each_environment_of_a_release_is_judged_and_fixed_by_itself(tree):
    bigger = [{"patch": text(release(values=BIGGER))}]
    tree.write(SHOP | {"base/a.yaml": release(values={"resources": equal("1Gi")})})
    tree.write({"base/kustomization.yaml": {"resources": ["a.yaml"]}})
    tree.write(overlay("dev") | overlay(patches=bigger))

    assert list(outcomes(tree.report(".")).values()) == [True, False]
    done, changed = tree.fix(".")
    assert (done.exit_code, changed) == (0, {"prod/kustomization.yaml"})


def test_a_chain_of_kustomizations_ends_and_its_patches_count(tree):
    variables = [{"op": "add", "path": "/spec/postBuild", "value": {"substitute": {"S": "1Gi"}}}]
    patches = [{"target": {"name": "api"}, "patch": text(variables)}]
    tree.write(
        {
            "cluster/flux-system/kustomization.yaml": {"resources": ["sync.yaml"]},
            "cluster/flux-system/sync.yaml": flux("flux-system", "./cluster"),
            "cluster/apps.yaml": flux("apps", "./apps", patches=patches),
            "apps/api.yaml": flux("api", "./api"),
            "apps/web.yaml": flux("web", "./web"),
            "api/api.yaml": sized("${S}"),
            "web/web.yaml": sized("${S}"),
        }
    )

    report = tree.report(".")

    assert outcomes(report) == {"api for Kustomization api": True}
    assert [each["file"] for each in report["unchecked"]] == ["web/web.yaml"]
    assert tree.report("api/api.yaml")["results"] == report["results"]
    assert tree.report("apps/api.yaml")["unchecked"] == []


def test_no_fix_gives_one_kustomization_a_copy_of_a_patch_that_all_inherit(tree):
    remote = named("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", spec={"interval": "1h"})
    inherited = flux("a", "./app", patches=[{"patch": text(remote)}])
    inherited["spec"] = {"patches": inherited["spec"]["patches"]}
    patches = [{"patch": text(inherited), "target": {"kind": "Kustomization"}}]
    tree.write({"root.yaml": flux("root", "./all", patches=patches)})
    tree.write({"all/a.yaml": flux("a", "./app"), "all/b.yaml": flux("b", "./other")})
    denied = remote | {"spec": {"values": {"resources": UNEQUAL}}}
    tree.write({"app/a.yaml": "# DO NOT EDIT\n" + text(denied), "other/a.yaml": remote})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())
    assert "a copy of a patch that it inherits" in done.stdout


def test_variables_come_from_a_config_map_and_are_never_written_over(tree):
    resources = {"requests": {"memory": "1Gi"}, "limits": {"memory": "${S}"}}
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "sizes"}]}
    tree.write({"a.yaml": flux("a", "api", postBuild=post_build)})
    tree.write({"sizes.yaml": named("v1", "ConfigMap", "sizes", data={"S": "2Gi"})})
    tree.write({"api/api.yaml": deployment(app=resources)})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())
    assert "its limit 2Gi" in done.stdout
    assert "depends on a variable" in done.stdout


def test_a_file_in_a_deployed_folder_is_checked_without_its_neighbours(tree):
    tree.write({"a.yaml": application("api"), "api/ok.yaml": sized("1Gi")})
    tree.write({"api/bad.yaml": deployment("bad", app=UNEQUAL)})

    [result] = tree.report("api/ok.yaml")["results"]
    assert (result["namespace"], result["allowed"]) == ("shop", True)
    done, changed = tree.fix(".")
    assert (done.exit_code, changed) == (0, {"api/bad.yaml"})


@pytest.mark.parametrize(("remote", "is_followed"), [("shop", True), ("other", False)])
def test_a_folder_of_another_repository_is_not_taken_for_ours(tree, remote, is_followed):
    git("remote", "add", "origin", f"git@example.com:fork/{remote}")
    tree.write(BASE | {"a.yaml": application("base")})

    report = tree.report(".")

    assert list(outcomes(report)) == ["base for Application a" if is_followed else "base"]
    assert len(report["unchecked"]) == (not is_followed)


def published(name):
    return {"chart": {"spec": {"chart": name, "sourceRef": {"kind": "HelmRepository"}}}}


SMALLER = {"resources": limit("256Mi")}


@pytest.mark.parametrize(
    ("deployer", "is_fixed"),
    [
        (release(**published("shop"), values=SMALLER), False),
        (release(chart=None, chartRef={"name": "shop"}, values=SMALLER), False),
        (application(None, chart="team/shop", helm={"valuesObject": SMALLER}), False),
        (release(**published("shop")), True),
        (release(**published("other"), values=SMALLER), True),
    ],
    ids=["flux", "flux-oci", "argo", "sets-no-resources", "another-chart"],
)
def test_no_fix_breaks_a_release_of_the_chart_from_a_registry(tree, deployer, is_fixed):
    tree.write({name.replace("shop/", "src/helm/"): content for name, content in SHOP.items()})
    tree.write({"dev.yaml": deployer})

    done, changed = tree.fix(".")

    assert changed == ({"src/helm/values.yaml"} if is_fixed else set())
    assert ("dev.yaml may deploy it too" not in done.stdout) == is_fixed


SHRINKS = {"patches": [{"patch": text(patch(app=limit("256Mi")))}]}


def resource_set(*objects):
    return named("fluxcd.controlplane.io/v1", "ResourceSet", "a", spec={"resources": objects})


def application_set(folders):
    generators = [{"git": {"directories": [{"path": folders}]}}]
    template = {"spec": application("{{.path.path}}", kustomize=SHRINKS)["spec"]}
    spec = {"generators": generators, "template": template}
    return named("argoproj.io/v1alpha1", "ApplicationSet", "a", spec=spec)


@pytest.mark.parametrize("is_overlay", [False, True])
@pytest.mark.parametrize(
    ("deployer", "is_fixed"),
    [
        (flux("a", "./apps/${TEAM}", **SHRINKS), False),
        (flux("a", "./${AREA}", **SHRINKS), False),
        (flux("a", "./infra/${TEAM}", **SHRINKS), True),
        (flux("a", "./apps/${TEAM}"), True),
        (resource_set(flux("a", "./apps/<< inputs.team >>", **SHRINKS)), False),
        (application_set("*/*"), False),
        (application_set("infra/*/*"), True),
    ],
    ids=["variable", "above", "elsewhere", "no-patch", "resource-set", "any-two", "other-two"],
)
def test_no_fix_breaks_a_patch_whose_path_is_a_pattern(tree, deployer, is_fixed, is_overlay):
    tree.write({"apps/shop/api.yaml": deployment(app=UNEQUAL), "a.yaml": deployer})
    tree.write({"apps/shop/kustomization.yaml": {"resources": ["api.yaml"]}} if is_overlay else {})

    done, changed = tree.fix("apps")

    assert changed == ({"apps/shop/api.yaml"} if is_fixed else set())
    assert ("a.yaml may deploy it too" not in done.stdout) == is_fixed


@pytest.mark.parametrize(
    "deployer",
    [
        resource_set(release()),
        named("helm.crossplane.io/v1beta1", "Release", "a", spec={"forProvider": {"chart": {}}}),
        named("helm.fluxcd.io/v1", "HelmRelease", "a", spec={"chart": {"name": "shop"}}),
    ],
    ids=lambda each: each["kind"],
)
def test_a_deployer_that_is_never_followed_is_counted(tree, deployer):
    tree.write({"a.yaml": deployer})

    assert [each["file"] for each in tree.report(".")["unchecked"]] == ["a.yaml"]


def test_a_release_is_fixed_in_a_folder_that_is_named_after_its_chart(tree):
    tree.write({"redis/a.yaml": release(**published("redis"), values={"resources": UNEQUAL})})
    tree.write(SHOP)

    done, changed = tree.fix("redis")

    assert (done.exit_code, changed) == (0, {"redis/a.yaml"})


def test_a_deployer_is_counted_though_its_namesake_with_another_source_is_followed(tree):
    elsewhere = named("source.toolkit.fluxcd.io/v1", "GitRepository", "other")
    elsewhere["spec"] = {"url": "https://example.com/team/other"}
    git("remote", "add", "origin", "https://example.com/team/shop")
    tree.write(BASE | {"eu.yaml": flux("a", "./base"), "other.yaml": elsewhere})
    tree.write({"us.yaml": flux("a", "./base", sourceRef=SOURCE | {"name": "other"})})

    assert [each["file"] for each in tree.report(".")["unchecked"]] == ["us.yaml"]


@pytest.mark.parametrize(
    ("file", "key", "count"),
    [
        (".argocd-source.yaml", "resources.limits.memory", 1),
        (".argocd-source-a.yaml", "resources.limits.memory", 1),
        (".argocd-source-b.yaml", "resources.limits.memory", 0),
        (".argocd-source.yaml", "image.tag", 0),
    ],
)
def test_an_override_file_that_may_set_resources_is_counted(tree, file, key, count):
    override = {"helm": {"parameters": [{"name": key, "value": "1"}]}}
    tree.write(SHOP | {"a.yaml": application("shop"), f"shop/{file}": override})

    assert len(tree.report(".")["unchecked"]) == count


def test_a_chart_may_need_the_parameters_in_an_override_file(tree):
    override = {"helm": {"parameters": [{"name": "image.tag", "value": "1.2.0"}]}}
    tree.write(SHOP | {"a.yaml": application("shop"), "shop/.argocd-source-a.yaml": override})
    tree.write({"shop/templates/tag.yaml": "# {{ .Values.image.tag }}"})

    assert outcomes(tree.report(".")) == {"shop for Application a": False}


def test_values_that_are_not_known_are_counted_and_stop_a_fix(tree):
    tree.write(SHOP | {"a.yaml": release(valuesFrom=[{"kind": "Secret", "name": "a"}])})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())
    assert "1 denied and 1 unchecked" in done.stdout


@pytest.mark.parametrize(
    "junk", [None, 7, "../../..", "\0", ["a"], [None], {"a": 1}, [{"name": 1}]]
)
def test_a_malformed_deployer_gives_no_traceback(tree, junk):
    helm = dict.fromkeys(("valueFiles", "values", "valuesObject", "parameters"), junk)
    spec = dict.fromkeys(("patches", "components", "postBuild", "targetNamespace"), junk)
    deployers = [
        *(application(junk), application("shop", helm=helm), application("base", kustomize=spec)),
        *(flux("a", junk), flux("b", "base", **spec), release(values=junk, valuesFrom=junk)),
    ]
    tree.write(BASE | SHOP | {f"{index}.yaml": each for index, each in enumerate(deployers)})

    assert "Checked " in tree.fix(".")[0].stdout
