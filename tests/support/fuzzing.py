"""Valid documents with a few fields damaged, which get further into a parser than noise does."""

import copy

from hypothesis import strategies as st

_WORDS = ["", "0", "-1", "1Gi", "1e999", "Memory", "Always", "forbidden", "*", "[", "a\n", "cpu"]
_KEYS = st.sampled_from(
    ["resources", "limits", "requests", "limit", "default", "memory", "name", "hugepages-", "a/b"]
)
_NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | _NUMBERS | st.sampled_from(_WORDS) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(_KEYS | st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=5,
)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def damaged(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(document))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        if draw(st.integers(0, 4)):
            parent[key] = draw(ANY_JSON)
        else:
            del parent[key]
    return document
