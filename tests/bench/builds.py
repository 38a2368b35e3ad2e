"""`plimsoll check` on a tree of overlays and charts, beside the renderers alone."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from tests.bench.files import deployments
from tests.builds.trees import CHART, UNEQUAL, deployment, from_values, limit, patch, template, text
from tests.support.served import PLIMSOLL

BASES, OVERLAYS_PER_BASE, CHARTS, RUNS = 10, 5, 10, 3
_RESOURCES = re.compile(r" {10}resources:\n(?: {12}.*\n)+")


def check_timings(folder):
    """`{command: seconds}` that a user waits: the best of some runs, taken in turns."""
    renderers = _write_tree(folder)
    report = subprocess.run([PLIMSOLL, "check", "--format=json", folder], capture_output=True)
    assert len({each["build"] for each in json.loads(report.stdout)["results"]}) == len(renderers)
    cases = {
        "The renderers, one after another": renderers,
        "`plimsoll check`": [[PLIMSOLL, "check", folder]],
    }
    runs = [{case: _seconds(commands) for case, commands in cases.items()} for _ in range(RUNS)]
    return {case: min(run[case] for run in runs) for case in cases}


def fix_renders(folder):
    """`{containers: {program: how often --fix runs it}}`, for one overlay and one chart."""
    log = folder / "log"
    for program in ("kustomize", "helm"):
        script = f'#!/bin/sh\necho {program} >> "{log}"\nexec "{shutil.which(program)}" "$@"\n'
        _write(folder, {f"bin/{program}": script})
        (folder / "bin" / program).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    counts = {}
    for count in (1, 10, 100):
        names = [f"c{index}" for index in range(count)]
        keys = {name: from_values(f"{name}.resources") for name in names}
        files = {
            "base/kustomization.yaml": {"resources": ["api.yaml"]},
            "base/api.yaml": deployment(**dict.fromkeys(names, UNEQUAL)),
            "prod/kustomization.yaml": {"resources": ["../base"]},
            "chart/Chart.yaml": CHART,
            "chart/values.yaml": {name: {"resources": UNEQUAL} for name in names},
            "chart/templates/api.yaml": template(**keys),
        }
        _write(tree := folder / str(count), files)
        log.write_text("")
        command = [PLIMSOLL, "check", "--fix", tree]
        subprocess.run(command, env=environment, capture_output=True, check=True)
        counts[count] = {name: log.read_text().count(name) for name in ("kustomize", "helm")}
    return counts


def _write_tree(folder):
    """Three Deployments in each base and chart, most of them denied. Returns the renderers."""
    (folder / ".git").mkdir()
    workloads = enumerate(deployments(3 * (BASES + CHARTS)))
    renderers = []
    for app in range(BASES):
        own = {f"service-{index}": written for index, written in (next(workloads) for _ in "abc")}
        files = {f"base/{name}.yaml": written for name, written in own.items()}
        files["base/kustomization.yaml"] = {"resources": [f"{name}.yaml" for name in own]}
        name = next(iter(own))
        for stage in range(OVERLAYS_PER_BASE):
            files[f"stage-{stage}/size.yaml"] = patch(name, **{name: limit(f"{stage + 1}Gi")})
            files[f"stage-{stage}/kustomization.yaml"] = {
                "resources": ["../base"],
                "namePrefix": f"stage-{stage}-",
                "patches": [{"path": "size.yaml", "target": {"name": name}}],
            }
            renderers.append(["kustomize", "build", folder / f"app-{app}/stage-{stage}"])
        _write(folder / f"app-{app}", files)
    for chart in range(CHARTS):
        files = {"Chart.yaml": CHART, "values.yaml": {"resources": UNEQUAL}}
        for index, written in (next(workloads) for _ in "abc"):
            expression = f"          resources: {from_values('resources')}\n"
            files[f"templates/{index}.yaml"] = _RESOURCES.sub(expression, written)
        _write(folder / f"chart-{chart}", files)
        renderers.append(["helm", "template", folder / f"chart-{chart}"])
    return renderers


def _write(folder: Path, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text(content))


def _seconds(commands):
    start = time.perf_counter()
    for command in commands:
        done = subprocess.run(command, capture_output=True)
        assert done.stdout, done.stderr
    return time.perf_counter() - start
