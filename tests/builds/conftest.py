import pytest

from tests.builds.trees import Tree, git
from tests.support.programs import require


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """An empty repository, which is the working directory."""
    require("kustomize", "conda-forge has it")
    require("helm", "conda-forge has it as kubernetes-helm")
    top = tmp_path / "repository"
    git("init", "--template=", top)
    monkeypatch.chdir(top)
    return Tree(top, tmp_path / "bin", monkeypatch)
