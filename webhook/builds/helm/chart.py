"""Renders a chart with the user's own helm."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property

from webhook.builds import programs
from webhook.builds.build import Build, Relocate, Rendering
from webhook.builds.helm.origins import ChartOrigins
from webhook.builds.helm.release import Release
from webhook.builds.helm.values import ChartValues
from webhook.builds.source_files import SourceFiles
from webhook.errors import InputError


class Chart(Build):
    def __init__(self, folder: str, name: str, release: Release, sources: SourceFiles) -> None:
        self.folder = folder
        self.name = name
        self.release = release
        self.sources = sources
        self._values_files = [os.path.abspath(file) for file in release.values_files]

    @cached_property
    def files(self) -> set[str]:
        found, seen = set(self._values_files), set()
        for folder, subfolders, names in os.walk(self.folder, followlinks=True):
            found.update(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))
            real = os.path.realpath(folder)
            subfolders[:] = [] if real in seen else [name for name in subfolders if name != ".git"]
            seen.add(real)
        return found

    @cached_property
    def values(self) -> ChartValues:
        return ChartValues(self.folder, self._values_files, self.sources)

    def render(self, relocate: Relocate = str) -> Rendering:
        if not shutil.which("helm"):
            raise InputError("helm is not on PATH; install it to render this chart")
        try:
            return self._template(relocate)
        except InputError as error:
            if "missing in charts/" in error.cause:
                remedy = f"run `helm dependency build {self.sources.name(self.folder)}`"
            else:
                remedy = "correct the chart, or give the values that it needs with --values"
            raise type(error)(f"{error.cause}; {remedy}") from error

    def render_with(self, values: bytes, flags: Sequence[str]) -> Rendering:
        """Render with one more values file, given as text, which overrides all others."""
        return self._template(str, [*flags, "--values=-"], values)

    def origins(self, rendering: Rendering) -> ChartOrigins:
        return ChartOrigins(rendering, self.values, self.render_with)

    def _template(
        self, relocate: Relocate, flags: Sequence[str] = (), stdin: bytes = b""
    ) -> Rendering:
        # helm reads --values as CSV, so the quotes keep a comma in a path from splitting it.
        quoted = ['"{}"'.format(relocate(file).replace('"', '""')) for file in self._values_files]
        command = [
            *("helm", "template", f"--namespace={self.release.namespace}"),
            *(f"--values={file}" for file in quoted),
            *flags,
            *("--", self.release.name, relocate(self.folder)),
        ]
        return Rendering(self, programs.run(command, stdin))
