"""Which line of the values, or else of a template, set a field of a rendered object."""

import os
from functools import cached_property

from webhook.builds.build import Rendering
from webhook.builds.fields import field_at, is_request_or_limit
from webhook.builds.helm import templates
from webhook.builds.helm.markers import ChartKeys, RenderedField, RenderWith, find_keys
from webhook.builds.helm.values import ChartValues
from webhook.builds.position import Position
from webhook.errors import InputError
from webhook.manifests.objects import Object
from webhook.manifests.reader import Document, as_utf8
from webhook.text import FieldPath


class ChartOrigins:
    def __init__(self, rendering: Rendering, values: ChartValues, render_with: RenderWith) -> None:
        self._rendering = rendering
        self.values = values
        self._render_with = render_with
        self._keys: ChartKeys | None = None
        self.failure: InputError | None = None
        """Why no key is known, if the chart could not be rendered with marker values."""

    def prepare(self) -> None:
        if self._keys is None:
            try:
                self._keys = find_keys(self._rendering, self.values, self._render_with)
            except InputError as error:
                self._keys, self.failure = ChartKeys(), error

    @property
    def keys(self) -> ChartKeys:
        self.prepare()
        return self._keys or ChartKeys()

    def locate(self, found: Object, field: FieldPath) -> Position:
        in_values = self._in_values(found, field) if field else None
        return in_values or self.in_template(found, field)

    def in_template(self, found: Object, field: FieldPath) -> Position:
        # Such as shop/charts/cache/templates/main.yaml, where cache may be an alias.
        name = templates.template_of(found.place.document) or ""
        charts, _, rest = name.partition("/templates/")
        subchart_names = tuple(charts.split("/")[2::2])
        chart = self.values.charts.get(subchart_names)
        sources = self.values.sources
        if rest and chart and chart.folder:
            path = os.path.join(chart.folder, "templates", rest)
            template = Document(sources.name(path), as_utf8(sources.read(path)))
            return templates.locate_in_template(template, found.place, field)
        path = os.path.join(self.values.charts[()].folder or "", name.partition("/")[2])
        return templates.locate_in_output(sources.name(path), found.place, field)

    def _in_values(self, found: Object, field: FieldPath) -> Position | None:
        key = self.keys.now.get(RenderedField(found.place, field))
        if key and (position := self.values.position(key.path)):
            return position
        end = field.index("resources") + 1 if "resources" in field else 0
        block = self._blocks.get(RenderedField(found.place, field[:end]))
        is_set = is_request_or_limit(field) and field_at(found.value, field) is not None
        if block is None or (is_set and not key):
            return None
        # In Bitnami's charts, a preset stands in for resources that are empty.
        preset = (*block[:-1], f"{block[-1]}Preset")
        if is_set and field_at(self.values.merged, key.path if key else ()) is None:
            return self.values.position(preset)
        return self.values.position((*block, *field[end:])) or self.values.position(block)

    @cached_property
    def _blocks(self) -> dict[RenderedField, FieldPath]:
        """For each container's `resources`, the key that it comes from as a whole."""
        return {
            RenderedField(place, field[:-2]): key.path[:-2]
            for (place, field), key in self.keys.now.items()
            if is_request_or_limit(field) and key.path[-2:] == field[-2:] and key.path[:-2]
        }
