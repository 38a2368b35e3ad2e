import contextlib
import json
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests.texts import paths, texts, well_formed
from webhook.check.edited_files import diff
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests import editor
from webhook.manifests.editor import APPEND, plan, write_file
from webhook.manifests.reader import decode, first_document, read_documents


def edited(text, *changes):
    """Edit the last document. A change is `a.0.b=value`, or a bare path to remove."""
    data = text if isinstance(text, bytes) else text.encode()
    edits = []
    for path, _, value in (change.partition("=") for change in changes):
        steps = tuple(int(step) if step.isdigit() else step for step in path.split("."))
        edits.append(Edit(steps, value or None))
    after = editor.edited(data, "f", plan(read_documents(data, "f")[-1], edits))
    return after if isinstance(text, bytes) else after.decode()


CASES = {
    "adds a block": (
        "c:\n- name: a  # why\n\n# next\n- name: b\n",
        ["c.0.r.l.m=1Gi"],
        "c:\n- name: a  # why\n  r:\n    l:\n      m: 1Gi\n\n# next\n- name: b\n",
    ),
    "follows the indentation": (
        "a:\n    b: 1\n",
        ["a.r.m=1Gi"],
        "a:\n    b: 1\n    r:\n        m: 1Gi\n",
    ),
    "adds at two depths in one place": (
        "r:\n  l:\n    m: 1\n",
        ["r.q.m=2Gi", "r.l.e=1Gi"],
        "r:\n  l:\n    m: 1\n    e: 1Gi\n  q:\n    m: 2Gi\n",
    ),
    "leaves commented-out lines with their block": (
        "p:\n- 1\n# - 2\n",
        ["r=x"],
        "p:\n- 1\n# - 2\nr: x\n",
    ),
    "adds below a block scalar": ("a: |+\n  x\n\n", ["r=x"], "a: |+\n  x\n\nr: x\n"),
    "replaces a block scalar": ("a: |\n  x\nz: 1\n", ["a=y1"], "a: y1\nz: 1\n"),
    "adds no final line break": ("a: |\n  x", ["r=x"], "a: |\n  x\nr: x"),
    "fills an empty mapping": ("r: {} # c\nz: 1\n", ["r.m=1Gi"], "r: # c\n  m: 1Gi\nz: 1\n"),
    "fills an empty document": ("{}\n", ["m=1Gi"], "{m: 1Gi}\n"),
    "fills a null": ("r:\nz: ~\n", ["r.m=1Gi", "z.m=1Gi"], "r:\n  m: 1Gi\nz:\n  m: 1Gi\n"),
    "fills an empty value": ("m: # c\n", ["m=1Gi"], "m: 1Gi # c\n"),
    "keeps quotes": ("a: '1' # c\nb: \"1\"\n", ["a=2Gi", "b=2Gi"], "a: '2Gi' # c\nb: \"2Gi\"\n"),
    "quotes what would be a number": ("a: 1\n", ["a=2"], 'a: "2"\n'),
    "adds to a flow mapping": (
        "r: { a: 1 } # c\n",
        ["r.l.m=1Gi"],
        "r: { a: 1, l: {m: 1Gi} } # c\n",
    ),
    "adds to flow lines": (
        "r: {\n  a: 1 # c\n}\n",
        ["r.m=1Gi"],
        "r: {\n  a: 1, # c\n  m: 1Gi\n}\n",
    ),
    "removes a line": ("l:\n  c: 0\n  m: 1\n", ["l.c"], "l:\n  m: 1\n"),
    "keeps a removed line's comment": ("l:\n  c: 0 # c\n  m: 1\n", ["l.c"], "l:\n  # c\n  m: 1\n"),
    "removes the only line": ("l:\n  c: 0\nz: 1\n", ["l.c"], "l: {}\nz: 1\n"),
    "swaps the only line": ("l:\n  c: 0\n", ["l.c", "l.m=1Gi"], "l:\n  m: 1Gi\n"),
    "removes from flow": ("l: {a: 0, b: 1, c: 0}\n", ["l.a", "l.c"], "l: {b: 1}\n"),
    "keeps CRLF": ("a: 1\r\n", ["r.m=1Gi"], "a: 1\r\nr:\r\n  m: 1Gi\r\n"),
    "counts characters, not bytes": ("a: 😀é\nb: 1\n", ["b=x"], "a: 😀é\nb: x\n"),
    "edits one document": ("a: 1\n--- # c\na: 1\n---\n", ["a=x"], "a: 1\n--- # c\na: x\n---\n"),
    "edits the key that counts": ("a: 1\na: 2\n", ["a=x"], "a: 1\na: x\n"),
    "edits an anchor that all its users need edited": (
        "a: &r\n  m: 1\nb: *r\n",
        ["a.m=2Gi", "b.m=2Gi"],
        "a: &r\n  m: 2Gi\nb: *r\n",
    ),
    "writes out an alias that must differ": (
        "a: &r\n  m: 1Gi\nb: *r\n",
        ["b.e=2Gi"],
        "a: &r\n  m: 1Gi\nb:\n  m: 1Gi\n  e: 2Gi\n",
    ),
    "overrides a merge": (
        "a: &c\n  r: {m: 1Gi}\nb:\n  <<: *c\n",
        ["b.r.m=2Gi"],
        "a: &c\n  r: {m: 1Gi}\nb:\n  <<: *c\n  r:\n    m: 2Gi\n",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_editor(case):
    before, changes, after = CASES[case]

    assert edited(before, *changes) == after


PATCH = {"op": "add", "path": "/a", "value": {"m": "1Gi"}}
LIMIT = Edit(("r", "m"), "1Gi")
ANY_DOCUMENT = {
    "an empty file": ("", [LIMIT], "r:\n  m: 1Gi\n"),
    "only comments": ("# a\n# b", [LIMIT], "# a\n# b\nr:\n  m: 1Gi"),
    "only a separator": ("# a\n---\n", [LIMIT], "# a\n---\nr:\n  m: 1Gi\n"),
    "a separator without a line break": ("---", [LIMIT], "---\nr:\n  m: 1Gi"),
    "no edits": ("a: 1\n", [], "a: 1\n"),
    "removes what is absent": ("a: 1\n", [Edit(("r", "m"), None)], "a: 1\n"),
    "keeps the spelling of equal values": (
        "r: {a: 2e9, b: 0x10}\n",
        [Edit(("r",), {"a": 2_000_000_000, "b": 16, "m": "1Gi"})],
        "r: {a: 2e9, b: 0x10, m: 1Gi}\n",
    ),
    "appends": (
        "l:\n- a # c\n# on z\nz: 1\n",
        [Edit(("l", APPEND), "b"), Edit(("l", APPEND), {"p": "c", "q": 1})],
        "l:\n- a # c\n- b\n- p: c\n  q: 1\n# on z\nz: 1\n",
    ),
    "appends in flow style": ("l: [a]\n", [Edit(("l", APPEND), "b")], "l: [a, b]\n"),
    "fills an empty list": ("l: [] # c\n", [Edit(("l", APPEND), "b")], "l: # c\n  - b\n"),
    "creates a list": (
        "a: 1\n",
        [Edit(("l", APPEND), {"patch": "a: 1\n\nb: 2\n"})],
        "a: 1\nl:\n  - patch: |\n      a: 1\n\n      b: 2\n",
    ),
    "appends at the top": (
        "- op: remove\n",
        [Edit((APPEND,), PATCH)],
        "- op: remove\n- op: add\n  path: /a\n  value:\n    m: 1Gi\n",
    ),
    "removes an item": ("l:\n  - a\n  - b\n", [Edit(("l", 0), None)], "l:\n  - b\n"),
    "appends to JSON": ('[{"op": "x"}]', [Edit((1,), PATCH)], json.dumps([{"op": "x"}, PATCH])),
    "edits inside a block scalar": (
        "- patch: |- # c\n    # why\n    r:\n      m: 2Gi\n\n    z: 1\n\n  t: 1\n",
        [LIMIT.under((0, "patch")), Edit((0, "patch", "e"), "x")],
        "- patch: |- # c\n    # why\n    r:\n      m: 1Gi\n\n    z: 1\n    e: x\n\n  t: 1\n",
    ),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("case", ANY_DOCUMENT)
def test_any_document_can_be_edited(case, line_end):
    before, edits, after = ANY_DOCUMENT[case]
    if "\n" in before:
        before, after = before.replace("\n", line_end), after.replace("\n", line_end)

    splices = plan(first_document(before.encode(), "f"), edits)

    assert editor.edited(before.encode(), "f", splices).decode() == after


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
def test_json_stays_json_in_its_own_layout(indent):
    before = {"s": {"c": [{"name": "😀", "r": {}}, {"name": "b"}]}}
    filled = {"l": {"m": "1"}}
    after = {"s": {"c": [{"name": "😀", "r": filled}, {"name": "b", "r": filled}]}}

    text = edited(json.dumps(before, indent=indent), "s.c.0.r.l.m=1", "s.c.1.r.l.m=1")

    assert text == json.dumps(after, indent=indent)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_encoding_and_its_mark_stay(encoding):
    assert edited("\ufeffé: 1\n".encode(encoding), "é=x") == "\ufeffé: x\n".encode(encoding)


@pytest.mark.parametrize(
    ("text", "change", "cause"),
    [
        ("a: &r {m: 1}\nb: *r\n", "a.m=2Gi", "f:1: a.m .* shares its YAML anchor"),
        ("a: &m 1Gi\nb: *m\n", "a=2Gi", "shares its YAML anchor"),
        ("a: &c [{m: 1}]\nb: *c\n", "b.0.m=2Gi", "f:2: .* cannot be edited"),
        ("l: {a: 0, # why\n  b: 1}\n", "l.a", "cannot be edited safely as it is written"),
        ("a: text\n", "a.m=1Gi", "cannot be edited"),
        ("a: [1]\n", "a.5=x", "cannot be edited"),
        (b"a: 1 # caf\xe9\n", "a=x", "f: .* save it as UTF-8"),
    ],
)
def test_an_unsafe_edit_is_refused(text, change, cause):
    with pytest.raises(InputError, match=cause):
        edited(text, change)


def test_writing_keeps_mode_and_link_and_leaves_nothing_behind(tmp_path):
    file, link = tmp_path / "a.yaml", tmp_path / "link.yaml"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)

    write_file(str(link), b"new", was=b"old")

    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (file := tmp_path / "a.yaml").write_text("old")
    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(InputError, match="No space left"):
        write_file(str(file), b"new", was=b"old")

    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_a_file_saved_meanwhile_is_left_alone(tmp_path):
    (file := tmp_path / "a.yaml").write_text("newer")

    with pytest.raises(InputError, match="changed while"):
        write_file(str(file), b"new", was=b"old")

    assert file.read_text() == "newer"


def test_a_hard_link_is_not_split(tmp_path):
    (file := tmp_path / "a.yaml").write_text("old")
    (link := tmp_path / "b.yaml").hardlink_to(file)

    with pytest.raises(InputError, match="hard links"):
        write_file(str(file), b"new", was=b"old")

    assert link.samefile(file)
    assert file.read_text() == "old"


def test_a_read_only_file_is_left_alone(tmp_path):
    (file := tmp_path / "a.yaml").write_text("old")
    file.chmod(0o444)

    with pytest.raises(InputError, match="not a writable file"):
        write_file(str(file), b"new", was=b"old")


def patched(text, patch):
    """Apply a unified diff, holding it to its own line numbers."""
    old, new, done = re.findall(r".*\n|.+", text), [], 0
    for line in re.findall(r".*\n(?:\\ No newline at end of file\n)?", patch)[2:]:
        line = line.removesuffix("\n\\ No newline at end of file\n")
        if found := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            new += old[done : (done := int(found[1]) - 1)]
            assert len(new) == int(found[2]) - 1
            continue
        if line[0] != "+":
            assert old[done] == line[1:]
            done += 1
        if line[0] != "-":
            new.append(line[1:])
    return "".join(new + old[done:])


def test_a_diff_of_many_documents_applies():
    text = "---\n".join(f"a: {n}\nl:\n  c: 0\n  m: 1\n" + "# pad\n" * n for n in range(14))
    edits = [Edit(("l", "c"), None), Edit(("r", "m"), "1Gi")]
    splices = [s for each in read_documents(text.encode(), "f") for s in plan(each, edits)]

    patch = "".join(diff("f", text, splices))

    assert patched(text, patch).encode() == editor.edited(text.encode(), "f", splices)
    assert patch.count("@@ -") > 5


def edit_at_random(text, data):
    """Make one edit, and hold the result to the same edit made on a copy with nothing shared."""
    documents = read_documents(text.encode(), "f")
    found = [p for d in documents[:1] for p, v in paths(d.value) if isinstance(v, dict | list)]
    if not found:
        return
    expected = json.loads(json.dumps([document.value for document in documents]))
    path = data.draw(st.sampled_from(found))
    target = dict(paths(expected[0]))[path]
    fields = target.items() if isinstance(target, dict) else ()
    scalars = [key for key, value in fields if not isinstance(value, dict | list)]
    key = data.draw(st.sampled_from(["added", *scalars]))
    if isinstance(target, list):
        edit = ((*path, APPEND), PATCH)
        target.append(PATCH)
    elif key == "added":
        edit, target[key] = ((*path, key, "m"), "1Gi"), {"m": "1Gi"}
    elif path and isinstance(path[-1], str) and data.draw(st.booleans()):
        edit = ((*path, key), None)
        del target[key]
    else:
        edit, target[key] = ((*path, key), "2"), "2"

    splices = plan(documents[0], [Edit(*edit)])
    after = editor.edited(text.encode(), "f", splices)

    assert [document.value for document in read_documents(after, "f")] == expected
    before = decode(text.encode())
    assert patched(before, "".join(diff("f", before, splices))) == decode(after)


@given(texts, st.data())
def test_an_edit_is_right_or_refused(text, data):
    with contextlib.suppress(InputError):
        edit_at_random(text, data)


@given(well_formed().filter(lambda text: not set("&#?\x85\u2028") & set(text)), st.data())
def test_ordinary_text_is_never_refused(text, data):
    edit_at_random(text, data)
