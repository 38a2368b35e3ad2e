"""Findings in a Kustomize tree point at the file that set the value, and are fixed there."""

import pytest

from tests.builds.trees import UNEQUAL, deployment, equal, limit, patch, text
from tests.capacity import clusters
from tests.check.running import check

BASE = {
    "base/kustomization.yaml": {"resources": ["api.yaml"]},
    "base/api.yaml": deployment(app=equal("256Mi"), labels={"tier": "web"}),
}
DENIED_BASE = BASE | {"base/api.yaml": deployment(app=UNEQUAL)}
RESOURCES = "/spec/template/spec/containers/0/resources"
TARGET = {"kind": "Deployment", "name": "api"}
MERGE = text(patch(app=limit("2Gi")))
JSON = text([{"op": "replace", "path": f"{RESOURCES}/limits/memory", "value": "2Gi"}])
WHOLE = text([{"op": "add", "path": RESOURCES, "value": UNEQUAL | limit("2Gi")}])
TRANSFORMER = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "size"}}
COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}


def overlay(name="prod", base="../base", **fields):
    return {f"{name}/kustomization.yaml": {"resources": [base], **fields}}


PATCHED = {
    "patches": overlay(patches=[{"path": "p.yaml"}]) | {"prod/p.yaml": MERGE},
    "patchesStrategicMerge": overlay(patchesStrategicMerge=["./p.yaml"]) | {"prod/p.yaml": MERGE},
    "inline": overlay(patches=[{"patch": MERGE}]),
    "inline-in-old-list": overlay(patchesStrategicMerge=[MERGE]),
    "inline-json": overlay(patches=[{"patch": JSON, "target": {"labelSelector": "tier=web"}}]),
    "json": overlay(patches=[{"path": "p.yaml", "target": {"name": "a.*"}}])
    | {"prod/p.yaml": JSON},
    "patchesJson6902": overlay(patchesJson6902=[{"path": "p.yaml", "target": TARGET}])
    | {"prod/p.yaml": WHOLE},
    "transformer": overlay(transformers=["t.yaml"])
    | {"prod/t.yaml": TRANSFORMER | {"path": "p.yaml"}, "prod/p.yaml": MERGE},
    "folder-of-transformers": overlay(transformers=["../shared"])
    | overlay("shared", "t.yaml")
    | {"shared/t.yaml": TRANSFORMER | {"patch": MERGE}},
    "component": overlay(components=["../big"])
    | {
        "big/kustomization.yaml": COMPONENT | {"patches": [{"path": "p.yaml"}]},
        "big/p.yaml": MERGE,
    },
    "renamed": overlay("eu", namePrefix="eu-", namespace="shop")
    | overlay(base="../eu", nameSuffix="-v2", patches=[{"path": "p.yaml"}])
    | {"prod/p.yaml": MERGE},
}


@pytest.mark.parametrize("files", PATCHED.values(), ids=PATCHED)
def test_the_patch_that_sets_a_value_is_reported_and_fixed(tree, files):
    tree.write(BASE | files)
    [source] = [name for name, content in files.items() if "2Gi" in text(content)]

    [(file, line)] = tree.findings(".")
    done, changed = tree.fix(".")

    assert (file, line in ("memory: 2Gi", "value: 2Gi", "memory: 256Mi")) == (source, True)
    assert (done.exit_code, changed) == (0, {source})
    assert list(tree.resources("prod").values()) == [equal("2Gi")]


@pytest.mark.parametrize(
    ("newline", "exit_code", "said", "requested"),
    [("\r\n", 0, "Fixed 1 file", "2Gi"), ("\r", 1, "fix it by hand", "256Mi")],
)
def test_an_inline_patch_with_other_line_endings(tree, newline, exit_code, said, requested):
    written = text(PATCHED["inline"]["prod/kustomization.yaml"]).replace("\n", newline)
    tree.write(BASE | {"prod/kustomization.yaml": written})

    assert "--> prod/kustomization.yaml:" in check("prod").stdout
    done, changed = tree.fix("prod")

    assert (done.exit_code, bool(changed)) == (exit_code, exit_code == 0)
    assert said in done.stdout
    assert tree.resources("prod")["api/app"]["requests"]["memory"] == requested


def test_every_format_names_the_source(tree):
    tree.write(BASE | PATCHED["patches"])

    [result] = tree.report("prod")["results"]

    [violation] = result["violations"]
    assert (result["build"], result["file"], result["line"]) == ("prod", "prod/p.yaml", 12)
    assert (violation["file"], violation["line"]) == ("prod/p.yaml", 12)
    assert "file=prod/p.yaml,line=12::" in check("prod", "--format=github").stdout
    assert "--> prod/p.yaml:12 in Deployment api (prod)" in check("prod").stdout
    assert "::: base/api.yaml:" in check("prod").stdout


def test_a_patch_for_other_objects_is_not_blamed(tree):
    patches = [
        {"path": f"{name}.yaml", "target": {"labelSelector": selector}}
        for name, selector in (("web", "tier in (web, edge)"), ("other", "tier!=web"))
    ]
    tree.write(BASE | overlay(patches=patches) | {"prod/web.yaml": JSON, "prod/other.yaml": JSON})

    assert tree.findings("prod") == [("prod/web.yaml", "value: 2Gi")]


def test_a_typo_in_a_patch_is_reported_there(tree):
    tree.write(BASE | PATCHED["patches"] | {"prod/p.yaml": MERGE.replace("limits", "limit")})

    [error] = tree.report("prod")["errors"]

    assert (error["file"], error["line"]) == ("prod/p.yaml", 11)


def test_a_fault_in_a_shared_base_is_shown_once_and_fixed_once(tree):
    tree.write(DENIED_BASE)
    for name in "abc":
        tree.write(overlay(name, namePrefix=f"{name}-"))
    tree.write(overlay("own", patches=[{"patch": text(patch(app=equal("2Gi")))}]))

    assert tree.findings(".") == [("base/api.yaml", "memory: 256Mi")]
    assert "(a, b and c)" in check(".").stdout
    assert len(tree.report(".")["results"]) == 4
    done, changed = tree.fix(".")
    assert (done.exit_code, changed) == (0, {"base/api.yaml"})


def test_an_overlay_that_needs_another_value_gets_its_own(tree):
    tree.write(DENIED_BASE | overlay("dev") | PATCHED["patches"])

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"base/api.yaml", "prod/p.yaml"})
    assert tree.resources("dev") == {"api/app": equal("1Gi")}
    assert tree.resources("prod") == {"api/app": equal("2Gi")}


def test_a_base_is_kept_for_an_overlay_that_needs_no_fix(tree):
    tree.write(DENIED_BASE | overlay("system", namespace="kube-system") | overlay())

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"prod/kustomization.yaml"})


@pytest.mark.parametrize(
    "workload",
    [
        pytest.param(deployment(app=UNEQUAL, log=equal("1Gi")), id="first-container"),
        pytest.param(deployment(log=equal("1Gi"), app=UNEQUAL), id="second-container"),
        pytest.param(
            deployment(app=UNEQUAL, log=equal("1Gi"))
            | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"},
            id="custom-kind",
        ),
    ],
)
def test_a_base_outside_the_paths_is_patched_in_the_overlay(tree, workload):
    written = "# Production\nresources:\n  - ../base  # shared\nnamePrefix: p-\n"
    tree.write(BASE | {"base/api.yaml": workload, "prod/kustomization.yaml": written})
    order = list(tree.resources("prod"))

    done, changed = tree.fix("prod")

    assert (done.exit_code, changed) == (0, {"prod/kustomization.yaml"})
    assert list(tree.resources("prod").items()) == [(name, equal("1Gi")) for name in order]
    assert tree.read("prod/kustomization.yaml").startswith(written)
    assert tree.fix("prod")[1] == set()


def test_one_base_in_two_namespaces_of_one_build(tree):
    tree.write(DENIED_BASE | overlay("a", namespace="shop") | overlay("b", namespace="kube-system"))
    tree.write({"prod/kustomization.yaml": {"resources": ["../a", "../b"]}})

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"a/kustomization.yaml", "prod/kustomization.yaml"})


@pytest.mark.parametrize("path", [".", "prod"])
def test_a_forbidden_limit_is_removed_from_every_layer(tree, path):
    spec = {"containers": {"cpu": {"limit": {"presence": "forbidden"}}}}
    policy = {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": spec}
    resources = {"requests": {"cpu": "1"}, "limits": {"cpu": "1"}}
    tree.write(BASE | PATCHED["patches"] | {".policy.yaml": policy})
    tree.write({"base/api.yaml": deployment(app=resources)})
    tree.write({"prod/p.yaml": patch(app={"limits": {"cpu": "2"}})})

    done, _ = tree.fix(path, "--policy=.policy.yaml")

    assert done.exit_code == 0, done.stdout
    assert not tree.resources("prod")["api/app"].get("limits")


def test_defaults_in_a_base_leave_an_overlay_valid(tree):
    tree.write(BASE | PATCHED["patches"])
    tree.write({"base/api.yaml": deployment(app=None), "prod/p.yaml": patch(app=limit("256Mi"))})

    done, _ = tree.fix(".", "--strict")

    resources = tree.resources("prod")["api/app"]
    assert (done.exit_code, resources["limits"]["memory"]) == (0, "256Mi")
    assert resources["requests"].get("memory", "256Mi") == "256Mi"
    assert "ephemeral-storage limit 1Gi" in done.stdout


@pytest.mark.parametrize("way", ["patches", "patchesStrategicMerge", "transformer", "component"])
@pytest.mark.parametrize("alone", [False, True])
def test_a_patch_gets_no_defaults_to_override_its_base(tree, way, alone):
    [file] = [name for name in PATCHED[way] if name.endswith("/p.yaml")]
    tree.write(BASE | PATCHED[way] | {file: deployment(app=None, image="api:2")})

    tree.fix(file if alone else ".", "--strict")

    assert tree.resources("prod")["api/app"]["limits"]["memory"] == "256Mi"


def test_a_patch_outside_its_overlay_is_not_fixed_as_an_object(tree):
    tree.write(BASE | overlay(patches=[{"path": "../shared/p.yaml"}]))
    tree.write({"shared/p.yaml": deployment(app=None, image="api:2")})

    assert tree.fix("shared/p.yaml", "--strict")[1] == set()
    assert tree.fix(".", "--strict")[1] == set()


def test_a_typo_in_a_shared_base_is_reported_once(tree):
    tree.write(BASE | overlay("dev") | overlay() | {"base/api.yaml": deployment(app={"limit": {}})})

    [error] = tree.report(".")["errors"]

    assert (error["file"], error["cause"][-17:]) == ("base/api.yaml", "(in dev and prod)")


def test_a_linked_base_is_edited_where_it_lies(tree):
    tree.write(DENIED_BASE | overlay(base="linked"))
    (tree.top / "prod/linked").symlink_to("../base")

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"base/api.yaml"})


def test_generated_files_are_in_the_copy(tree):
    generator = {"name": "settings", "files": ["key=a.conf"], "envs": [".env"]}
    tree.write(DENIED_BASE | overlay(configMapGenerator=[generator]))
    tree.write({"prod/a.conf": "a", "prod/.env": "B=b\n"})

    assert tree.fix(".")[0].exit_code == 0


def test_capacity_fits_what_the_overlay_builds(tree):
    cluster = [clusters.node(memory="4Gi")]
    selector = [{"op": "add", "path": "/spec/template/spec/nodeSelector", "value": {"disk": "ssd"}}]
    tree.write(BASE | overlay(patches=[{"patch": text(patch(app=equal("2Gi")))}]))
    tree.write(overlay("ssd", patches=[{"patch": text(selector), "target": TARGET}]))

    def replicas(path):
        return clusters.report(cluster, "capacity", "--fit", path)["results"][0]["replicas"]

    assert (replicas("prod"), replicas("ssd")) == (2, 0)
