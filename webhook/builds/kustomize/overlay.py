"""Builds a kustomization with the user's own kustomize."""

import shutil

from webhook.builds import programs
from webhook.builds.build import Build, Relocate, Rendering
from webhook.builds.kustomize.kustomization import Kustomization
from webhook.builds.kustomize.origins import OverlayOrigins
from webhook.errors import InputError

# What kustomize says when a build needs more than its default permissions.
_NEEDS_A_FLAG = ("--enable-", "plugins disabled", "security; file")


class Overlay(Build):
    def __init__(self, kustomization: Kustomization, name: str) -> None:
        self.kustomization = kustomization
        self.name = name

    @property
    def files(self) -> set[str]:
        return self.kustomization.files

    def render(self, relocate: Relocate = str) -> Rendering:
        if shutil.which("kustomize"):
            command = ["kustomize", "build"]
        elif shutil.which("kubectl"):
            command = ["kubectl", "kustomize"]
        else:
            raise InputError("neither kustomize nor kubectl is on PATH; install one to build it")
        try:
            return Rendering(self, programs.run([*command, relocate(self.kustomization.folder)]))
        except InputError as error:
            if any(words in error.cause for words in _NEEDS_A_FLAG):
                remedy = "build it with the flags that it needs, and pipe it to `plimsoll check -`"
            else:
                remedy = f"make `{' '.join(command)} {self.name}` work first"
            raise type(error)(f"{error.cause}; {remedy}") from error

    def origins(self, rendering: Rendering) -> OverlayOrigins:
        return OverlayOrigins(self.kustomization)
