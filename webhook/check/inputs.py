"""All that the files and builds of one run hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from webhook.check import settings
from webhook.check.contents import Contents, MistakeError, Sorter, WorkloadManifest
from webhook.check.settings import NamespaceSettings
from webhook.errors import InputError
from webhook.kube.autoscaler_objects import HORIZONTAL, SCALED_OBJECT
from webhook.kube.autoscalers import Aimed
from webhook.kube.namespace import Namespace
from webhook.kube.owners import WorkloadRef
from webhook.manifests.objects import Locator, Object, SourceLocation, objects_in
from webhook.manifests.reader import Part
from webhook.policy.policy import Policy
from webhook.text import listed, printable, some_of

if TYPE_CHECKING:
    from webhook.builds.build import Rendering
    from webhook.builds.discovery import Discovery

_MAX_ERRORS_PER_FILE = 100


class Inputs:
    def __init__(
        self, policy: Policy, default_namespace: str, *, with_fragments: bool = False
    ) -> None:
        self.with_fragments = with_fragments
        self.discovery: Discovery | None = None
        self.policy = policy
        self.default_namespace = default_namespace
        self.workloads: list[WorkloadManifest] = []
        self.policies: list[Object] = []
        self.autoscalers: dict[str | None, list[Aimed]] = {}
        """By the name of the build."""
        self.scaled_with: dict[WorkloadRef, list[WorkloadRef]] = {}
        """A workload's owners, and the Rollouts that take its template."""
        self.errors: list[InputError] = []
        self.unchecked: list[InputError] = []
        """What may make pods, and was not checked."""
        self.notes: list[str] = []
        self.cores = 1
        """How many may share the work on them."""
        self.file_count = 0
        self.object_count = 0
        self.renderings: dict[str, Rendering] = {}
        """By the name of the build."""
        self._settings: dict[str | None, NamespaceSettings] = {None: NamespaceSettings()}
        self._shared_errors: dict[str, tuple[int, list[str]]] = {}
        self._shared_settings = [self._settings[None]]

    def read(self, part: Part, locate: Locator) -> Iterator[Contents]:
        """Of each document. It changes nothing here, so another process may do it."""
        for document in part:
            sorter = Sorter(self, locate, self.default_namespace)
            if isinstance(document, InputError):
                yield sorter.sort([document])
            else:
                # The parsed value takes most of the memory, and is not needed after this.
                value, document.value = document.value, None
                yield sorter.sort(objects_in(SourceLocation(document), value))

    def add_file(
        self,
        name: str,
        documents: Iterable[Contents],
        locate: Locator,
        progress: Callable[[], None],
    ) -> None:
        """What is wrong with the file is added to `errors`, not raised."""
        self.file_count += 1
        limit = len(self.errors) + _MAX_ERRORS_PER_FILE
        for contents in documents:
            self._add(contents, locate)
            progress()
            if len(self.errors) > limit:
                self.errors[limit:] = [InputError("too many errors; the rest was not read", name)]
                break

    def add_rendering(self, rendering: "Rendering") -> None:
        name, workload_count = rendering.build.name, len(self.workloads)
        self.renderings[name] = rendering
        self._settings[name] = NamespaceSettings()
        objects = [
            each
            for each in rendering.contents
            if not (isinstance(each, Object) and self.discovery)
            or (each.group, each.kind) in (*settings.KINDS, HORIZONTAL, SCALED_OBJECT)
            or self.discovery.is_asked_for(rendering, each)
        ]
        namespace = rendering.build.namespace or self.default_namespace
        sorter = Sorter(self, rendering.locate, namespace, is_rendered=True)
        self._add(sorter.sort(objects), rendering.locate, name)
        # Builds with workloads may be alternatives, as dev and prod are, so each keeps its own.
        if all(each.fragment for each in self.workloads[workload_count:]):
            self._shared_settings.insert(0, self._settings[name])

    def with_only(self, rendering: "Rendering") -> "Inputs":
        """Another build's workloads, in the namespaces that these inputs describe."""
        other = Inputs(self.policy, self.default_namespace, with_fragments=self.with_fragments)
        other._shared_settings = list(self._shared_settings)
        other.add_rendering(rendering)
        return other

    def namespaces(self, live: Mapping[str, Namespace]) -> list[Namespace]:
        """For each workload, its namespace as it will be once the input is applied over `live`."""

        @cache
        def merged(name: str, build: str | None) -> Namespace:
            namespace = live.get(name) or Namespace.named(name)
            for each in (*self._shared_settings, *([self._settings[build]] if build else ())):
                namespace = each.applied_over(name, namespace)
            return namespace

        return [merged(each.namespace, each.build) for each in self.workloads]

    def _add(self, contents: Contents, locate: Locator, build: str | None = None) -> None:
        self.object_count += contents.object_count
        for workload in contents.workloads:
            workload.build, workload.locate = build, locate
        self.workloads += contents.workloads
        self.policies += contents.policies
        self.unchecked += contents.unchecked
        self.notes += contents.notes
        for setting in contents.settings:
            self._settings[build].add(*setting)
        if contents.autoscalers:
            self.autoscalers.setdefault(build, []).extend(contents.autoscalers)
        for ref, other in contents.scaled_with:
            self.scaled_with.setdefault(ref, []).append(other)
        for error in contents.errors:
            if not (build and isinstance(error, MistakeError)):
                self.errors.append(error)
                continue
            # A mistake in a base is reported once, with the builds that share it.
            index, builds = self._shared_errors.setdefault(str(error), (len(self.errors), []))
            builds.append(build)
            cause = f"{error.cause} (in {listed(list(dict.fromkeys(builds)))})"
            self.errors[index : index + 1] = [InputError(cause, error.file, error.line)]


def unchecked_notes(unchecked: list[InputError]) -> list[str]:
    """One for each cause."""
    places: dict[str, list[str]] = {}
    for each in unchecked:
        places.setdefault(each.cause, []).append(str(each).removesuffix(f": {each.cause}"))
    return [f"{printable(some_of(own, 3))}: not checked: {cause}" for cause, own in places.items()]
