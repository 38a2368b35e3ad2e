"""A List that is read one item at a time gives the same objects, lines and edits as a whole one."""

import json

import pytest
import yaml

from webhook.kube.edit import Edit
from webhook.manifests import editor, reader
from webhook.manifests.objects import SourceLocation, objects_in

ITEMS = [{"metadata": {"name": f"p🙂{n}"}, "spec": {"a": "1\n2\n", "b": n}} for n in range(3)]
TYPED = {"apiVersion": "v1", "items": ITEMS, "kind": "PodList"}
BLOCK = yaml.safe_dump(TYPED, allow_unicode=True)
HEAD = "apiVersion: v1\nkind: PodList\nitems:\n"
TEXTS = {
    "block": BLOCK,
    "CRLF": BLOCK.replace("\n", "\r\n"),
    "among documents": f"# é\n---\n{BLOCK}---\n{json.dumps(TYPED, ensure_ascii=False)}\n",
    "flow": yaml.safe_dump(TYPED, default_flow_style=True),
    "JSON": json.dumps(TYPED, indent=2),
    "minified": json.dumps(TYPED),
    "dash on its own line": HEAD + "  -\n    spec:\n      b: 1 # why\n" * 3,
    "no last line break": (HEAD + "- spec:\n    b: 1\n" * 3).rstrip(),
}


@pytest.fixture(autouse=True)
def every_list_is_large(monkeypatch):
    monkeypatch.setattr(reader, "_SPLIT_ABOVE_BYTES", 0)


def read_and_edit(text, split_lists):
    found, splices = [], []
    parts = reader.parts(text.encode(), "list", split_lists=split_lists)
    documents = [document for part in parts for document in part]
    for document in documents:
        value, document.value = document.value, None
        objects = list(objects_in(SourceLocation(document), value))
        found += [(each.value, each.place.line(("spec", "b"))) for each in objects]
        edits = [Edit((*each.place.path, "spec", "c"), {"d": "e"}) for each in objects]
        splices += editor.plan(document, edits)
    return len(documents), found, editor.edited(text.encode(), "list", splices)


@pytest.mark.parametrize("style", TEXTS)
def test_split_or_whole_it_is_the_same(style):
    count, *split = read_and_edit(TEXTS[style], split_lists=True)
    whole_count, *whole = read_and_edit(TEXTS[style], split_lists=False)

    assert split == whole
    assert count == 3 * whole_count


def test_items_that_share_an_anchor_stay_together():
    text = HEAD + "- spec: &shared {b: 1}\n- spec: *shared\n"

    assert read_and_edit(text, split_lists=True) == read_and_edit(text, split_lists=False)
