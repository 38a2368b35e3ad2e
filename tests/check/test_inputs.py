"""How `check` reads files as people save and type them."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.check.running import BARE, GOOD, ROOT, SHOP, UNEQUAL, check, json_report
from tests.manifests.texts import PIECES, paths, values
from tests.support.objects import (
    container,
    deployment,
    limit_range,
    pod,
    policy_document,
    review,
)
from webhook.kube.workloads import BUILT_IN

CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  versions:
"""
FIELD = "    - {name: resources, description: 'limit: 1GB, {{ x }}', template: {spec: {}}}\n"
EXPORTED = {
    "apiVersion": "v1",
    "kind": "List",
    "metadata": {"resourceVersion": ""},
    "items": [yaml.safe_load(UNEQUAL) | {"status": {"conditions": [{"status": "True"}]}}],
}
SAVED_FORMS = {
    "byte order mark": UNEQUAL.encode("utf-8-sig"),
    "CRLF": UNEQUAL.replace("\n", "\r\n"),
    "PowerShell": UNEQUAL.replace("\n", "\r\n").encode("utf-16"),
    "Latin-1 comment": f"# café\n{UNEQUAL}".encode("latin-1"),
    "empty documents": f"---\n# nothing\n---\n\n---\n{UNEQUAL}---\n",
    "tab after a colon": UNEQUAL.replace("memory: ", "memory:\t"),
    "anchor and merge": UNEQUAL.replace("cpu: 250m", "<<: &cpu {cpu: 250m}"),
    "kubectl get -o yaml": yaml.safe_dump(EXPORTED),
    "kubectl get -o json": json.dumps(EXPORTED, indent=4),
    "list of another name": json.dumps(EXPORTED | {"kind": "LIST"}),
    "typed list": json.dumps(
        {
            "apiVersion": "apps/v1",
            "kind": "DeploymentList",
            "items": [{key: EXPORTED["items"][0][key] for key in ("metadata", "spec")}],
        }
    ),
    "megabytes of CRDs": f"{CRD}{FIELD * 30_000}---\n{UNEQUAL}",
}


def without_lines(report):
    return json.loads(json.dumps(report), object_hook=lambda each: each | {"line": 0})


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_reads_like_the_clean_one(form):
    assert without_lines(json_report(SAVED_FORMS[form])) == without_lines(json_report(UNEQUAL))


def test_a_line_in_a_list_is_the_items_own():
    text = SAVED_FORMS["kubectl get -o yaml"]

    [violation] = json_report(text)["results"][0]["violations"]

    assert text.split("\n")[violation["line"] - 1].strip() == "memory: 256Mi"


def test_unquoted_numbers_are_quantities():
    text = UNEQUAL.replace("250m", "0.25").replace("256Mi", "1e9").replace("1Gi", "1_000_000_000")

    [result] = json_report(text)["results"]

    assert result["allowed"]
    assert result["containers"][0]["requests"]["cpu"] == "250m"


def test_a_bad_quantity_is_denied_at_its_line():
    [violation] = json_report(UNEQUAL.replace("1Gi", "1GB"))["results"][0]["violations"]

    assert (violation["rule"], violation["line"]) == ("valid-quantity", 16)
    assert violation["remedy"] == "write 1Gi or 1G"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "cause"),
    [
        ("limits:", "limit:", 15, 'resources.limit: unknown field; did you mean "limits"?'),
        ("requests:", "Requests:", 12, 'did you mean "requests"?'),
        ("resources:", "resource:", 11, 'did you mean "resources"?'),
        ("resources:", "ressources:", 11, 'did you mean "resources"?'),
        ("            limits:", "          limits:", 15, "belongs under a container's resources"),
        ("              memory: 1Gi", "            memory: 1Gi", 16, "belongs under resources.req"),
        ("          resources:", "        - resources:", 11, "has no name"),
        ("          resources:", "  resources:", 11, "spec.resources: misplaced field"),
        ("containers:", "container:", 8, 'did you mean "containers"?'),
        ("    spec:\n", "", 7, '"containers" belongs in the pod\'s spec'),
        ("template:", "templates:", 6, 'did you mean "template"?'),
        ("template:", "pod:", 5, "spec.template.spec.containers: is missing"),
        ("  memory: 1Gi", "- memory: 1Gi", 15, "limits: must be a mapping"),
        ("- name: app", "  name: app", 8, "containers: must be a list"),
        ("name: api", "name: 404", 4, 'metadata.name: is "404", but must be text'),
        ("kind: Deployment", "kind: deployment", 2, 'did you mean "Deployment"?'),
        ("apps/v1", "extensions/v1beta1", 1, "a Deployment needs apps/v1"),
        ("apiVersion:", "apiversion:", 1, "has no apiVersion"),
        ("kind:", "Kind:", 1, "has no kind"),
        ("kind:", "knd:", 1, 'has no kind; is "knd" a typo of it?'),
        ("api:1", "{{ .Values.image }}", 10, "render it first"),
        ("              cpu", "\t\tcpu", 13, "a tab is used for indentation"),
    ],
)
def test_a_typo_is_named_with_file_line_and_cause(write, right, wrong, line, cause):
    write("api.yaml", UNEQUAL.replace(right, wrong))

    done = check("api.yaml")

    assert done.exit_code == 2
    assert done.stdout.startswith(f"error: api.yaml:{line}: ")
    assert cause in done.stdout.split("\n")[0]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (pod(volumes=[{"name": "a", "emptyDir": {"sizelimit": "1Gi"}}]), '"sizeLimit"?'),
        (pod(volumes=[{"name": "a", "emptyDir": {}, "sizeLimit": "1Gi"}]), "under emptyDir"),
        (limit_range("defaultRequests: {cpu: 1}"), '"defaultRequest"?'),
        (limit_range("max: {cpu: 1GB}"), "not a quantity"),
        ([pod()], "kind: List"),
    ],
)
def test_typos_outside_containers_are_named(written, cause):
    [error] = json_report(json.dumps(written))["errors"]

    assert cause in error["cause"]


def test_no_real_field_or_kind_is_taken_for_a_typo():
    from kubernetes import client

    def fields(model):
        return dict.fromkeys(model.attribute_map.values())

    volume = fields(client.V1Volume) | {"emptyDir": fields(client.V1EmptyDirVolumeSource)}
    app = fields(client.V1Container) | container(resources=fields(client.V1ResourceRequirements))
    written = pod(**fields(client.V1PodSpec) | {"containers": [app], "volumes": [volume]})
    owner = deployment(written)
    for model in (client.V1DeploymentSpec, client.V1StatefulSetSpec, client.V1JobSpec):
        owner["spec"] = fields(model) | owner["spec"]
    models = (getattr(client, name) for name in client.models.__all__ if name.startswith("V1"))
    kinds = {each.__name__[2:] for each in models if "kind" in fields(each)}
    kinds = kinds - {each.kind for each in BUILT_IN} | {"Template", "DeploymentConfig"}
    versions = dict.fromkeys(kinds, "v1") | {"RuntimeClass": "node.k8s.io/v1"}

    report = json_report([owner, *({"apiVersion": versions[each], "kind": each} for each in kinds)])

    assert (len(kinds) > 100, len(report["results"]), report["errors"]) == (True, 1, [])


def test_bad_input_does_not_hide_the_rest(write):
    write("a.yaml", "a: [")
    write("b.yaml", f"b: [\n---\n{UNEQUAL}")

    done = check("a.yaml", "absent.yaml", "b.yaml", "--format=json")

    report = json.loads(done.stdout)
    assert done.exit_code == 2
    assert sorted(each["file"] for each in report["errors"]) == ["a.yaml", "absent.yaml", "b.yaml"]
    assert [each["file"] for each in report["results"]] == ["b.yaml"]


def test_a_folder_gives_each_manifest_once_and_nothing_hidden(write):
    for name in ("app/b.YML", "app/deep/a.yaml", "app/.git/c.yaml", "app/._b.yaml", "app/d.txt"):
        write(name, GOOD)

    report = json.loads(check("app", "./app/b.YML", "--format=json").stdout)

    assert [each["file"] for each in report["results"]] == ["app/b.YML", "app/deep/a.yaml"]


@pytest.mark.parametrize(
    ("path", "status"), [("values.yaml", 0), ("settings", 0), ("empty", 2), ("-", 2)]
)
def test_nothing_to_check_is_reported(write, path, status):
    write("values.yaml", "replicas: 1\n")
    write("settings/map.yaml", "apiVersion: v1\nkind: ConfigMap\n")
    write("empty/notes.txt", "")

    done = check(path, input="")

    assert done.exit_code == status
    assert "nothing to check" in done.stdout


def test_namespaces_and_limit_ranges_count_for_every_file(write):
    strict = {"name": "prod", "match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}}
    write("policy", json.dumps(policy_document({"overrides": [strict | {"qos": ["Guaranteed"]}]})))
    namespace = {"name": "shop", "labels": {"tier": "prod"}}
    write("a.yaml", BARE)
    write("y.json", json.dumps(limit_range("default: {memory: 64Mi}")))
    write("z.json", json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}))

    done = check(".", "--policy=policy", "--namespace=shop", "--format=json")

    [result] = json.loads(done.stdout)["results"]
    assert result["containers"][0]["limits"]["memory"] == "64Mi"
    assert [each["rule"] for each in result["violations"]] == ["qos"]


def test_a_policy_among_the_files_is_not_used():
    report = json_report([policy_document({"extends": "none"}), yaml.safe_load(UNEQUAL)])

    assert not report["allowed"]
    assert "--policy" in report["notes"][0]


def test_an_excluded_namespace_is_noted():
    report = json_report(UNEQUAL, "-n", "kube-system")

    assert report["allowed"]
    assert "exclude namespace kube-system" in report["notes"][0]


BAD = pod(container(memory="1G/2G"))


@pytest.mark.parametrize(
    ("written", "allowed"),
    [
        pytest.param(review(pod()), [True], id="gets defaults"),
        pytest.param(review(BAD), [False], id="create"),
        pytest.param(review(BAD, BAD), [], id="pod update"),
        pytest.param(review(BAD, pod(), sub_resource="resize"), [False], id="resize"),
        pytest.param(review(deployment(BAD), deployment(BAD)), [True], id="no worse"),
        pytest.param(review(deployment(BAD), deployment(pod())), [False], id="worse"),
    ],
)
def test_a_review_follows_the_table_of_operations(written, allowed):
    report = json_report([written])

    assert [each["allowed"] for each in report["results"]] == allowed
    assert all(each["namespace"] == "shop" for each in report["results"])
    assert report["errors"] == []


@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").iterdir()), ids=lambda p: p.stem)
def test_each_example_case_exits_as_it_expects(case):
    assert check(case).exit_code == ("# expect: denied" in case.read_text())


FORMATS = st.sampled_from(["--format=text", "--format=json", "--format=sarif", "--format=github"])
VALID_OBJECTS = [
    *yaml.safe_load_all((SHOP / "web.yaml").read_text()),
    pod(
        volumes=[{"name": "a", "emptyDir": {"sizeLimit": "1Gi"}}], resources={"limits": {"cpu": 1}}
    ),
    review(deployment(BAD), deployment(pod())),
    limit_range("max: {cpu: 1}"),
    policy_document(),
    EXPORTED,
]


@given(st.sampled_from(VALID_OBJECTS), st.data(), values, FORMATS, st.booleans())
def test_any_value_in_any_field_gets_a_report(valid, data, value, form, fix):
    written = json.loads(json.dumps(valid))
    fields = dict(paths(written))
    path = data.draw(st.sampled_from(list(fields)[1:]))
    fields[path[:-1]][path[-1]] = value

    done = check("-", form, "--fix" if fix else "--strict", input=json.dumps(written, indent=1))

    assert done.exit_code in (0, 1, 2)


@given(st.sampled_from(sorted(SHOP.iterdir())), st.data(), FORMATS)
def test_a_damaged_file_is_fixed_once_or_left_alone(file, data, form):
    text = file.read_text()
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(text)))
        text = (
            text[:at]
            + data.draw(st.sampled_from(PIECES))
            + text[at + data.draw(st.integers(0, 3)) :]
        )

    once = check("-", "--fix", form, input=text.encode()).stdout_bytes

    assert check("-", "--fix", input=once).stdout_bytes == once
    assert len(json_report(once)["errors"]) == len(json_report(text.encode())["errors"])


@pytest.mark.parametrize("neighbour", ["", CRD + FIELD * 1000], ids=["alone", "beside-80-KiB"])
@pytest.mark.parametrize(
    ("field", "exit_code"),
    [
        pytest.param("args: [cp, a, host:]", 0, id="colon-ends-a-value"),
        pytest.param("args: [--listen, :8080]", 2, id="colon-starts-a-value"),
        pytest.param("resources:\n      requests: {memory: 1Gi #, cpu: 500m}", 2, id="comment"),
    ],
)
def test_a_file_is_read_alike_whatever_is_beside_it(write, neighbour, field, exit_code):
    header = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n"
    write("pod.yaml", f"{header}  - name: app\n    image: a\n    {field}\n")
    write("crds.yaml", neighbour)

    done = check(".", "--format=json")

    report = json.loads(done.stdout)
    assert done.exit_code == exit_code
    assert [each["file"] for each in report["errors"] + report["results"]] == ["pod.yaml"]


@pytest.mark.parametrize("name", ["my team", "Shop", "shop-", "a.b", "a" * 64, "${NAMESPACE}"])
def test_an_invalid_namespace_is_named_and_its_workload_still_checked(name):
    report = json_report(GOOD.replace("name: api\n", f"name: api\n  namespace: {name}\n"))

    [note] = report["notes"]
    assert note.startswith(f'namespace "{name}" is not a valid name')
    assert (report["errors"], len(report["results"])) == ([], 1)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(UNEQUAL, id="yaml"),
        pytest.param(json.dumps(yaml.safe_load(UNEQUAL), indent=2), id="json"),
        pytest.param(UNEQUAL.replace("image: api:1", "image: a: b"), id="invalid-yaml"),
        pytest.param('{"a": 1,\n"b": 2\n"c": 3}', id="invalid-json"),
    ],
)
def test_cr_line_endings_give_the_same_report(text):
    assert (
        check("-", input=text.replace("\n", "\r").encode()).stdout == check("-", input=text).stdout
    )
