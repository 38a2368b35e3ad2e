"""Whether to print in colour."""

import os
from typing import TextIO


def takes_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")
