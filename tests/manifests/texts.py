"""Strategies for YAML text: well-formed in every style, and then damaged."""

import json

import yaml
from hypothesis import strategies as st

SAMPLE = """\
# A comment
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "api"   # trailing
  labels: {app: api, 'tier': web}
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: app
        args: ["-v", 3, {a: b}]
        command:
          - |
            echo one

            echo two
          - >-
            folded
            text
        resources:
          requests:
            cpu: 0.5
          limits: {memory: 1Gi}
      - name: side
        image: a plain
          continued value
        resources: {}
"""

PIECES = [
    *"\n\t\r :-,[]{}#&*!|>'\"%@`?\\.~=<0_\x00\x85\u2028\ufeffé😀",
    *[
        "\n  ",
        ": ",
        "- ",
        "? ",
        " #",
        "\r\n",
        "\n---\n",
        "\n...\n",
        "---",
        "...",
        "<<: ",
        "|+",
        "|2",
    ],
    *["&a ", "*a", "!!str ", "{{", "}}", "\\n", "\\x41", "\\u00e9", "\\ud83d", "\\/", "\\\n", "''"],
    *[
        "yes",
        "No",
        "null",
        "true",
        "010",
        "0x1F",
        "1e3",
        "1_0",
        ".5",
        "-.inf",
        "nan",
        "1:30",
        "9" * 20,
    ],
]
soup = st.lists(st.sampled_from([*PIECES, "a", "b", "a: ", "\nb: "]), max_size=14).map("".join)
keys = st.sampled_from(["a", "b", "limits", "cpu", "x.io/y"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5000) | st.just("1Gi") | st.just("a\nb\n") | soup,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)


@st.composite
def well_formed(draw):
    """A mapping as YAML or JSON, with anchors where it holds one object twice."""
    value = draw(st.dictionaries(keys, values, min_size=1, max_size=4))
    if draw(st.integers(0, 4)) == 0:
        value[draw(keys)] = draw(st.sampled_from(list(value.values())))
    if draw(st.integers(0, 3)) == 0:
        text = json.dumps(value, indent=draw(st.sampled_from([None, 2, 4, "\t"]))) + "\n"
    else:
        text = yaml.safe_dump(
            value,
            default_flow_style=draw(st.sampled_from([False, False, None, True])),
            default_style=draw(st.sampled_from([None, None, None, '"', "|"])),
            indent=draw(st.sampled_from([2, 4])),
            width=draw(st.sampled_from([20, 1000])),
        )
    text = text.removesuffix("\n") if draw(st.booleans()) else text
    return text.replace("\n", "\r\n") if draw(st.integers(0, 3)) == 0 else text


@st.composite
def damaged(draw):
    text = draw(st.just(SAMPLE) | well_formed())
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(PIECES)) + text[at + draw(st.integers(0, 3)) :]
    return text


texts = well_formed() | damaged() | soup.map("a: {}".format) | soup


def paths(value, path=()):
    """Every field of a value, with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths(inner, (*path, step))
