"""A fix that would do more than it should is not written."""

import json

import pytest

from tests.builds.test_charts import SHOP
from tests.builds.test_overlays import BASE, DENIED_BASE, PATCHED, overlay
from tests.builds.trees import UNEQUAL, deployment, equal, from_values, limit, patch, template, text
from tests.check.running import check
from webhook.manifests import editor

SMALL = overlay(patches=[{"patch": text(patch(app=limit("256Mi")))}])
REQUEST = "spec.template.spec.containers.0.resources.requests.memory"


def config_map(value):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "a"},
        "data": {"a": value},
    }


def replaced(source, target):
    replacement = {
        "source": {"kind": source[0], "fieldPath": source[1]},
        "targets": [{"select": {"kind": target[0]}, "fieldPaths": [target[1]]}],
    }
    fields = {"resources": ["../base", "a.yaml"], "replacements": [replacement]}
    return DENIED_BASE | {"prod/kustomization.yaml": fields, "prod/a.yaml": config_map("512Mi")}


def chart_that_prints(expression):
    return SHOP | {"shop/templates/a.yaml": text(config_map("X")).replace("X", expression)}


REFUSED = {
    "overlay-elsewhere-becomes-invalid": (
        DENIED_BASE | SMALL,
        ["base"],
        "in prod Deployment api would be refused",
    ),
    "overlay-elsewhere-is-broken": (
        DENIED_BASE | overlay(patches=[{"path": "gone"}]),
        ["base"],
        "in prod it does not render",
    ),
    "overlay-is-outside-the-paths": (
        DENIED_BASE | PATCHED["patches"],
        ["base/api.yaml"],
        "name that folder too",
    ),
    "replacement-sets-it": (
        replaced(("ConfigMap", "data.a"), ("Deployment", REQUEST)),
        ["."],
        "is set somewhere else",
    ),
    "replacement-copies-it": (
        replaced(("Deployment", REQUEST), ("ConfigMap", "data.a")),
        ["."],
        "data.a of ConfigMap a would change too",
    ),
    "other-values-file": (
        SHOP | {"shop/values-dev.yaml": {"resources": limit("256Mi")}},
        ["shop"],
        'with values-dev.yaml resources.requests.memory of "app" in Deployment api would change',
    ),
    "template-copies-it": (
        chart_that_prints("{{ .Values.resources.requests.memory }}"),
        ["shop"],
        "data.a of ConfigMap a, which would change with it",
    ),
    "template-derives-from-it": (
        chart_that_prints("x{{ len .Values.resources.requests.memory }}"),
        ["shop"],
        "data.a of ConfigMap a would change too",
    ),
    "schema-forbids-it": (
        SHOP
        | {"shop/values.schema.json": json.dumps({"not": {"const": {"resources": equal("1Gi")}}})},
        ["shop"],
        "would no longer render",
    ),
}


@pytest.mark.parametrize(("files", "paths", "words"), REFUSED.values(), ids=REFUSED)
def test_nothing_is_written_and_the_message_says_why(tree, files, paths, words):
    tree.write(files)

    done, changed = tree.fix(*paths)

    assert (done.exit_code, changed) == (1, set())
    assert words in done.stdout


def test_an_overlay_elsewhere_may_inherit_the_fix(tree):
    tree.write(DENIED_BASE | overlay())

    done, changed = tree.fix("base")

    assert (done.exit_code, changed) == (0, {"base/api.yaml"})


def test_an_overlay_that_another_builds_on_stays_valid(tree):
    own = [{"patch": text(patch(app=equal("2Gi")))}]
    tree.write(DENIED_BASE | SMALL | overlay("prod-eu", "../prod", patches=own) | overlay("dev"))

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"dev/kustomization.yaml"})


def test_two_charts_write_one_key_of_an_empty_file_once(tree):
    tree.write(SHOP | {f"other{name[4:]}": content for name, content in SHOP.items()})
    tree.write({"prod.yaml": ""})

    assert tree.fix(".", "--values=prod.yaml")[0].exit_code == 0
    assert tree.read("prod.yaml") == text({"resources": {"requests": {"memory": "1Gi"}}})


def test_no_request_is_cut_in_an_overlay_elsewhere(tree):
    tree.write(BASE | {"base/api.yaml": deployment(app=None)})
    tree.write(overlay(patches=[{"patch": text(patch(app={"limits": {"cpu": "2"}}))}]))

    done, changed = tree.fix("base", "--strict")

    assert (done.exit_code, changed) == (1, set())
    assert "cpu request cut from 2 to 100m" in " ".join(done.stdout.split())


def test_no_limit_is_cut_in_an_overlay_elsewhere(tree):
    limits = [{"type": "Container", "default": {"memory": "2Gi"}}]
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}}
    tree.write(BASE | {"base/api.yaml": deployment(app=None)})
    tree.write({"prod/kustomization.yaml": {"resources": ["../base", "range.yaml"]}})
    tree.write({"prod/range.yaml": limit_range | {"spec": {"limits": limits}}})

    done, changed = tree.fix("base", "--strict")

    assert (done.exit_code, changed) == (1, set())
    assert "memory limit cut from 2Gi to 512Mi" in done.stdout


def test_an_overlay_that_cannot_be_fixed_holds_up_no_other(tree):
    tree.write(REFUSED["replacement-copies-it"][0] | overlay("dev") | SHOP)

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, {"dev/kustomization.yaml", "shop/values.yaml"})


def test_diff_writes_nothing(tree):
    tree.write(DENIED_BASE | overlay() | SHOP)
    before = tree.files()

    done = check(".", "--diff")

    assert tree.files() == before
    assert [line for line in done.stdout.split("\n") if line.startswith("+++")] == [
        "+++ base/api.yaml",
        "+++ shop/values.yaml",
    ]


def test_files_that_were_proved_together_are_written_together(tree):
    tree.write(DENIED_BASE | overlay("dev") | PATCHED["patches"])
    (tree.top / "prod/p.yaml").chmod(0o444)

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (1, set())


def test_an_interruption_puts_the_files_back(tree, monkeypatch):
    tree.write(DENIED_BASE | overlay("dev") | PATCHED["patches"])
    write_file = editor.write_file

    def interrupted(path, data, *, was):
        if path == "prod/p.yaml":
            raise KeyboardInterrupt
        write_file(path, data, was=was)

    monkeypatch.setattr(editor, "write_file", interrupted)

    assert tree.fix(".")[1] == set()


def test_more_containers_take_no_more_renders(tree):
    log = tree.top.parent / "renders"
    script = f'echo >> {log}; exec "$REAL" "$@"'
    tree.only_programs(helm=script, kustomize=script)

    def renders(count):
        names = [f"c{index}" for index in range(count)]
        tree.write(SHOP | BASE | overlay())
        tree.write(
            {
                "base/api.yaml": deployment(**dict.fromkeys(names, UNEQUAL)),
                "shop/values.yaml": {name: {"resources": UNEQUAL} for name in names},
                "shop/templates/api.yaml": template(
                    **{n: from_values(f"{n}.resources") for n in names}
                ),
            }
        )
        log.write_text("")
        assert tree.fix(".")[0].exit_code == 0
        return len(log.read_text())

    assert renders(1) == renders(20)
