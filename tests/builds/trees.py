"""Small repositories of overlays and charts, and what the real programs make of them."""

import json
import os
import shutil
import subprocess

import yaml

from tests.check.running import check

UNEQUAL = {"requests": {"memory": "256Mi"}, "limits": {"memory": "1Gi"}}
CHART = "{apiVersion: v2, name: shop, version: 1.0.0}\n"


def equal(memory):
    return {"requests": {"memory": memory}, "limits": {"memory": memory}}


def limit(memory):
    return {"limits": {"memory": memory}}


def deployment(name="api", *, labels=None, image="api:1", **resources):
    """With a container for each keyword. Without an image, it is a patch."""
    containers = [
        {"name": key}
        | ({"image": image} if image else {})
        | ({"resources": value} if value else {})
        for key, value in resources.items()
    ]
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name} | ({"labels": labels} if labels else {}),
        "spec": {"template": {"spec": {"containers": containers}}},
    }


def patch(name="api", **resources):
    return deployment(name, image=None, **resources)


def template(name="api", extra="", **resources):
    """With a container for each keyword, whose resources are that template expression."""
    containers = "".join(
        f"        - name: {key}\n          image: api:1\n          resources: {value}\n"
        for key, value in resources.items()
    )
    return (
        f"apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n{extra}"
        f"spec:\n  template:\n    spec:\n      containers:\n{containers}"
    )


def from_values(key):
    return f"{{{{ toJson .Values.{key} }}}}"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True

    def represent_str(self, data):
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def text(value):
    return value if isinstance(value, str) else yaml.dump(value, Dumper=_Dumper, sort_keys=False)


def git(*arguments):
    who = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *who, *arguments], check=True, capture_output=True)


class Tree:
    def __init__(self, top, bin_folder, monkeypatch):
        self.top, self._bin, self._monkeypatch = top, bin_folder, monkeypatch

    def write(self, files):
        for name, content in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text(text(content))

    def read(self, name):
        return (self.top / name).read_text()

    def files(self):
        found = (file for file in self.top.rglob("*") if file.is_file())
        return {str(file.relative_to(self.top)): file.read_bytes() for file in found}

    def report(self, *arguments):
        return json.loads(check(*arguments, "--format=json").stdout)

    def findings(self, *arguments):
        """For each error, its file and the text of its line."""
        [run] = json.loads(check(*arguments, "--format=sarif").stdout)["runs"]
        places = [
            each["locations"][0]["physicalLocation"]
            for each in run["results"]
            if each["level"] == "error"
        ]
        lines = [(at["artifactLocation"]["uri"], at["region"]["startLine"]) for at in places]
        return [(file, self.read(file).split("\n")[line - 1].strip()) for file, line in lines]

    def fix(self, *arguments):
        """The outcome of `--fix`, and the files that differ afterwards."""
        before = self.files()
        done = check(*arguments, "--fix")
        return done, {name for name, data in self.files().items() if before.get(name) != data}

    def resources(self, folder, *flags):
        """Of each container, by `WORKLOAD/CONTAINER`, straight from kustomize or helm."""
        is_chart = (self.top / folder / "Chart.yaml").exists()
        command = ["helm", "template"] if is_chart else ["kustomize", "build"]
        printed = subprocess.run([*command, folder, *flags], capture_output=True, check=True).stdout
        return {
            f"{each['metadata']['name']}/{container['name']}": container.get("resources")
            for each in yaml.safe_load_all(printed)
            if each and "template" in each.get("spec", {})
            for container in each["spec"]["template"]["spec"]["containers"]
        }

    def only_programs(self, **scripts):
        """Leaves only these on PATH. In a script, $REAL is the program itself."""
        self._bin.mkdir(exist_ok=True)
        path = os.environ["PATH"]
        for name, script in scripts.items():
            lines = f"#!/bin/sh\nPATH='{path}'\nREAL='{shutil.which(name)}'\n{script}\n"
            (self._bin / name).write_text(lines)
            (self._bin / name).chmod(0o755)
        self._monkeypatch.setenv("PATH", str(self._bin))
