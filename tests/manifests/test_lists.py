"""A List is read alike in any layout, and in memory that is proportional to its size."""

import json
import tracemalloc

import pytest
import yaml

from tests.manifests.texts import SAMPLE
from webhook.cluster.inventory.dump import read_dump
from webhook.manifests.reader import read_documents

ITEM = yaml.safe_load(SAMPLE) | {"note": "a\n- b\nitems:\n- c\n"}
HEAD = "apiVersion: v1\nkind: List\nitems:\n"
LAYOUTS = {
    "kubectl's": HEAD + yaml.dump([ITEM]) * 2,
    "indented": HEAD + f"  - {json.dumps(ITEM)}\n" * 2,
    "with an alias": HEAD + yaml.dump([ITEM, ITEM]),
    "JSON": json.dumps({"apiVersion": "v1", "kind": "List", "items": [ITEM, ITEM]}),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_a_saved_list_may_have_any_layout(text, tmp_path):
    (file := tmp_path / "saved").write_text(text)

    saved = [json.loads(bytes(each.raw)) for each in read_dump(str(file), lambda: None)]

    assert saved == [ITEM, ITEM]


def test_memory_for_a_long_list(tmp_path):
    data = (HEAD + yaml.dump([ITEM]) * 1000).encode()
    (file := tmp_path / "saved").write_bytes(data)

    def peak(read):
        tracemalloc.start()
        read()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size / len(data)

    assert peak(lambda: read_documents(data, "f")[0].line(("items", 999, "spec"))) < 12
    assert peak(lambda: list(read_dump(str(file), lambda: None))) < 4
