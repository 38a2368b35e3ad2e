import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests.texts import SAMPLE, paths, texts
from tests.support.programs import require
from webhook.errors import InputError, TooLargeError
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import read_documents, read_file, scan

CONTAINERS = ("spec", "template", "spec", "containers")
SCALARS = {
    "1e3": 1000,
    "08": 8,
    "010": 8,
    "0o10": 8,
    "0x10": 16,
    "1_000": 1000,
    "-0b11": -3,
    ".5": 0.5,
    "1.": 1,
    "+1": 1,
    "0.1": 0.1,
    "129e6": 129_000_000,
    "._5": "._5",
    "yes": True,
    "N": False,
    "Off": False,
    "TRUE": True,
    "~": None,
    "Null": None,
    "": None,
    "1:30": "1:30",
    "2027-06-30": "2027-06-30",
    "nan": "nan",
    "1.2.3": "1.2.3",
    "=": "=",
    "'010'": "010",
    '"yes"': "yes",
    "!!str 1": "1",
    '!!int "1"': 1,
    "128Mi": "128Mi",
    "[cp, a, host:]": ["cp", "a", "host:"],
    '[b:, {"c":[d:]}, ":]"]': ["b:", {"c": ["d:"]}, ":]"],
    r"""["\'", '\/', "\\/"]""": ["'", r"\/", r"\/"],
    "!!binary aGk=": "hi",
    "{b: c\n\n  }": {"b": "c"},
    "[\n1,\n]": [1],
    "\t1": 1,
    "{b: 1, b: 2}": {"b": 2},
    "{on: 1, 0x10: 2}": {"true": 1, "16": 2},
    "{b: 1, <<: [{b: 2}, {b: 3, c: 3}], c: 4}": {"b": 2, "c": 4},
    "| # a-b\n  c": "c\n",
    "|\n  no final line break": "no final line break\n",
}


def values(text, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return [document.value for document in read_documents(data, "f.yaml", **options)]


@pytest.mark.parametrize("written", SCALARS)
def test_values_mean_what_they_do_to_kubectl(written):
    assert values(f"a: {written}") == [{"a": SCALARS[written]}]


def test_kubectl_agrees_with_that_table():
    kubectl = require("kubectl", "conda-forge has it as kubernetes-client")
    fields = "\n".join(f"a{index}: {written}" for index, written in enumerate(SCALARS))
    text = f"apiVersion: v1\nkind: Anything\nmetadata: {{name: a, labels: {{a: b}}}}\n{fields}"
    command = [kubectl, "label", "--local", "--overwrite", "-f", "-", "a=b", "-o", "json"]

    printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True)

    assert values(text) == [json.loads(printed.stdout)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_saved_forms_give_the_same_values_and_lines(line_end, encoding):
    text = f"---\n# Only é\n--- # comment\n\n---\n{SAMPLE}---\n"

    [document] = read_documents(text.replace("\n", line_end).encode(encoding), "f")

    assert document.value["spec"] == values(SAMPLE)[0]["spec"]
    assert document.line(()) == 7
    assert document.line((*CONTAINERS, 0, "resources", "limits", "memory")) == 30
    assert document.line((*CONTAINERS, 1)) == 31
    assert document.line((*CONTAINERS, 1, "resources", "limits", "memory")) == 34


def test_json_values_follow_one_another():
    text = '{"a": 1}\n{\n\t"b": "\\ud83d\\ude00",\n\t"c": [1,\n2]\n}'

    first, second = read_documents(text.encode(), "f")

    assert (first.value, second.value) == ({"a": 1}, {"b": "😀", "c": [1, 2]})
    assert second.line(("c", 1)) == 5


@pytest.mark.parametrize("text", ["{a: 1}\n---\n{a: 2}", '{"a": 1}\n---\n{"a": 2,}'])
def test_yaml_may_begin_like_json(text):
    assert values(text) == [{"a": 1}, {"a": 2}]


def test_a_field_that_an_alias_brings_is_placed_at_the_alias():
    [document] = read_documents(b"a: &x\n  b: 1\nc: 1\nd: *x\n", "f")

    assert document.line(("d", "b")) == 4


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\n---\nb:\n\tc: 1\n", 4, "a tab is used for indentation"),
        ("b:\n  c: 1\n\td: 1\n", 3, "a tab is used for indentation"),
        ("a: 1\nb: {{ .Values.b }}\n", 2, "helm template"),
        ("{{- if .Values.on }}\na: 1\n", 1, "helm template"),
        ("a: 1\nb:\n  {{- toYaml .Values.b | nindent 2 }}\nc: 1\n", 3, "helm template"),
        ('a: "open\nb: 1\nc: 1\n', 1, "quoted scalar"),
        ("a:\n  b: 1\n c: 2\n", 3, "invalid YAML"),
        ("a: &x 1\n---\nb: *x\n", 3, '"*x" names no anchor'),
        ("a: &x [*x]\n", 1, '"*x" names no anchor'),
        ("a: 1\n--- b: 2\n", 2, "only a comment may follow ---"),
        ("# c\ra: 1\r---\rb: 2\r", 3, "ended by LF"),
        (" a: 1\nb: 2\n", 2, "invalid YAML"),
        ("a: 1\nb: [--listen, :8080]\n", 2, "invalid YAML"),
        ("a: {memory: 1Gi #, cpu: 500m}\n", 1, "invalid YAML"),
        ("a: 1\nb: [http://c?d]\n", 2, "needs quotes"),
        ('a: 1\nb: "\\/"\n', 2, "write / alone"),
        ("a: 1\nb: .inf\n", 2, "put it in quotes"),
        ("a: 1\nb: \x01\n", 2, "U+0001"),
        ('{\n"a": 1\n"b": 2}', 3, "invalid JSON"),
    ],
)
def test_errors_name_file_line_and_cause(text, line, cause, capfd):
    with pytest.raises(InputError) as raised:
        values(text)

    assert (raised.value.file, raised.value.line) == ("f.yaml", line)
    assert cause in raised.value.cause
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("text", ["a: 1\nb: 2\na: 3\n", '{"a": 1,\n"b": 2,\n"a": 3}'])
def test_a_repeated_key_can_be_refused(text):
    assert values(text) == [{"a": 3, "b": 2}]
    with pytest.raises(InputError, match=r'f\.yaml:3: .*"a" is given twice'):
        values(text, unique_keys=True)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "big").write_bytes(b" " * (2**20 + 1))

    with pytest.raises(InputError, match="absent: cannot be read: No such file"):
        read_file(str(tmp_path / "absent"))
    with pytest.raises(TooLargeError, match="limit of 1 MiB"):
        read_file(str(tmp_path / "big"), 2**20)


@given(texts, st.booleans())
def test_any_text_gives_documents_or_input_errors(text, unique_keys):
    for document in scan(text.encode(), "f", unique_keys=unique_keys):
        if not isinstance(document, InputError):
            for path, _ in paths(document.value):
                assert 1 <= document.line(path) <= text.count("\n") + 1


def test_a_whole_number_is_an_integer_however_it_is_written():
    assert json.dumps(values("[2e9, 1.0, 0.5]")) == "[[2000000000, 1, 0.5]]"


def test_a_document_is_read_alike_whatever_its_size():
    small = 'a: [b:, {"c":[1]}, "\\\'"]\n'
    padding = "# é :] \\/\n" * 20_000

    [document] = read_documents(f"z: [y:]\n{padding}{small}".encode(), "f")

    assert document.value["a"] == values(small)[0]["a"]
    assert document.line(("a", 1)) == 20_002


def test_concatenated_files_may_each_have_a_byte_order_mark():
    first, second = read_documents("\ufeffa: 1\n---\n\ufeffb: 1\nc: 1\n".encode(), "f")

    assert (first.value, second.value) == ({"a": 1}, {"b": 1, "c": 1})
    assert second.line(("c",)) == 4


def test_a_policy_may_not_go_on_after_its_end():
    assert values("a: 1\n...\nb: 2\n") == [{"a": 1}]
    with pytest.raises(InputError, match=r"f\.yaml:3"):
        values("a: 1\n...\nb: 2\n", unique_keys=True)


@pytest.mark.parametrize("character", ["\ufdd0", "\ufdd1", "\ufdd2"])
def test_a_noncharacter_is_not_taken_for_a_placeholder(character):
    escaped = f"\\u{ord(character):04X}"
    for written in (character, escaped):
        text = f'a: ["{written}/", host:]\nb: "\\\'\ufeff"\n'

        [document] = read_documents(text.encode(), "a.yaml")

        assert document.value == {"a": [f"{character}/", "host:"], "b": "'\ufeff"}


def test_a_document_that_leaves_no_placeholders_is_refused():
    text = "a: " + "".join(map(chr, range(0xFDD0, 0xFDF0)))

    with pytest.raises(InputError, match="at most 29"):
        read_documents(text.encode(), "a.yaml")


def test_a_cache_parses_each_text_once():
    cache = ParseCache()

    [first] = read_documents(b"a: 1\n", "a.yaml", cache=cache)
    other, again = read_documents(b"a: 2\n---\na: 1\n", "b.yaml", cache=cache)

    assert again.value is first.value
    assert (other.value, again.name, again.line(("a",))) == ({"a": 2}, "b.yaml", 3)
