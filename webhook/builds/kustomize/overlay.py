"""Builds a kustomization with the user's own kustomize."""

import os
import shutil
from pathlib import Path

import yaml

from webhook.builds import programs
from webhook.builds.build import Build, NeedsSetupError, Relocate, Rendering
from webhook.builds.copies import copy_of
from webhook.builds.fields import mapping_at
from webhook.builds.kustomize.edits import plan_overlay_edits
from webhook.builds.kustomize.helm_guard import REFUSAL, guard_flag
from webhook.builds.kustomize.kustomization import Kustomization, with_fields
from webhook.builds.kustomize.layers import RenderedOverlay
from webhook.builds.repository import CONFIG_FILE
from webhook.builds.sources import SourceFiles, kustomization_in, path_in
from webhook.errors import InputError
from webhook.manifests.reader import first_document

# What kustomize says when a build needs more than its default permissions.
_SETUP = {
    REFUSAL: "its helmCharts could load a plugin, pass helm a flag, or write outside the build; "
    "build it yourself, and pipe it to `plimsoll check -`",
    "--enable-helm": f"it has helmCharts; allow them under `builds` in {CONFIG_FILE}",
    "security; file": f"it reads outside its folder; allow that under `builds` in {CONFIG_FILE}",
    "plugins disabled": "it needs a plugin; build it yourself, and pipe it to `plimsoll check -`",
}


class Overlay(Build):
    plan = staticmethod(plan_overlay_edits)

    def __init__(self, kustomization: Kustomization, sources: SourceFiles) -> None:
        folder = kustomization.folder
        listed = (path_in(folder, each) for each in kustomization.added.get("resources", ()))
        entries = [kustomization.file, *(kustomization_in(each) or each for each in listed)]
        super().__init__(folder, sources, entries)
        self.kustomization = kustomization
        self.flags: list[str] = []

    @property
    def files(self) -> set[str]:
        return self.kustomization.files

    def render(self, relocate: Relocate = str) -> Rendering:
        kustomization, pulls_charts = self.kustomization, "--enable-helm" in self.flags
        if not (kustomization.added or pulls_charts):
            return self._build(relocate(self.folder))
        # In a copy, since the kustomization is rewritten, and charts are pulled into its folder.
        files = [relocate(file) for file in (self.folder, *self.files)]
        with copy_of(files, {}) as again:
            file = Path(again(relocate(kustomization.file)))
            fields = first_document(file.read_bytes(), "").value if file.exists() else None
            fields = with_fields(mapping_at(fields), kustomization.added)
            # Not JSON: kustomize cannot read the pair of escapes that it has for an emoji.
            file.write_text(yaml.safe_dump(fields, default_style='"', sort_keys=False))
            scratch = again("")
            guard = [guard_flag(scratch)] if pulls_charts else []
            return self._build(str(file.parent), *guard, TMPDIR=scratch)

    def _build(self, folder: str, *flags: str, **environment: str) -> Rendering:
        if shutil.which("kustomize"):
            command = ["kustomize", "build", *self.flags]
        elif shutil.which("kubectl"):
            command = ["kubectl", "kustomize", *self.flags]
        else:
            raise InputError("neither kustomize nor kubectl is on PATH; install one to build it")
        try:
            output = programs.run([*command, *flags, folder], b"", **environment)
        except InputError as error:
            for words, cause in _SETUP.items():
                if words in error.cause:
                    raise NeedsSetupError(cause) from error
            cause = error.cause.replace(folder.removesuffix(self.folder) + os.sep, os.sep)
            remedy = f"make `{' '.join(command)} {self.sources.name(self.folder)}` work first"
            raise type(error)(f"{cause}; {remedy}") from error
        return RenderedOverlay(self, self.kustomization, output)
