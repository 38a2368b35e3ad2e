from contextlib import closing

import pytest

from webhook.errors import InputError
from webhook.manifests.parallel import ParsedAhead
from webhook.manifests.reader import scan

FILES = [
    b"a: &x [1, {b: 2}]\nc: *x\n---\n---\nd: [\n---\n" * 5,
    b'{"e": 1}',
    "f:\r\n  g: é\r\n".encode("utf-16"),
]


def read(files, cache=None):
    return [
        str(each) if isinstance(each, InputError) else (each.value, each.line(("c",)), each.start)
        for data in files
        for each in scan(data, "file", cache=cache)
    ]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("first", [0, 1], ids=["in-step", "after-skipping-a-file"])
def test_workers_change_no_value_line_or_error(workers, first):
    with closing(ParsedAhead(FILES * 200, workers)) as cache:
        assert read(FILES[first:] + FILES, cache) == read(FILES[first:] + FILES)
