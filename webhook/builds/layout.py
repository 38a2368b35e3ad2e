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


def any_near_a_build(files: Iterable[str]) -> bool:
    """Whether a kustomization or a chart is beside or above any of these files."""
    one_per_folder = {os.path.dirname(file): file for file in files}.values()
    folders = {each for file in one_per_folder for each in folders_above(os.path.realpath(file))}
    return any(kustomization_in(folder) or is_chart(folder) for folder in folders)
