"""The wheel and the git URL, each installed outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import click
import pytest
import yaml

from tests.check.running import GOOD, ROOT, UNEQUAL
from tests.support import served
from tests.support.apiserver import run
from tests.support.programs import require

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = (require("git", "install it"), "-C", source)
    run(*git, "init")
    run(*git, "add", ".")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, *author, "commit", "--no-gpg-sign", "--message=test")
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", autouse=True)
def no_python_path():
    """It could lead back to the checkout."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module", params=[wheel, git_url])
def plimsoll(request, tmp_path_factory):
    """The command, in a new environment that borrows only our dependencies: nothing is fetched."""
    source, environment = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("venv")
    shutil.copytree(ROOT / "webhook", source / "webhook")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(environment)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(click.__file__).parents[1]))
    flags = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(*PIP, "--python", environment / "bin/python", "install", *flags, request.param(source))
    shutil.rmtree(source)
    found = run(environment / "bin/python", "-P", "-c", "import webhook; print(webhook.__file__)")
    assert found.stdout.startswith(str(packages))
    return environment / "bin/plimsoll"


def test_check_as_the_pre_commit_hook_runs_it(plimsoll, tmp_path):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = hook["entry"].split()
    (tmp_path / "api.yaml").write_text(UNEQUAL)
    command = [plimsoll.with_name(program), *arguments, "api.yaml"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 1
    assert "api.yaml:14" in done.stdout


def test_the_audits_page_has_its_styles_and_scripts(plimsoll):
    command = [plimsoll, "audit", "--from=-", "--format=html"]

    done = subprocess.run(command, input=GOOD, capture_output=True, encoding="utf-8", check=True)

    reports = ROOT / "webhook/reports"
    for asset in (reports / "styles/base.css", *ROOT.glob("webhook/audit/page/assets/*.*s")):
        assert asset.read_text("utf-8") in done.stdout


def test_serve_with_its_playground(plimsoll, tmp_path, monkeypatch):
    monkeypatch.setattr(served, "PLIMSOLL", plimsoll)

    with served.Served(tmp_path) as server:
        url = server.urls["dry_run"]
        assert server.http.post(f"{url}/dry-run", content=GOOD).json()["allowed"]
        assert "Plimsoll playground" in server.http.get(url).text
        for page in (ROOT / "webhook/server/dryrun/playground").glob("*.*s"):
            assert server.http.get(f"{url}/{page.name}").content == page.read_bytes()
