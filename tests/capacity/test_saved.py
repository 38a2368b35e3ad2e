"""`--from`, with files as people save them."""

import json
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.capacity.clusters import (
    as_list,
    error_line,
    installation,
    namespace,
    node,
    on_saved,
    owned_by,
    plimsoll,
    report,
    running,
    within,
    written,
)
from tests.support.apiserver import run
from tests.support.objects import container, deployment, limit_range, pod

SCRIPT = {"annotations": {"script": "items:\n- not an item\n"}}
PODS = [
    running("a", container(cpu="1/2", memory="1G/2G"), meta=SCRIPT | owned_by("ReplicaSet", "r")),
    running("b", container(cpu="250m/"), namespace="other"),
]
REST = [node(), namespace("shop"), namespace("other"), within("shop", deployment(pod()))]
CLUSTER = [*REST, *PODS]
JSON, YAML = (
    json.dumps(as_list(CLUSTER), indent=4),
    yaml.dump(json.loads(json.dumps(as_list(CLUSTER)))),
)


@pytest.fixture
def read(tmp_path):
    def read(*texts, command="capacity"):
        paths = [tmp_path / f"saved-{n}" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return plimsoll(command, *(f"--from={path}" for path in paths), "--format=json")

    return read


def typed(kind, objects):
    items = [{k: v for k, v in each.items() if k not in ("kind", "apiVersion")} for each in objects]
    return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": items})


FORMS = {
    "json": [JSON],
    "yaml": [YAML],
    "crlf": [YAML.replace("\n", "\r\n")],
    "bom": [JSON.encode("utf-8-sig")],
    "powershell": [YAML.replace("\n", "\r\n").encode("utf-16")],
    "documents": [yaml.dump_all(CLUSTER)],
    "lists-in-one-file": [f"{YAML}---\n{YAML}"],
    "appended-json": [json.dumps(as_list(REST)) + json.dumps(as_list(PODS))],
    "several-files": [json.dumps(as_list(REST)), typed("Pod", PODS), json.dumps(as_list([]))],
    "saved-twice": [JSON, YAML],
}


@pytest.mark.parametrize("command", ["audit", "capacity"])
@pytest.mark.parametrize("texts", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_report(read, command, texts):
    assert json.loads(read(*texts, command=command).stdout) == report(CLUSTER, command)


BAD = {
    "empty": ("", "it holds no Kubernetes objects"),
    "a-table": ("NAME   READY\napi    1/1\n", "it holds no Kubernetes objects"),
    "an-empty-list": (json.dumps(as_list([])), "it holds no Kubernetes objects"),
    "json-cut-short": (JSON[: len(JSON) // 2], "saved-0"),
    "yaml-cut-short": (YAML[: YAML.rindex("- apiVersion")], "this list is cut short"),
    "a-first-page": (
        json.dumps(as_list(CLUSTER) | {"metadata": {"continue": "x"}}),
        "this list is cut short",
    ),
    "a-tab": (
        YAML.replace("    name: b", "\tname: b"),
        f":{YAML[: YAML.index('    name: b')].count(chr(10)) + 1}: ",
    ),
    "a-misspelt-kind": (yaml.dump_all(CLUSTER).replace("kind: Pod", "kind: pod"), 'mean "Pod"?'),
    "no-nodes": (json.dumps(as_list(PODS)), "the input holds no nodes"),
    "no-name": (JSON.replace('"name": "b"', '"nome": "b"'), "missing required field `name`"),
    "wrong-type": (JSON.replace('"node-a"\n', "[]\n"), 'Pod "shop/a" cannot be read: Expected'),
    "a-pods-amount": (JSON.replace('"2G"', '"2GB"'), 'Pod "shop/a": its "memory" limit is "2GB"'),
    "a-nodes-amount": (JSON.replace('"4Gi"', '"-4Gi"'), 'Node "node-a": "memory" is -4Gi'),
    "nested": (JSON.replace('"Running"', "[" * 100_000 + "]" * 100_000), "saved-0"),
    "binary": (bytes(range(256)) * 9, "saved-0"),
}


@pytest.mark.parametrize(("text", "cause"), BAD.values(), ids=BAD)
def test_bad_input_is_one_line_and_no_report(read, text, cause):
    assert cause in error_line(read(text))


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    assert "No such file" in error_line(plimsoll("audit", "--from", tmp_path / "absent"))
    assert "Is a directory" in error_line(plimsoll("audit", "--from", tmp_path))


def test_what_seems_left_out_is_noted():
    def notes(*objects):
        return " ".join(report(objects, "capacity")["notes"])

    assert "holds no pods" in notes(node())
    assert 'only the pods of namespace "shop"' in notes(node(), PODS[0])
    assert "nothing to audit" in error_line(on_saved([node()], "audit"))
    assert "save namespaces too" in error_line(on_saved([*PODS, *installation()], "audit"))
    assert "ConfigMaps" in error_line(on_saved([*CLUSTER, installation()[0]], "audit"))


def test_the_kubernetes_package_is_not_imported(tmp_path):
    path = written(tmp_path, as_list([*CLUSTER, *installation()]))
    code = "from webhook.cli.main import main; main()"
    done = run(sys.executable, "-Ximporttime", "-c", code, "audit", "--from", path, check=False)
    assert "the live one" in done.stdout
    assert " kubernetes" not in done.stderr


def field_paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from field_paths(value[key], (*path, key))


WHOLE = [
    *CLUSTER,
    *installation(baseline=["shop"]),
    within("shop", limit_range({"max": {"cpu": 8}})),
]
ODD_VALUES = [
    None,
    True,
    -1,
    1.5,
    10**30,
    "",
    "0",
    "\x1b[31m",
    "\ud800",
    [],
    [None],
    {},
    {"a": None},
]


@settings(max_examples=settings().max_examples * 3)
@given(
    st.sampled_from(list(field_paths(WHOLE))),
    st.sampled_from(ODD_VALUES),
    st.sampled_from(["audit", "capacity", "capacity --node=node-a"]),
)
def test_no_odd_value_gives_a_traceback_or_reaches_the_terminal(path, odd, command):
    objects = holder = json.loads(json.dumps(WHOLE))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = odd

    done = on_saved(objects, *command.split())

    assert bool(done.stdout) or done.exit_code == 2
    assert "\x1b" not in done.output
