"""The files that make a folder a build. Every `check` imports this, so it stays light."""

import os
from collections.abc import Iterable, Iterator

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"


def kustomization_in(folder: str) -> str | None:
    paths = (os.path.join(folder, name) for name in KUSTOMIZATION_FILES)
    return next(filter(os.path.isfile, paths), None)


def is_chart(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, CHART_FILE))


def is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def folders_above(path: str) -> Iterator[str]:
    """From the folder that holds an absolute path, up to the top of its repository or disk."""
    while (folder := os.path.dirname(path)) != path:
        yield folder
        if is_repository(folder):
            return
        path = folder


def in_real_folder(file: str) -> str:
    """Resolves links in the folder only: a linked file belongs to the build that links to it."""
    folder, name = os.path.split(file)
    return os.path.join(os.path.realpath(folder), name)


def any_near_a_build(files: Iterable[str]) -> bool:
    """Whether a kustomization or a chart is beside or above any of these files."""
    return any(kustomization_in(folder) or is_chart(folder) for folder in _all_above(files))


def any_in_a_kustomize_repository(files: Iterable[str]) -> bool:
    """Whether a kustomization is anywhere in their Git repository. This has to search it."""
    tops = filter(is_repository, _all_above(files))
    return any(folder for top in tops for folder in kustomization_folders(top))


def kustomization_folders(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in (".git", "node_modules")]
        if any(name in names for name in KUSTOMIZATION_FILES):
            yield folder


def _all_above(files: Iterable[str]) -> set[str]:
    one_per_folder = {os.path.dirname(file): file for file in files}.values()
    return {folder for file in one_per_folder for folder in folders_above(in_real_folder(file))}
