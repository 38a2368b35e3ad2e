"""What `helm install` would be told, besides the chart."""

from msgspec import Struct

DEFAULT_NAME = "release-name"
"""As in `helm template`."""


class Release(Struct, frozen=True):
    values_files: tuple[str, ...] = ()
    name: str = DEFAULT_NAME
    namespace: str = "default"
