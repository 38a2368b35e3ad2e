import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import read_amount

with Path(__file__).with_name("quantities.tsv").open(encoding="utf-8") as table:
    # What Kubernetes 1.34.3 made of each spelling. It stores 1000E as 1, which is its own defect.
    ROWS = [
        row
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        if not row["input_json"].endswith('000E"')
    ]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['resource']}={row['input_json']}")
def test_agrees_with_the_api_server(row):
    value = json.loads(row["input_json"])
    if row["result"] == "rejected":
        with pytest.raises(QuantityError):
            read_amount(row["resource"], value)
    else:
        assert read_amount(row["resource"], value) == int(row["stored_milli"])


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("0.1", "100m"),
        ("1.5", "1500m"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("0.5Ki", "512"),
        ("0.1Gi", "107374182400m"),
        ("3000M", "3G"),
        ("1e4", "10e3"),
        ("1.5e3", "1500"),
        ("0Mi", "0"),
        ("1000E", "1000E"),
    ],
)
def test_prints_as_the_api_server_stores(written, stored):
    assert str(Quantity.parse(written)) == stored


def test_compares_amounts_not_spellings():
    assert Quantity.parse("123Mi") == Quantity.parse(128974848) != Quantity.parse("129M")


@pytest.mark.parametrize(
    ("written", "remedy"),
    [("1GB", "write 1Gi or 1G"), ("512 MiB", "write 512Mi"), ("1K", "write 1Ki or 1k")],
)
def test_a_near_miss_is_corrected(written, remedy):
    with pytest.raises(QuantityError) as refused:
        Quantity.parse(written)

    assert refused.value.remedy == remedy


@pytest.mark.parametrize(
    "written", ["1e999999999", "1e-999999999", "9" * 129, 10**200], ids=range(4)
)
def test_an_absurd_size_is_refused_before_any_arithmetic(written):
    with pytest.raises(QuantityError, match=r"longer than|exponent beyond"):
        Quantity.parse(written)


@given(st.text("0123456789.+-eEKMGTPikmnu ", max_size=24) | st.text() | st.floats() | st.integers())
def test_anything_is_refused_or_survives_printing(value):
    try:
        amount = Quantity.parse(value)
    except QuantityError as error:
        assert error.remedy
        assert str(error).isprintable()
    else:
        assert Quantity.parse(amount.text) == amount
        if len(str(amount)) < 100 and abs(amount) < 10**21:
            assert Quantity.parse(str(amount)) == amount
