"""Findings in a chart point at the values that set them, and are fixed there."""

import json
import shutil
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from tests.builds.trees import CHART, UNEQUAL, equal, from_values, limit, template, text
from tests.check.running import check
from webhook.cli.main import main

WITH_RESOURCES = template(app=from_values("resources"))
SHOP = {
    "shop/Chart.yaml": CHART,
    "shop/values.yaml": f"# Sizes\n{text({'resources': UNEQUAL})}",
    "shop/templates/api.yaml": WITH_RESOURCES,
}


def with_values(values, **containers):
    return SHOP | {"shop/values.yaml": values, "shop/templates/api.yaml": template(**containers)}


def test_the_values_of_the_chart_are_reported_and_fixed(tree):
    tree.write(SHOP)

    assert tree.findings("shop") == [("shop/values.yaml", "memory: 256Mi")]
    assert tree.fix("shop")[0].exit_code == 0
    assert tree.read("shop/values.yaml") == SHOP["shop/values.yaml"].replace("256Mi", "1Gi")


@pytest.mark.parametrize("last", ["", "# Nothing yet\n", "replicas: 2\n"])
def test_the_last_values_file_is_fixed(tree, last):
    tree.write(SHOP | {"big.yaml": {"resources": limit("2Gi")}, "prod.yaml": last})
    values = "--values=big.yaml", "--values=prod.yaml"

    assert tree.findings("shop", *values) == [("big.yaml", "memory: 2Gi")]
    done, changed = tree.fix("shop", *values)

    assert (done.exit_code, changed) == (0, {"prod.yaml"})
    assert tree.read("prod.yaml") == last + text({"resources": {"requests": {"memory": "2Gi"}}})


@pytest.mark.parametrize("packaged", [False, True])
def test_subcharts_are_fixed_under_their_aliases(tree, packaged):
    aliases = [{"name": "db", "version": "1.0.0", "alias": each} for each in ("orders", "users")]
    tree.write(
        {
            "shop/Chart.yaml": yaml.safe_load(CHART) | {"dependencies": aliases},
            "shop/values.yaml": {"users": {"resources": limit("2Gi")}},
            "shop/charts/db/Chart.yaml": CHART.replace("shop", "db"),
            "shop/charts/db/values.yaml": {"resources": UNEQUAL},
            "shop/charts/db/templates/db.yaml": WITH_RESOURCES.replace(
                "api\n", "{{.Chart.Name}}\n"
            ),
        }
    )
    if packaged:
        subprocess.run(["helm", "package", "shop/charts/db", "-d", "shop/charts"], check=True)
        shutil.rmtree("shop/charts/db")
    else:
        assert [file for file, _ in tree.findings(".")] == [
            "shop/charts/db/values.yaml",
            "shop/values.yaml",
        ]

    done, changed = tree.fix(".")

    assert (done.exit_code, changed) == (0, {"shop/values.yaml"})
    assert tree.resources("shop") == {"orders/app": equal("1Gi"), "users/app": equal("2Gi")}


def test_a_preset_is_written_out_whole(tree):
    preset = {"requests": {"cpu": "1", "memory": "256Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
    either = (
        f"{{{{ if .Values.resources }}}}{from_values('resources')}{{{{ else }}}}%s{{{{ end }}}}"
    )
    tree.write(
        with_values("resourcesPreset: small\nresources: {}\n", app=either % json.dumps(preset))
    )

    assert tree.findings("shop") == [("shop/values.yaml", "resourcesPreset: small")]
    assert tree.fix("shop")[0].exit_code == 0
    assert tree.resources("shop")["api/app"] == preset | {"requests": {"cpu": "1", "memory": "1Gi"}}


def test_a_shared_default_is_fixed_where_it_is_set(tree):
    own = "{{ toJson (.Values.api.resources | default .Values.global.resources) }}"
    values = {"global": {"resources": UNEQUAL}, "api": {"resources": {}}}
    tree.write(with_values(values, app=own, log=from_values("global.resources")))

    assert tree.fix("shop")[0].exit_code == 0
    assert tree.read("shop/values.yaml") == text(values).replace("256Mi", "1Gi")


@pytest.mark.parametrize(
    ("low", "high", "unit", "fixed"),
    [("256Mi", "1Gi", "", "1Gi"), (256, 1024, "Mi", 1024), ("256", "1024", "Mi", "1024")],
)
def test_single_values_with_any_name(tree, low, high, unit, fixed):
    sides = {"requests": "{{ .Values.minMemory }}", "limits": "{{ .Values.maxMemory }}"}
    resources = json.dumps({side: {"memory": value + unit} for side, value in sides.items()})
    tree.write(with_values({"minMemory": low, "maxMemory": high}, app=resources))

    assert tree.fix("shop")[0].exit_code == 0
    assert tree.read("shop/values.yaml") == text({"minMemory": fixed, "maxMemory": high})


def test_a_list_is_overridden_as_a_whole(tree):
    workers = [{"name": "a", "resources": equal("2Gi")}, {"name": "b", "resources": UNEQUAL}]
    each = template("{{ .name }}", app="{{ toJson .resources }}")
    tree.write(SHOP | {"shop/values.yaml": {"workers": workers}, "prod.yaml": ""})
    tree.write(
        {"shop/templates/api.yaml": f"{{{{ range .Values.workers }}}}\n---\n{each}{{{{ end }}}}"}
    )

    assert tree.fix("shop", "--values=prod.yaml")[0].exit_code == 0
    assert tree.resources("shop", "-fprod.yaml") == {"a/app": equal("2Gi"), "b/app": equal("1Gi")}


@pytest.mark.parametrize("values", ["resources: {}\n", "resources:\n", "# resources: {}\n"])
def test_defaults_go_into_a_key_that_is_empty_or_commented_out(tree, values):
    tree.write(SHOP | {"shop/values.yaml": values})

    assert tree.fix("shop", "--strict")[0].exit_code == 0
    assert tree.resources("shop")["api/app"]["limits"]["memory"] == "512Mi"


def test_an_inherited_limit_is_removed_with_null(tree):
    spec = {"containers": {"cpu": {"limit": {"presence": "forbidden"}}}}
    policy = {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": spec}
    values = {"resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2, "memory": "1Gi"}}}
    tree.write(SHOP | {"shop/values.yaml": values, "policy.yaml": policy, "prod.yaml": ""})

    assert tree.fix("shop", "--values=prod.yaml", "--policy=policy.yaml")[0].exit_code == 0
    assert tree.read("prod.yaml") == "resources:\n  limits:\n    cpu: null\n"


def test_a_schema_that_rejects_markers_is_no_obstacle(tree):
    if b"--skip-schema" not in subprocess.check_output(["helm", "template", "--help"]):
        pytest.skip("it needs Helm 3.16")
    schema = {"enum": ["256Mi", "1Gi"]}
    for key in ("memory", "requests", "resources"):
        schema = {"type": "object", "properties": {key: schema}}
    tree.write(SHOP | {"shop/values.schema.json": json.dumps(schema)})

    assert tree.fix("shop")[0].exit_code == 0


def test_a_helm_that_cannot_skip_schemas_is_enough(tree):
    tree.write(SHOP | {"shop/values.yaml": ""})
    tree.only_programs(helm='case "$*" in *--skip-schema*) exit 1;; esac; exec "$REAL" "$@"')

    assert tree.fix("shop", "--strict")[0].exit_code == 0


def test_hard_coded_resources_are_named_and_the_rest_is_fixed(tree):
    hook = template("migrate", "  annotations: {helm.sh/hook: test}\n", app=json.dumps(UNEQUAL))
    tree.write(SHOP | {"shop/templates/tests/migrate.yaml": hook})

    done, changed = tree.fix("shop")

    assert (done.exit_code, changed) == (1, {"shop/values.yaml"})
    assert "not fixed: shop/templates/tests/migrate.yaml:12: the template hard-codes" in done.stdout


def test_a_key_is_kept_for_a_container_that_needs_no_fix(tree):
    agent = template("agent", "  namespace: kube-system\n", app=from_values("resources"))
    tree.write(SHOP | {"shop/templates/agent.yaml": agent})

    done, changed = tree.fix("shop")

    assert (done.exit_code, changed) == (1, set())
    assert "in Deployment agent, which needs another value" in done.stdout


def test_a_container_leaves_a_shared_key_for_its_own(tree):
    own = "{{ toJson (.Values.api.resources | default .Values.resources) }}"
    agent = template("agent", "  namespace: kube-system\n", app=from_values("resources"))
    tree.write(with_values({"resources": UNEQUAL, "api": {"resources": {}}}, app=own))
    tree.write({"shop/templates/agent.yaml": agent})

    assert tree.fix("shop")[0].exit_code == 0
    assert tree.resources("shop") == {"agent/app": UNEQUAL, "api/app": equal("1Gi")}


def test_an_empty_key_with_two_different_fallbacks_holds_up_no_other(tree):
    either = "{{ toJson (.Values.log.resources | default %s) }}"
    small = '(dict "requests" (dict "memory" "1Mi") "limits" (dict "memory" "2Mi"))'
    values = {"resources": UNEQUAL, "log": {"resources": {}}}
    containers = {"linux": either % ".Values.resources", "windows": either % small}
    tree.write(with_values(values, app=from_values("resources"), **containers))

    done, _ = tree.fix("shop")

    assert "log.resources." in done.stdout
    assert tree.resources("shop")["api/app"] == tree.resources("shop")["api/linux"] == equal("1Gi")


def test_random_values_and_checksums_do_not_stop_a_fix(tree):
    checksum = "  annotations: {checksum/values: {{ toJson .Values | sha256sum }}}\n"
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: {{ randAlpha 16 }}}}"
    api = template("api-{{ randAlpha 8 | lower }}", checksum, app=from_values("resources"))
    tree.write(SHOP | {"shop/templates/api.yaml": api, "shop/templates/secret.yaml": secret})

    done, changed = tree.fix("shop")

    assert (done.exit_code, changed) == (0, {"shop/values.yaml"})


def test_piped_output_points_at_its_template(tree):
    tree.write(SHOP)
    printed = subprocess.run(["helm", "template", "shop"], capture_output=True, check=True).stdout

    assert "--> shop/templates/api.yaml:11 in" in check("-", input=printed).stdout
    shutil.rmtree("shop")
    assert (
        "file=shop/templates/api.yaml,line=11"
        in check("-", "--format=github", input=printed).stdout
    )
    assert check("-", "--fix", input=printed).stdout_bytes == printed.replace(b"256Mi", b"1Gi")


def test_explain_names_the_template_and_the_build(tree):
    tree.write(SHOP)

    printed = CliRunner().invoke(main, ["explain", "shop"]).stdout

    assert printed.startswith("shop/templates/api.yaml:2: Deployment default/api (shop)")
